"""Who listens to what. Listener lists are replaced, never changed, so a dispatch holds a free snapshot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tether.kernel.errors import DuplicateEntry
from tether.kernel.events import UNAIMED, Aim, Event, Scope
from tether.kernel.slips import require_event

if TYPE_CHECKING:
    from tether.kernel.fiber import Fiber


TRACE = "internal/dispatched"

Call: TypeAlias = Callable[..., Any]


class Listener:
    __slots__ = ("call", "event", "fiber", "function", "plain", "scope")

    def __init__(self, event: Event, function: Call, fiber: Fiber, scope: Scope | None, plain: Call) -> None:
        self.event = event
        self.function = function
        """As its author wrote it."""
        self.fiber = fiber
        self.scope = scope
        self.plain = plain
        self.call = plain
        """What a dispatch calls: `plain`, or what the Bus's wrapper made of it."""

    def calling(self, call: Call) -> Listener:
        return Listener(self.event, self.function, self.fiber, self.scope, call)


Channel: TypeAlias = tuple[type[Event], tuple[Listener, ...], bool]
"""The mode, the listeners, and whether any of them has a scope."""
Wrapper: TypeAlias = Callable[[Listener], Call]


class Bus:
    def __init__(self) -> None:
        # A name with no listener has no entry, so a reloaded plugin may give its event a new mode.
        self._channels: dict[str, Channel] = {}
        self._wrapper: Wrapper | None = None
        self.traced = False

    def add(self, listener: Listener, prepend: bool) -> Callable[[], None]:
        name, mode = listener.event.name, type(listener.event)
        others = self.listeners(listener.event, mode, UNAIMED)
        self._rewrap(listener)
        self._set(name, mode, (listener, *others) if prepend else (*others, listener))

        def remove() -> None:
            self._set(name, mode, tuple(other for other in self._channels[name][1] if other is not listener))

        return remove

    def wrap(self, wrapper: Wrapper | None) -> None:
        if wrapper and self._wrapper:
            raise DuplicateEntry("another plugin already wraps the listeners")
        self._wrapper = wrapper
        for _, listeners, _ in self._channels.values():
            for listener in listeners:
                self._rewrap(listener)

    def label(self, listener: Listener) -> str:
        name = listener.event.name
        listeners = self._channels[name][1]
        if len(listeners) == 1:
            return f"on {name}"
        return f"on {name} ({_ordinal(listeners.index(listener) + 1)} of {len(listeners)})"

    def listeners(self, event: Event, mode: type[Event], aim: Aim) -> Sequence[Listener]:
        if type(event) is not mode:
            require_event(event)
            raise TypeError(f"{event!r} is sent with ctx.{event.mode}, not ctx.{mode.__name__.lower()}")
        if (channel := self._channels.get(event.name)) is None:
            return ()
        declared, listeners, scoped = channel
        if declared is not mode:
            owner = listeners[0].fiber.name
            raise TypeError(f"{event!r} has the wrong mode: {owner} listens to it as {declared.__name__}")
        if not scoped or aim is UNAIMED:
            return listeners
        lineage = aim.lineage if aim else ()
        return [listener for listener in listeners if listener.scope is None or listener.scope in lineage]

    def _set(self, name: str, mode: type[Event], listeners: tuple[Listener, ...]) -> None:
        if listeners:
            self._channels[name] = (mode, listeners, any(listener.scope for listener in listeners))
        else:
            del self._channels[name]
        self.traced = TRACE in self._channels

    def _rewrap(self, listener: Listener) -> None:
        listener.call = self._wrapper(listener) if self._wrapper else listener.plain


def _ordinal(number: int) -> str:
    suffix = None if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number}{suffix or 'th'}"
