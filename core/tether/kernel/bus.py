"""Who listens to what. Listener lists are replaced, never changed, so a dispatch holds a free snapshot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tether.kernel.events import UNAIMED, Aim, Event, Scope

if TYPE_CHECKING:
    from tether.kernel.fiber import Fiber


class Listener:
    __slots__ = ("call", "fiber", "scope")

    def __init__(self, call: Callable[..., Any], fiber: Fiber, scope: Scope | None) -> None:
        self.call = call
        self.fiber = fiber
        self.scope = scope


class Bus:
    def __init__(self) -> None:
        # A name with no listener has no entry, so a reloaded plugin may give its event a new mode.
        self._channels: dict[str, tuple[type[Event], tuple[Listener, ...]]] = {}

    def add(self, event: Event, listener: Listener, prepend: bool) -> Callable[[], None]:
        name, mode = event.name, type(event)
        others = self.listeners(event, mode, UNAIMED)
        self._channels[name] = (mode, (listener, *others) if prepend else (*others, listener))

        def remove() -> None:
            if rest := tuple(other for other in self._channels[name][1] if other is not listener):
                self._channels[name] = (mode, rest)
            else:
                del self._channels[name]

        return remove

    def listeners(self, event: Event, mode: type[Event], aim: Aim) -> Sequence[Listener]:
        if type(event) is not mode:
            require_event(event)
            right, wrong = type(event).__name__.lower(), mode.__name__.lower()
            raise TypeError(f"{event!r} is sent with ctx.{right}, not ctx.{wrong}")
        if (channel := self._channels.get(event.name)) is None:
            return ()
        declared, listeners = channel
        if declared is not mode:
            owner = listeners[0].fiber.name
            raise TypeError(f"{event!r} has the wrong mode: {owner} listens to it as {declared.__name__}")
        if aim is UNAIMED:
            return listeners
        lineage = aim.lineage if aim else ()
        return [listener for listener in listeners if listener.scope is None or listener.scope in lineage]


def require_event(event: object) -> None:
    if isinstance(event, Event):
        return
    if type(event).__name__ == "RecordType":  # By name: the session package lies above the kernel.
        name = getattr(event, "name", "")
        raise TypeError(f"{name!r} is a record type, not an event: listen to session/event and match it")
    raise TypeError(f"{event!r} is not an event: pass an Emit, Bail, Serial, Parallel or Waterfall")
