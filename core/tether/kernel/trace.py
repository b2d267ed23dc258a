"""What each dispatch did. None of this runs while nobody listens to `DISPATCHED`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from tether.kernel.bus import TRACE, Listener
from tether.kernel.events import Emit, Event
from tether.kernel.stopwatch import Stopwatch

if TYPE_CHECKING:
    from tether.kernel.dispatch import Dispatcher
    from tether.kernel.fiber import Fiber

R = TypeVar("R")


class Ran(NamedTuple):
    fiber: Fiber
    ms: float
    """Its own time, without that of the listeners and the default inside it."""


class Dispatch(NamedTuple):
    mode: str
    name: str
    time: float
    """When it began, in seconds since the epoch."""
    ms: float
    ran: tuple[Ran, ...]
    skipped: int
    """How many listeners it never reached."""
    result: object
    error: BaseException | None


DISPATCHED: Emit[Dispatch] = Emit(TRACE, contained=True)
"""A dispatch has ended. Internal events are left out, and so is what a listener of this one emits."""

_current: ContextVar[Stopwatch | None] = ContextVar("traced listener", default=None)


class Trace:
    """Goes around one dispatch, which calls `listeners` in place of the real ones."""

    _telling = False

    def __init__(self, ctx: Dispatcher, event: Event, listeners: Sequence[Listener]) -> None:
        self.listeners = [listener.calling(partial(self._call, listener)) for listener in listeners]
        self._ctx = ctx
        self._event = event
        self._ran: list[tuple[Fiber, Stopwatch]] = []
        self._result: object = None
        self._time, self._began = time.time(), time.perf_counter()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        listeners, self.listeners = self.listeners, []  # They refer back to this, and would hold the result.
        if Trace._telling or self._event.name.startswith("internal/"):
            return
        ms = (time.perf_counter() - self._began) * 1000
        ran = tuple(Ran(fiber, watch.seconds * 1000) for fiber, watch in self._ran)
        skipped = len(listeners) - len(ran)
        done = Dispatch(self._event.mode, self._event.name, self._time, ms, ran, skipped, self._result, error)
        Trace._telling = True
        try:
            self._ctx.emit(DISPATCHED, done)
        finally:
            Trace._telling = False

    def gave(self, result: R) -> R:
        self._result = result
        return result

    def _call(self, listener: Listener, *arguments: Any) -> Any:
        watch = Stopwatch(_current)
        self._ran.append((listener.fiber, watch))
        return watch.run(listener.call, *arguments)


class Untraced:
    """Stands in for a `Trace` while nobody listens."""

    __slots__ = ("listeners",)

    def __init__(self, listeners: Sequence[Listener]) -> None:
        self.listeners = listeners

    def __enter__(self) -> Untraced:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def gave(self, result: R) -> R:
        return result
