"""Named things that plugins contribute. An entry lives as long as its plugin, and in its scope."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from tether.kernel.context import Context
from tether.kernel.effects import Disposer
from tether.kernel.errors import DuplicateEntry
from tether.kernel.events import Scope
from tether.kernel.fiber import Fiber, Hold

T = TypeVar("T")

_GLOBAL = Scope("global")


class Registry(Generic[T]):
    def __init__(self, what: str, on_change: Callable[[], None] | None = None, *, prefix: str = "") -> None:
        """`what` names an entry to a person, such as "tool". `prefix` is what they type before its name."""
        self._what = what
        self._prefix = prefix
        self._on_change = on_change
        self._layers: dict[Scope, dict[str, tuple[T, Fiber]]] = {}
        self._views: WeakKeyDictionary[Scope, Mapping[str, T]] = WeakKeyDictionary()

    def add(self, ctx: Context, name: str, value: T) -> Disposer:
        scope = ctx.scope or _GLOBAL
        if taken := self._layers.get(scope, {}).get(name):
            raise DuplicateEntry(
                f"{ctx.fiber.name} cannot add the {self._what} {name!r}: {taken[1].name} already has"
            )

        def remove() -> None:
            del self._layers[scope][name]
            if not self._layers[scope]:
                del self._layers[scope]
            self._changed(scope)

        ctx.fiber.require_open()
        dispose = ctx.fiber.effects.add(remove)
        dispose.label = lambda: f"{self._what} {self._prefix}{name}"
        self._layers.setdefault(scope, {})[name] = (value, ctx.fiber)
        self._changed(scope)
        return dispose

    def visible(self, scope: Scope | None = None) -> Mapping[str, T]:
        """The entries by sorted name, the nearest scope's winning. The same object until they change."""
        scope = scope or _GLOBAL
        if (view := self._views.get(scope)) is None:
            entries = {
                name: value
                for layer in (_GLOBAL, *scope.lineage)
                for name, (value, _) in self._layers.get(layer, {}).items()
            }
            view = self._views[scope] = MappingProxyType({name: entries[name] for name in sorted(entries)})
        return view

    def hold(self, name: str, scope: Scope | None = None) -> Hold:
        """Keep the plugin behind a visible entry from being swapped while the entry is in use."""
        layers = (self._layers.get(layer, {}) for layer in reversed((_GLOBAL, *(scope or _GLOBAL).lineage)))
        return Hold(*[layer[name][1] for layer in layers if name in layer][:1])

    def _changed(self, scope: Scope) -> None:
        for viewer in list(self._views):
            if scope is _GLOBAL or scope in viewer.lineage:
                del self._views[viewer]
        if self._on_change:
            self._on_change()
