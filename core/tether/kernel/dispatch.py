"""Listening, and the five ways to send. Sending needs no live Fiber, so a cleanup can still do it."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeAlias, TypeVar, overload

from tether.kernel.bus import Bus, Listener, require_event
from tether.kernel.effects import Disposer, detach
from tether.kernel.errors import FAILURES, as_failure
from tether.kernel.events import UNAIMED, Aim, Bail, Emit, Event, Next, Parallel, Scope, Serial, Waterfall
from tether.kernel.fiber import FAULT, Fault, Fiber, Hold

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
            if isinstance(event, Bail) and inspect.iscoroutinefunction(call):
                raise TypeError(f"a listener of {event!r} cannot be async")

            def call_once(payload: object, *proceed: Next[object]) -> object:
                # A dispatch that began earlier may still hold this listener in its snapshot.
                entry.call = lambda payload, *proceed: proceed[0]() if proceed else None
                dispose()
                return call(payload, *proceed)

            entry = Listener(call_once if once else call, self.fiber, None if everywhere else self.scope)
            dispose = self.fiber.effects.add(self._bus.add(event, entry, prepend))
            return dispose

        def decorate(call: Callable[..., Any]) -> Callable[..., Any]:
            register(call)
            return call

        return decorate if listener is None else register(listener)

    def emit(self, event: Emit[T], payload: T, scope: Aim = UNAIMED) -> None:
        for listener in self._bus.listeners(event, Emit, scope):
            try:
                result = listener.call(payload)
            except (Exception, SystemExit) as error:
                if not event.contained:
                    raise as_failure(error) from error.__cause__
                listener.fiber.ctx.report(as_failure(error))
            else:
                if result is not None and inspect.iscoroutine(result):
                    detach(_finish_alone(listener, result, event))

    def bail(self, event: Bail[T, R], payload: T, scope: Aim = UNAIMED) -> R | None:
        for listener in self._bus.listeners(event, Bail, scope):
            try:
                answer: R | None = listener.call(payload)
            except SystemExit as error:
                raise as_failure(error) from None
            if answer is not None and answer is not False:
                return answer
        return None

    async def serial(self, event: Serial[T, R], payload: T, scope: Aim = UNAIMED) -> R | None:
        listeners = self._bus.listeners(event, Serial, scope)
        with Hold(*(listener.fiber for listener in listeners)):
            for listener in listeners:
                answer: R | None = await _call(listener, payload)
                if answer is not None and answer is not False:
                    return answer
        return None

    async def parallel(self, event: Parallel[T], payload: T, scope: Aim = UNAIMED) -> None:
        calls = [_call(listener, payload) for listener in self._bus.listeners(event, Parallel, scope)]
        results = await asyncio.gather(*calls, return_exceptions=True)
        if errors := [as_failure(result) for result in results if isinstance(result, BaseException)]:
            raise ExceptionGroup(f"{event.name}: {'; '.join(map(str, errors))}", errors)

    async def waterfall(
        self,
        event: Waterfall[T, R],
        payload: T,
        last: Next[R],
        scope: Aim = UNAIMED,
        answered: Callable[[Fiber, R], None] | None = None,
    ) -> R:
        """Run the listeners around `last`. `answered` is told what each one returned, innermost first."""
        listeners = self._bus.listeners(event, Waterfall, scope)
        remaining = iter(listeners)

        async def proceed() -> R:
            if (listener := next(remaining, None)) is None:
                return await last()
            result: R = await _call(listener, payload, proceed)
            if answered:
                answered(listener.fiber, result)
            return result

        with Hold(*(listener.fiber for listener in listeners)):
            return await proceed()

    def report(self, error: BaseException) -> None:
        """Make known an error of this Fiber that has no caller to go to."""
        fault = Fault(self.fiber, error)
        if not self._bus.listeners(FAULT, Emit, UNAIMED):
            _log(fault)
        try:
            self.emit(FAULT, fault)
        except Exception as second:  # Reporting this one too could go on for ever.
            _log(fault)
            _log(Fault(self.fiber, second))


async def _call(listener: Listener, *arguments: object) -> Any:
    try:
        result = listener.call(*arguments)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise as_failure(error) from None


async def _finish_alone(listener: Listener, work: Awaitable[object], event: Event) -> None:
    try:
        await work
    except FAILURES as error:
        if event.name == FAULT.name:
            _log(Fault(listener.fiber, as_failure(error)))
        else:
            listener.fiber.ctx.report(as_failure(error))


def _log(fault: Fault) -> None:
    logging.getLogger("tether").error("%s", fault.describe())
