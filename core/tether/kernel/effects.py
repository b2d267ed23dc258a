"""Every registration has its undo, which runs once, whether by hand or when its owner unloads."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from typing import Any, TypeAlias, TypeVar

from tether.kernel.errors import FAILURES, as_failure

T = TypeVar("T")

Cleanup: TypeAlias = Callable[[], object]
"""Undoes something. If it returns an awaitable, that is awaited."""
Setup: TypeAlias = Callable[[], Cleanup | Iterator[Cleanup] | None]
Disposer: TypeAlias = Callable[[], Awaitable[None]]
"""Starts to undo an effect at once. Awaiting the result, which is optional, waits for the end."""

_detached: set[asyncio.Task[Any]] = set()


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task of the kernel's own. The loop alone would hold it only weakly."""
    task = asyncio.get_running_loop().create_task(work)
    _detached.add(task)
    task.add_done_callback(_detached.discard)
    return task


class Effect:
    """Cleanups that run last to first, each awaited. An error is reported and skips the rest."""

    __slots__ = ("_cleanups", "_owner", "_started", "label", "task")

    def __init__(self, owner: Effects, cleanups: list[Cleanup]) -> None:
        self._owner = owner
        self._cleanups = cleanups
        self._started = False
        self.label: Callable[[], str] | None = None
        """Says what it registered, for a person."""
        self.task: asyncio.Task[None] | None = None
        """Set once the undoing has had to wait for something."""

    def __call__(self) -> Awaitable[None]:
        if not self._started:
            self._started = True
            if pending := self._advance():
                self.task = detach(self._finish(pending))
        return self

    def __await__(self) -> Generator[Any, None, None]:
        if self.task:
            yield from asyncio.shield(self.task).__await__()

    def labels(self) -> Iterator[str]:
        if self.label and not self._started:
            yield self.label()
        for cleanup in self._cleanups:
            if isinstance(cleanup, Effect):
                yield from cleanup.labels()

    def _advance(self) -> Awaitable[object] | None:
        """Run cleanups up to the first that has to be awaited."""
        try:
            while self._cleanups:
                result = self._cleanups.pop()()
                if inspect.isawaitable(result) and not (isinstance(result, Effect) and result.task is None):
                    return result
        except FAILURES as error:
            self._fail(error)
        self._owner.forget(self)
        return None

    async def _finish(self, pending: Awaitable[object] | None) -> None:
        while pending is not None:
            try:
                await pending
            except FAILURES as error:
                self._fail(error)
            pending = self._advance()

    def _fail(self, error: BaseException) -> None:
        self._cleanups.clear()
        self._owner.report(as_failure(error))


class Effects:
    """The live effects of one Fiber, oldest first."""

    def __init__(self, report: Callable[[Exception], None]) -> None:
        self.report = report
        self._live: dict[Effect, None] = {}

    def __len__(self) -> int:
        return len(self._live)

    def labels(self) -> list[str]:
        return [label for effect in self._live for label in effect.labels()]

    def add(self, *cleanups: Cleanup) -> Effect:
        for cleanup in cleanups:
            if isinstance(cleanup, Effect):
                self.forget(cleanup)  # From now on it runs in its turn within the new effect.
        effect = Effect(self, list(cleanups))
        self._live[effect] = None
        return effect

    def forget(self, effect: Effect) -> None:
        self._live.pop(effect, None)

    def collect(self, made: object) -> Effect:
        """Keep what a setup returned. A generator that fails has what it yielded undone."""
        cleanups: list[Cleanup] = []
        try:
            for cleanup in made if isinstance(made, Iterator) else (made,):
                if callable(cleanup):
                    cleanups.append(cleanup)
                elif inspect.iscoroutine(cleanup):
                    cleanup.close()
                    raise TypeError("an effect's setup cannot be async: await first, or use ctx.spawn")
                elif cleanup is not None:
                    raise TypeError(f"an effect's setup must give a function that undoes it, not {cleanup!r}")
        except BaseException:
            self.add(*cleanups)()
            raise
        return self.add(*cleanups)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        async def run() -> T:
            try:
                return await work
            except SystemExit as error:  # It would stop the event loop.
                raise as_failure(error) from None

        def cancel() -> Awaitable[object]:
            task.cancel()
            return asyncio.wait([task])

        def finished(_: object) -> None:
            work.close()  # A task cancelled before its first step never started it.
            self.forget(effect)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self.report(error)

        task = asyncio.get_running_loop().create_task(run(), name=getattr(work, "__qualname__", None))
        effect = self.add(cancel)
        effect.label = lambda: f"task {task.get_name().rpartition('.')[2]}"
        task.add_done_callback(finished)
        return task

    async def undo(self) -> None:
        """Start every effect, last to first, then wait for them all."""
        effects = list(reversed(self._live))
        for effect in effects:
            effect()
            if effect.task:
                await asyncio.sleep(0)  # A lazy task has not begun, and the next effect would overtake it.
        for effect in effects:
            await effect
