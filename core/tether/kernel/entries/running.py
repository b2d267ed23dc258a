"""The tree while it runs: it starts the rows, says whether it is safe to act, and stops them in order."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tether.kernel.context import Context
from tether.kernel.entries.compose import Composition
from tether.kernel.entries.loader import Loader
from tether.kernel.entries.rows import Row, walk
from tether.kernel.errors import Aborted, InvalidConfig, describe
from tether.kernel.fiber import FAULT, STATUS, Fault, Fiber, State, Status
from tether.kernel.tree import NotReady

TIME_LIMIT = 10.0
"""Seconds that a plugin has to load, and to unload at exit."""


class RunningTree:
    def __init__(
        self, root: Context, composition: Composition, names: Mapping[str, object], sources: Sequence[Path]
    ) -> None:
        self._root = root
        self._rows, self._warnings = composition.rows, list(composition.warnings)
        self._sources = sources
        self._loader = Loader(names)
        self._required = list(self._loader.required(self._rows))
        self._moving: set[Fiber] = set()
        self._active: dict[Fiber, None] = {}
        self._still = asyncio.Event()
        self._verified = False
        self._stopping = False
        root.fiber.body_limit = TIME_LIMIT
        root.on(STATUS, self._track)

    async def start(self) -> None:
        def keep(fault: Fault) -> None:
            if fault.error is not fault.fiber.error:  # `problems` finds the rest on the Fibers.
                self._warnings.append(fault.describe())

        stop_keeping = self._root.on(FAULT, keep)
        self._loader.mount(self._root, self._rows)
        await self._settle()
        stop_keeping()

    async def stop(self) -> None:
        """Unload the newest first, so each plugin's services are still working while it cleans up."""
        self._stopping = True
        self._verified = False
        self._still.set()
        for fiber in [*reversed(self._active), self._root.fiber]:
            try:
                await asyncio.wait_for(fiber.dispose(), TIME_LIMIT)
            except TimeoutError:
                fiber.ctx.report(Aborted(f"did not finish unloading in {TIME_LIMIT:g} s"))

    async def admit(self) -> None:
        if self._verified:
            return
        await self._settle()
        if self._stopping:
            raise NotReady("tether is shutting down")
        for row in self._required:
            if trouble := self._trouble(row):
                raise NotReady(f"refused, because a required plugin is not running: {trouble}")
        self._verified = True

    def problems(self) -> list[str]:
        return [*self._warnings, *self._row_problems()]

    def sources(self) -> list[Path]:
        return list(self._sources)

    def _track(self, status: Status) -> None:
        fiber = status.fiber
        if fiber.ctx.scope:  # Agents come and go all the time, and are no part of the tree.
            return
        self._verified = False
        self._active.pop(fiber, None)
        self._moving.discard(fiber)
        if fiber.active:
            self._active[fiber] = None
        elif fiber.state in (State.LOADING, State.UNLOADING):
            self._moving.add(fiber)
        if not self._moving:
            self._still.set()

    async def _settle(self) -> None:
        while self._moving and not self._stopping:
            self._still.clear()
            await self._still.wait()

    def _row_problems(self) -> Iterator[str]:
        for row in walk(self._rows):
            if (fiber := self._loader.fibers.get(row.id)) is None:
                continue
            if fiber.state in (State.FAILED, State.PENDING) and (trouble := self._trouble(row)):
                yield trouble
            if row.name:
                yield from _failed_below(fiber)

    def _trouble(self, row: Row) -> str | None:
        fiber = self._loader.fibers.get(row.id)
        if fiber and fiber.active:
            return None
        if fiber and fiber.error:
            origin = row.origins.get("config") if isinstance(fiber.error, InvalidConfig) else None
            return f"plugin {row.id} failed: {describe(fiber.error)} (row at {origin or row.origin})"
        if fiber and fiber.state is State.PENDING:
            wanted = ", ".join(fiber.missing)
            return f"plugin {row.id} is waiting for {wanted}, which no running plugin provides"
        return f"plugin {row.id} is not loaded"


def _failed_below(fiber: Fiber) -> Iterator[str]:
    for child in fiber.children:
        if child.error:
            yield f"plugin {child.name} failed: {describe(child.error)}"
        yield from _failed_below(child)
