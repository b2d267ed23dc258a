"""Move a running tree to other rows or other code: all of the change, or none of it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from tether.kernel import waits_for
from tether.kernel.entries.loader import Loader, plugin_in
from tether.kernel.entries.rows import Row, walk
from tether.kernel.errors import FAILURES, as_failure
from tether.kernel.fiber import Fiber
from tether.kernel.tree import Failed, NotReady, Swapped

Modules = Mapping[str | Path, ModuleType | None]


class Swap:
    def __init__(self, loader: Loader, rows: tuple[Row, ...], modules: Modules) -> None:
        """`modules` are the new versions of row modules. One that is None is imported here."""
        self._loader = loader
        self._old, self._new = loader.rows, rows
        self._modules = dict(modules)
        before, after = _placed(self._old), _placed(rows)
        recoded = {row.id for row in walk(rows) if row.name in modules}
        self._changed = {
            id for id in before.keys() | after.keys() if before.get(id) != after.get(id)
        } | recoded
        self._ran = set(loader.fibers)
        self._replaced = {id for id, fiber in loader.fibers.items() if id in recoded and fiber.active}
        # Going back would gain nothing for a row that was not running, or a plugin that has only just been found.
        self._forgiven = {id for id, fiber in loader.fibers.items() if fiber.error} | set(loader.cycles())
        self._forgiven |= {row.id for row in walk(rows) if row.id not in before and not row.origin.line}

    def affected(self) -> set[Fiber]:
        """Every Fiber that would unload: the changed rows, their children, and their consumers in turn."""
        return dependents(fiber for id, fiber in self._loader.fibers.items() if id in self._changed)

    def import_first(self) -> Swapped | None:
        """The refusal, if a new row cannot even be imported. Nothing that runs has been touched."""
        failures = []
        for row in self._loader.enabled(self._new):
            if row.name and row.id in self._changed - self._forgiven:
                try:
                    module = {**self._loader.modules, **self._modules}.get(row.name)
                    module = self._modules[row.name] = module or self._loader.code.load(row.name)
                    plugin_in(module, row.name)
                except FAILURES as error:
                    failures.append(Failed(row.id, as_failure(error)))
        return Swapped("refused", failures=tuple(failures)) if failures else None

    async def run(self, settle: Callable[[], Awaitable[None]], undo: Callable[[], None]) -> Swapped:
        loader = self._loader
        known = dict(loader.modules)
        affected = self.affected()
        watched = self._changed | {id for id, fiber in loader.fibers.items() if fiber in affected}
        loader.modules = {name: module for name, module in (known | self._modules).items() if module}
        failures = await self._move_to(self._new, watched, settle)
        runs = set(loader.fibers)
        done = Swapped(
            "applied",
            started=self._in_order(runs - self._ran),
            stopped=self._in_order(self._ran - runs),
            restarted=self._in_order(watched & runs & self._ran),
            untouched=len(runs & self._ran - watched),
            failures=failures,
        )
        if all(failure.row in self._forgiven for failure in failures):
            return done
        loader.modules = known
        undo()
        still = await self._move_to(self._old, watched, settle)
        broken = tuple(failure for failure in still if failure.row not in self._forgiven)
        return done._replace(outcome="broken" if broken else "restored", rollback_failures=broken)

    async def _move_to(
        self, rows: tuple[Row, ...], watched: Collection[str], settle: Callable[[], Awaitable[None]]
    ) -> tuple[Failed, ...]:
        """A replacement starts only once the Fiber that it replaces is gone."""
        loader = self._loader
        leaving = [fiber for id, fiber in loader.fibers.items() if id in self._changed]
        for fiber in reversed(leaving):
            fiber.dispose()
        await settle()
        loader.mount(rows)
        await settle()
        cycles = loader.cycles()
        return tuple(
            Failed(id, error)
            for id, fiber in loader.fibers.items()
            if (id in watched or id not in self._ran)
            and (error := cycles.get(id) or _error_in(fiber, loader.fibers.values()) or self._stalled(id))
        )

    def _stalled(self, id: str) -> NotReady | None:
        """New code that cannot start is no better than code that fails: a guard would be gone."""
        fiber = self._loader.fibers[id]
        if id in self._replaced and fiber.missing:
            return NotReady(f"it injects {', '.join(waits_for(fiber))}, which no running plugin provides")
        return None

    def _in_order(self, ids: Collection[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(row.id for row in walk((*self._new, *self._old)) if row.id in ids))


def dependents(fibers: Iterable[Fiber]) -> set[Fiber]:
    """These Fibers, and every one that unloads with them."""
    found: set[Fiber] = set()
    waiting = list(fibers)
    while waiting:
        if (fiber := waiting.pop()) not in found:
            found.add(fiber)
            waiting += fiber.children
            waiting += [user for slot in fiber.provided for user in fiber.services.consumers(slot)]
    return found


def _error_in(fiber: Fiber, rows: Collection[Fiber]) -> Exception | None:
    """Its own, or that of a child which is no row."""
    below = (_error_in(child, rows) for child in fiber.children if child not in rows)
    return fiber.error or next(filter(None, below), None)


def _placed(rows: Iterable[Row], group: str | None = None) -> dict[str, tuple[str | None, Row]]:
    """Each row with its group and without its members, so that a change to one member spares the rest."""
    placed: dict[str, tuple[str | None, Row]] = {}
    for row in rows:
        placed[row.id] = group, replace(row, children=())
        placed |= _placed(row.children, row.id)
    return placed
