"""Mounts rows as Fibers. Whatever is wrong with a row ends as a FAILED Fiber, and spares the others."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType

from tether.kernel.context import Context
from tether.kernel.entries.expression import evaluate
from tether.kernel.entries.modules import import_path
from tether.kernel.entries.rows import Row
from tether.kernel.errors import FAILURES, InvalidConfig, as_failure
from tether.kernel.fiber import Fiber
from tether.kernel.plugin import Computed, Plugin
from tether.kernel.services import Service


class Loader:
    def __init__(self, names: Mapping[str, object]) -> None:
        """`names` are what an expression can read, services aside."""
        self.fibers: dict[str, Fiber] = {}
        """By row id. A row has none while it is disabled, or until its group loads."""
        self._names = {**names, "services": {}}
        self._modules: dict[Path, ModuleType] = {}

    def mount(self, ctx: Context, rows: Iterable[Row]) -> None:
        for row in rows:
            if self._enabled(row):
                self.fibers[row.id] = self._mount(ctx, row)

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
            plugin = Plugin(row.id, lambda ctx: self.mount(ctx, row.children))
        elif isinstance(row.name, str):
            plugin = Plugin.read(importlib.import_module(row.name), row.name)
        else:
            if row.name not in self._modules:
                self._modules[row.name] = import_path(row.name)
            plugin = Plugin.read(self._modules[row.name], str(row.name))
        inject = dict(plugin.inject)
        for name, settings in row.inject.items():
            inject[name] = {**inject.get(name, {}), **evaluate(settings, self._names)}
        return plugin._replace(inject=inject)

    def _config(self, ctx: Context, row: Row) -> object:
        return evaluate(row.config, {**self._names, "services": _Injected(ctx)})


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
