"""Mounts rows as Fibers. Whatever is wrong with a row ends as a FAILED Fiber, and spares the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from tether.kernel.context import Context
from tether.kernel.entries.cycles import Cycle, cycles
from tether.kernel.entries.expression import evaluate
from tether.kernel.entries.modules import Code
from tether.kernel.entries.rows import Row, walk
from tether.kernel.errors import FAILURES, InvalidConfig, as_failure
from tether.kernel.fiber import Fiber, State
from tether.kernel.plugin import Computed, Plugin
from tether.kernel.services import Service


class Loader:
    def __init__(self, root: Context, names: Mapping[str, object], code: Code) -> None:
        """`names` are what an expression can read, services aside."""
        self.rows: tuple[Row, ...] = ()
        self.modules: dict[str | Path, ModuleType] = {}
        """The version of each row's module that is in use."""
        self.code = code
        self._root = root
        self._fibers: dict[str, Fiber] = {}
        self._names = {**names, "services": {}}

    @property
    def fibers(self) -> dict[str, Fiber]:
        """By row id. A row has none while it is disabled, or until its group loads."""
        self._fibers = {id: fiber for id, fiber in self._fibers.items() if not fiber.disposed}
        return self._fibers

    def mount(self, rows: tuple[Row, ...]) -> None:
        """Make these the rows, and start each that has no Fiber."""
        self.rows = rows
        self._mount_all(self._root, rows)
        named = {row.name for row in self.enabled(rows)}
        self.modules = {name: module for name, module in self.modules.items() if name in named}

    def cycles(self) -> dict[str, Cycle]:
        fibers = self.fibers
        return cycles(
            {
                row.id: (fiber, self.modules[row.name])
                for row in walk(self.rows)
                if (fiber := fibers.get(row.id)) and fiber.state is State.PENDING and row.name in self.modules
            }
        )

    def enabled(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in filter(self._enabled, rows):
            yield row
            yield from self.enabled(row.children)

    def _mount_all(self, ctx: Context, rows: Iterable[Row]) -> None:
        for row in filter(self._enabled, rows):
            fiber = self._fibers.get(row.id)
            if fiber is None or fiber.disposed:
                self._fibers[row.id] = self._mount(ctx, row)
            elif row.children and fiber.active:
                self._mount_all(fiber.ctx, row.children)

    def _mount_members(self, ctx: Context, group: str) -> None:
        self._mount_all(ctx, next(row for row in walk(self.rows) if row.id == group).children)

    def required(self, rows: Iterable[Row], inherited: bool = False) -> Iterator[Row]:
        """The enabled rows that must be ACTIVE, each group before its members."""
        for row in filter(self._enabled, rows):
            if inherited or row.required:
                yield row
            yield from self.required(row.children, inherited or row.required)

    def _enabled(self, row: Row) -> bool:
        try:
            return not evaluate(row.disabled, self._names)
        except InvalidConfig:
            return True  # A guard must not vanish over a slip. Mounting meets the error again, and fails.

    def _mount(self, ctx: Context, row: Row) -> Fiber:
        try:
            evaluate(row.disabled, self._names)
            plugin = self._plugin(row)
            for name, label in row.isolate.items():
                if label:
                    ctx = ctx.isolate(name, None if label is True else label)
            for name, settings in row.intercept.items():
                ctx = ctx.intercept(name, evaluate(settings, self._names))
        except FAILURES as error:
            return ctx.plugin(_failing(as_failure(error)), name=row.id)
        return ctx.plugin(plugin, Computed(lambda ctx: self._config(ctx, row)), name=row.id)

    def _plugin(self, row: Row) -> Plugin:
        if row.name is None:
            plugin = Plugin(row.id, lambda ctx: self._mount_members(ctx, row.id))
        else:
            if row.name not in self.modules:
                self.modules[row.name] = self.code.load(row.name)
            plugin = plugin_in(self.modules[row.name], row.name)
        inject = dict(plugin.inject)
        for name, settings in row.inject.items():
            inject[name] = {**inject.get(name, {}), **evaluate(settings, self._names)}
        return plugin._replace(inject=inject)

    def _config(self, ctx: Context, row: Row) -> object:
        return evaluate(row.config, {**self._names, "services": _Injected(ctx)})


def plugin_in(module: ModuleType, name: str | Path) -> Plugin:
    """A name such as `module:attribute` means that attribute of the module."""
    attribute = name.partition(":")[2] if isinstance(name, str) else ""
    return Plugin.read(attrgetter(attribute)(module) if attribute else module, str(name))


class _Injected:
    """`services.name` or `services["name"]` in an expression."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def __getitem__(self, name: str) -> object:
        return self._ctx.use(Service[object](name))

    __getattr__ = __getitem__


def _failing(error: Exception) -> Plugin:
    def apply(ctx: Context) -> None:
        raise error

    return Plugin("failing", apply)
