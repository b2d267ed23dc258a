"""The drills of one opening of the screen. Each cell keeps its latest, and none outlives the screen."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tether.host import HOST, UsageError
from tether.kernel import Context
from tether.kernel.errors import describe
from tether_plugins.drill import BACKENDS, POINTS, Drill, run_drill, run_drills
from tether_tui.paint import Span


class Cell(NamedTuple):
    point: str
    backend: str

    def __str__(self) -> str:
        return f"{self.point} on {self.backend}"


CELLS = [Cell(point.name, backend) for point in POINTS for backend in BACKENDS]


@dataclass
class Run:
    """Holds a cell's drill, which is replaced as it moves on."""

    drill: Drill


def mark_of(ok: bool | None) -> Span:
    return ("✓", "success") if ok else (" ", "") if ok is None else ("✗", "error")


class Runs:
    def __init__(self, ctx: Context, changed: Callable[[], None]) -> None:
        self.of: dict[Cell, Run] = {}
        self._ctx, self._changed = ctx, changed
        self._tasks: list[asyncio.Task[None]] = []
        self._matrix: asyncio.Task[None] | None = None

    @property
    def filling(self) -> bool:
        return self._matrix is not None and not self._matrix.done()

    def failures(self) -> dict[Cell, str]:
        """The first cause of each. Later ones mostly follow from it."""
        drills = ((cell, run.drill) for cell, run in self.of.items())
        return {cell: drill.failures[0] for cell, drill in drills if drill.failures}

    def watch(self, cell: Cell) -> Run:
        """The cell's drill, which starts now if it has not."""
        if cell not in self.of:
            self.of[cell] = Run(Drill(*cell))
            self._spawn(lambda: run_drill(self._ctx.use(HOST), *cell, watch=self._moved), [cell])
        return self.of[cell]

    def fill(self, *, again: bool = False) -> None:
        """Run the cells that have no drill yet, a few at a time."""
        taken: list[Cell] = []

        def waiting() -> Iterator[Cell]:
            for cell in CELLS:
                if cell not in self.of:
                    self.of[cell] = Run(Drill(*cell))
                    taken.append(cell)
                    self._changed()
                    yield cell

        if not self.filling:
            if again:
                self.of = {cell: run for cell, run in self.of.items() if not run.drill.finished}
            self._matrix = self._spawn(lambda: run_drills(self._ctx.use(HOST), waiting(), self._moved), taken)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _moved(self, drill: Drill) -> None:
        self.of[Cell(drill.point, drill.backend)].drill = drill
        self._changed()

    def _spawn(self, work: Callable[[], Awaitable[object]], cells: list[Cell]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work()
            except Exception as error:  # the transcript, where faults are told, is hidden
                for drill in (self.of[cell].drill for cell in cells):
                    if not drill.finished:
                        drill.fail(str(error) if isinstance(error, UsageError) else describe(error))
                        drill.finished = True
            self._changed()

        self._tasks.append(task := self._ctx.spawn(guarded()))
        return task
