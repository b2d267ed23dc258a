"""The `leaks` row names what a plugin started and did not stop when it unloaded. It stops nothing itself."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tether.kernel import STATUS, TREE, Cleanup, Context, Emit, Service, State, Status
from tether.kernel.code import package_of
from tether.kernel.entries.rows import walk
from tether.kernel.starts import STARTS, Kind, Start, Starts
from tether_plugins.reload import RELOADS

GRACE = 0.5
"""Seconds that something has to end in, after its plugin has told it to."""

_ADVICE: dict[Kind, str] = {
    "task": "Start it with ctx.spawn.",
    "thread": "Start it in apply, and stop it in a cleanup (ctx.effect).",
    "subprocess": "Start it in apply, and end it in a cleanup (ctx.effect).",
}


class Leak(NamedTuple):
    plugin: str
    kind: Kind
    name: str
    file: Path
    line: int
    version: int | None = None

    def describe(self) -> str:
        who = f"{self.plugin} v{self.version}" if self.version else self.plugin
        what = f"{self.kind} {self.name}"
        return f"plugin {who} left {what} running, started at {self.file}:{self.line}. {_ADVICE[self.kind]}"


LEAKED: Emit[Leak] = Emit("leaks/found", contained=True)
"""Something that a plugin started has outlived it. Each is announced once."""


class Leaks:
    def __init__(self, ctx: Context, starts: Starts) -> None:
        self._ctx = ctx
        self._starts = starts
        self._due = asyncio.Event()

    def of(self, row_id: str) -> list[Leak]:
        """The leaks that have been announced and still run."""
        leaks = (self._leak(start) for start in self._starts.alive() if start.said)
        return [leak for leak in leaks if leak.plugin == row_id]

    async def check(self) -> list[Leak]:
        """Look now, and return every leak that still runs. It waits only while something may yet end."""
        suspects = [start for start in self._left() if not start.said]
        loop = asyncio.get_running_loop()
        deadline = loop.time() + GRACE
        while any(start.alive() for start in suspects) and loop.time() < deadline:
            await asyncio.sleep(0.02)
        for start in self._left():
            if start in suspects and not start.said:
                start.said = True
                self._ctx.emit(LEAKED, self._leak(start))
        return [self._leak(start) for start in self._starts.alive() if start.said]

    async def keep_checking(self) -> None:
        loop = asyncio.get_running_loop()
        self._starts.on_stray = lambda: loop.call_soon_threadsafe(self._due.set)
        try:
            while True:
                await self.check()
                await self._due.wait()
                self._due.clear()
        finally:
            self._starts.on_stray = None

    def on_status(self, status: Status) -> None:
        fiber = status.fiber
        if status.old is State.UNLOADING:
            self._due.set()
        elif status.old is State.ACTIVE:
            reloads = self._ctx.get(RELOADS)
            for start in self._starts.alive():
                if fiber in start.owners or (self._starts.runs(fiber, start.package) and self._in_use(start)):
                    start.version = reloads.version(fiber.name).running if reloads else None

    def _left(self) -> list[Start]:
        if not (unowned := [start for start in self._starts.alive() if not start.owners]):
            return []
        tree = self._ctx.get(TREE)
        if (
            tree and tree.awaited
        ):  # New code is imported and the old still runs. The swap calls another check.
            return [start for start in unowned if not start.module]
        return [start for start in unowned if not self._in_use(start)]

    def _in_use(self, start: Start) -> bool:
        """Whether an import started it, and a mounted plugin runs on that very module."""
        module = start.module() if start.module else None
        return (
            module is not None
            and sys.modules.get(module.__name__) is module
            and any(self._starts.runs(fiber, start.package) for fiber in self._ctx.fiber.ancestors[-1].below)
        )

    def _leak(self, start: Start) -> Leak:
        file = Path(start.file)
        plugin = start.plugin or next(self._rows_of(start.package, file), file.stem)
        return Leak(plugin, start.kind, start.name, file, start.line, start.version)

    def _rows_of(self, package: str, file: Path) -> Iterator[str]:
        tree = self._ctx.get(TREE)
        for row in walk(tree.rows if tree else ()):
            if (
                file.is_relative_to(row.name)
                if isinstance(row.name, Path)
                else package_of(row.name) == package
            ):
                yield row.id


LEAKS: Service[Leaks] = Service("leaks")
"""Finds the tasks, threads and processes that unloaded plugins left behind."""


def apply(ctx: Context, config: object) -> None:
    starts = ctx.get(STARTS) or Starts(ctx)
    leaks = Leaks(ctx, starts)

    @ctx.effect
    def watch() -> Iterator[Cleanup]:
        hooks = ExitStack()
        hooks.enter_context(starts.watching())
        yield hooks.close
        yield leaks.check  # This row is the last to unload at exit.

    ctx.on(STATUS, leaks.on_status)
    ctx.spawn(leaks.keep_checking())
    ctx.provide(LEAKS, leaks)
