"""Listening, and the five ways to send. Sending needs no live Fiber, so a cleanup can still do it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar, overload

from tether.kernel import modes
from tether.kernel.bus import Bus, Listener, Wrapper
from tether.kernel.effects import Disposer
from tether.kernel.events import UNAIMED, Aim, Bail, Emit, Event, Next, Parallel, Scope, Serial, Waterfall
from tether.kernel.fiber import FAULT, Fault, Fiber
from tether.kernel.slips import check_listener, require_event
from tether.kernel.trace import Trace, Untraced

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F")

OnEmit: TypeAlias = Callable[[T], None]
OnBail: TypeAlias = Callable[[T], R | None]
OnSerial: TypeAlias = Callable[[T], Awaitable[R | None] | R | None]
OnParallel: TypeAlias = Callable[[T], Awaitable[object] | None]
Around: TypeAlias = Callable[[T, Next[R]], Awaitable[R]]


class Decorator(Protocol[F]):
    def __call__(self, listener: F, /) -> F: ...


class Dispatcher:
    """The half of `Context` that deals in events."""

    fiber: Fiber
    scope: Scope | None
    _bus: Bus

    # fmt: off
    @overload
    def on(self, event: Emit[T], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Decorator[OnEmit[T]]: ...
    @overload
    def on(self, event: Bail[T, R], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Decorator[OnBail[T, R]]: ...
    @overload
    def on(self, event: Serial[T, R], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Decorator[OnSerial[T, R]]: ...
    @overload
    def on(self, event: Parallel[T], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Decorator[OnParallel[T]]: ...
    @overload
    def on(self, event: Waterfall[T, R], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Decorator[Around[T, R]]: ...
    @overload
    def on(self, event: Emit[T], listener: OnEmit[T], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Disposer: ...
    @overload
    def on(self, event: Bail[T, R], listener: OnBail[T, R], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Disposer: ...
    @overload
    def on(self, event: Serial[T, R], listener: OnSerial[T, R], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Disposer: ...
    @overload
    def on(self, event: Parallel[T], listener: OnParallel[T], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Disposer: ...
    @overload
    def on(self, event: Waterfall[T, R], listener: Around[T, R], *,
           prepend: bool = ..., once: bool = ..., everywhere: bool = ...) -> Disposer: ...
    # fmt: on
    def on(
        self,
        event: Event,
        listener: Callable[..., Any] | None = None,
        *,
        prepend: bool = False,
        once: bool = False,
        everywhere: bool = False,
    ) -> Any:
        """Listen until this Fiber unloads. `everywhere` also hears events aimed at other scopes."""
        require_event(event)

        def register(call: Callable[..., Any]) -> Disposer:
            self.fiber.require_open()
            check_listener(event, call)
            spent = False

            def call_once(payload: object, *proceed: Next[object]) -> object:
                nonlocal spent
                if spent:  # A dispatch that began earlier still held this listener in its snapshot.
                    return proceed[0]() if proceed else None
                spent = True
                dispose()
                return call(payload, *proceed)

            scope = None if everywhere else self.scope
            entry = Listener(event, call, self.fiber, scope, call_once if once else call)
            dispose = self.fiber.effects.add(self._bus.add(entry, prepend))
            dispose.label = partial(self._bus.label, entry)
            return dispose

        def decorate(call: Callable[..., Any]) -> Callable[..., Any]:
            register(call)
            return call

        return decorate if listener is None else register(listener)

    def wrap_listeners(self, wrapper: Wrapper) -> Disposer:
        """Have every listener, present and to come, called through what `wrapper` makes of it."""
        self.fiber.require_open()
        self._bus.wrap(wrapper)
        return self.fiber.effects.add(lambda: self._bus.wrap(None))

    def emit(self, event: Emit[T], payload: T, scope: Aim = UNAIMED) -> None:
        listeners = self._bus.listeners(event, Emit, scope)
        if self._bus.traced:
            with Trace(self, event, listeners) as trace:
                modes.emit(trace.listeners, payload, event.contained)
        elif listeners:
            modes.emit(listeners, payload, event.contained)

    def bail(self, event: Bail[T, R], payload: T, scope: Aim = UNAIMED) -> R | None:
        with self._dispatch(event, Bail, scope) as run:
            answer: R | None = run.gave(modes.bail(run.listeners, payload))
            return answer

    async def serial(self, event: Serial[T, R], payload: T, scope: Aim = UNAIMED) -> R | None:
        with self._dispatch(event, Serial, scope) as run:
            answer: R | None = run.gave(await modes.serial(run.listeners, payload))
            return answer

    async def parallel(self, event: Parallel[T], payload: T, scope: Aim = UNAIMED) -> None:
        with self._dispatch(event, Parallel, scope) as run:
            await modes.parallel(run.listeners, payload)

    async def waterfall(
        self,
        event: Waterfall[T, R],
        payload: T,
        last: Next[R],
        scope: Aim = UNAIMED,
        answered: Callable[[Fiber, R], None] | None = None,
    ) -> R:
        """Run the listeners around `last`. `answered` is told what each one returned, innermost first."""
        with self._dispatch(event, Waterfall, scope) as run:
            return run.gave(await modes.waterfall(run.listeners, payload, last, answered))

    def report(self, error: BaseException) -> None:
        """Make known an error that has no caller to go to. It is this Fiber's, unless a listener raised it."""
        fault = Fault(modes.author_of(error) or self.fiber, error)
        if not self._bus.listeners(FAULT, Emit, UNAIMED):
            fault.log()
        try:
            self.emit(FAULT, fault)
        except Exception as second:  # Reporting this one too could go on for ever.
            fault.log()
            Fault(self.fiber, second).log()

    def _dispatch(self, event: Event, mode: type[Event], scope: Aim) -> Trace | Untraced:
        """`emit` does this in line: it runs for every chunk and record."""
        listeners = self._bus.listeners(event, mode, scope)
        return Trace(self, event, listeners) if self._bus.traced else Untraced(listeners)
