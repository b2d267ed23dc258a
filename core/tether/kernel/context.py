"""A Context is a plugin's view of the running program. What it registers is undone when it unloads."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable, Coroutine, Hashable, Mapping
from typing import Any, TypeVar

from tether.kernel.bus import Bus
from tether.kernel.dispatch import Dispatcher
from tether.kernel.effects import Disposer, Setup
from tether.kernel.errors import InactiveEffect, NoAccess, NoService, NotProvider
from tether.kernel.events import Scope
from tether.kernel.fiber import Fiber
from tether.kernel.plugin import Inject, Plugin, read_inject
from tether.kernel.services import Key, PerCaller, Provision, Service, Slot, name_of

T = TypeVar("T")


class Context(Dispatcher):
    def __init__(self) -> None:
        """Make a root. Every other Context is derived from one, and inherits its tags."""
        self.scope = None
        self._bus = Bus()
        self._labels: Mapping[str, Hashable] = {}
        self._settings: Mapping[str, Mapping[str, Any]] = {}
        self.fiber = Fiber(self, None, Plugin("root"))

    def __repr__(self) -> str:
        return f"<Context of {self.fiber.name}>"

    def plugin(self, plugin: object, config: object = None, *, name: str | None = None) -> Fiber:
        """Mount a child. Its body runs later, once the services that it injects are available."""
        return self._mount(Plugin.read(plugin, name), config, self.scope)

    def inject(self, keys: Inject, body: Callable[[Context], object]) -> Fiber:
        """Run `body` in a child for as long as these services are available."""
        inject = read_inject(keys)
        return self.plugin(Plugin(f"{self.fiber.name}[{', '.join(inject)}]", body, inject))

    def scoped(self, scope: Scope) -> Context:
        """A child that is ACTIVE at once, whose listeners and registry entries belong to `scope`."""
        return self._mount(Plugin(f"{self.fiber.name}/{scope.name}"), None, scope).ctx

    def effect(self, setup: Setup) -> Disposer:
        """Call `setup` now. What it returns, or yields, undoes it."""
        self.fiber.require_open()
        return self.fiber.effects.collect(setup())

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task that unloading cancels and awaits. If it fails, the error is reported."""
        try:
            self.fiber.require_open()
        except InactiveEffect:
            work.close()
            raise
        return self.fiber.effects.spawn(work)

    def provide(self, key: Service[T], value: T | PerCaller[T]) -> Disposer:
        return self.fiber.provide(self.slot(key), value)

    def set(self, key: Service[T], value: T | PerCaller[T]) -> None:
        """Change the value of a service that this Fiber provides. Nobody reloads."""
        if (provision := self.fiber.provided.get(self.slot(key))) is None:
            raise NotProvider(f"{self.fiber.name} cannot set {name_of(key)!r}: it does not provide it")
        provision.value = value

    def use(self, key: Service[T]) -> T:
        """A service that this Fiber or an ancestor injects or provides. The root may use any."""
        value: T = self._reach(self.slot(key)).seen_by(self)
        return value

    def get(self, key: Service[T]) -> T | None:
        """A service if it is available now. This needs no `inject`, and causes no reload."""
        provision = self.fiber.services.available(self.slot(key))
        return provision.seen_by(self) if provision else None

    def isolate(self, key: Key, label: Hashable = None) -> Context:
        """A view with its own slot for one service. Views with equal labels share the slot."""
        view = copy.copy(self)
        view._labels = {**self._labels, name_of(key): object() if label is None else label}
        return view

    def intercept(self, key: Key, settings: Mapping[str, Any]) -> Context:
        """A view whose callers give one service these settings, over any that they inherit."""
        view = copy.copy(self)
        view._settings = {**self._settings, name_of(key): {**self.settings(key), **settings}}
        return view

    def settings(self, key: Key) -> Mapping[str, Any]:
        """What this caller asks of a service. A `PerCaller` view reads it."""
        return self._settings.get(name_of(key), {})

    def slot(self, key: Key) -> Slot:
        name = name_of(key)
        return name, self._labels.get(name)

    def _mount(self, plugin: Plugin, config: object, scope: Scope | None) -> Fiber:
        self.fiber.require_open()
        child = copy.copy(self)
        for name, settings in plugin.inject.items():
            if settings:
                child = child.intercept(name, settings)
        child.scope = scope
        child.fiber = Fiber(child, self.fiber, plugin, config)
        child.fiber.start()
        return child.fiber

    def _reach(self, slot: Slot) -> Provision:
        name = slot[0]
        in_plugin = False
        fiber: Fiber | None = self.fiber
        while fiber:
            if provision := fiber.provided.get(slot) or fiber.held.get(slot):
                return provision
            if name in fiber.plugin.inject:
                raise NoAccess(f"{self.fiber.name} cannot use {name!r}: {fiber.name} does not hold it now")
            in_plugin = in_plugin or fiber.plugin.apply is not None
            fiber = fiber.parent
        hint = self.fiber.services.hint(name)
        if in_plugin:
            raise NoAccess(
                f"{self.fiber.name} cannot use {name!r}{hint}: add it to the plugin's `inject`, "
                "or call ctx.get if it is optional"
            )
        if provision := self.fiber.services.published.get(slot):
            return provision
        raise NoService(f"no plugin provides the service {name!r}{hint}")
