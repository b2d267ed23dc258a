"""A Fiber is one running plugin. One transition runs at a time, in a task of the kernel's own.

Calls only record what is wanted and return. Each transition begins by yielding to the loop, so lazy
and eager tasks behave alike, and ends by comparing what is loaded with what is wanted by then.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Generator
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

from tether.kernel.effects import Disposer, Effects, detach
from tether.kernel.errors import FAILURES, Aborted, DuplicateService, InactiveEffect, as_failure, describe
from tether.kernel.events import Emit
from tether.kernel.plugin import Plugin
from tether.kernel.services import Provision, Services, Slot

if TYPE_CHECKING:
    from tether.kernel.context import Context


class State(Enum):
    PENDING = "pending"
    LOADING = "loading"
    ACTIVE = "active"
    UNLOADING = "unloading"
    FAILED = "failed"
    DISPOSED = "disposed"


class Status(NamedTuple):
    fiber: Fiber
    old: State


class Fault(NamedTuple):
    fiber: Fiber
    error: BaseException

    def describe(self) -> str:
        return f"plugin {self.fiber.name}: {describe(self.error)}"

    def log(self) -> None:
        logging.getLogger("tether").error("%s", self.describe())


STATUS: Emit[Status] = Emit("internal/status", contained=True)
"""A Fiber changed state."""
PLUGIN: Emit[Fiber] = Emit("internal/plugin", contained=True)
"""A Fiber was made, or its disposal began; `Fiber.disposed` says which."""
SERVICE: Emit[str] = Emit("internal/service", contained=True)
"""The service of this name came or went."""
FAULT: Emit[Fault] = Emit("internal/error")
"""An error was contained."""


class Fiber:
    def __init__(self, ctx: Context, parent: Fiber | None, plugin: Plugin, config: object = None) -> None:
        self.ctx = ctx
        self.parent = parent
        self.plugin = plugin
        self.name = plugin.name
        self.state = State.PENDING if plugin.apply else State.ACTIVE
        self.error: Exception | None = None
        self.disposed = False
        self.body_limit: float | None = parent.body_limit if parent else None
        """Seconds that an async body may take. New children inherit it."""
        self.effects = Effects(ctx.report)
        self.services: Services = parent.services if parent else Services()
        self.provided: dict[Slot, Provision] = {}
        self.held: dict[Slot, Provision] = {}
        """The injected services as they were at load. They stay usable until the unload ends."""
        self.holds = 0
        """How much running work depends on this very instance. A swap waits for it; `dispose` does not."""
        self.on_free: Callable[[], None] | None = None
        self._config = config
        self._needs = [ctx.slot(name) for name in plugin.inject]
        self._wanted: dict[Slot, Provision] | None = None
        self._outdated = False
        self._children: dict[Fiber, None] = {}
        self._transition: asyncio.Task[None] | None = None
        self._in_parent = parent.effects.add(self.dispose) if parent else None

    def __repr__(self) -> str:
        return f"<Fiber {self.name} {self.state.name}>"

    @property
    def active(self) -> bool:
        return self.state is State.ACTIVE

    @property
    def children(self) -> list[Fiber]:
        return list(self._children)

    @property
    def ancestors(self) -> list[Fiber]:
        """From the parent to the root."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def below(self) -> list[Fiber]:
        return [fiber for child in self._children for fiber in (child, *child.below)]

    @property
    def missing(self) -> list[str]:
        """The injected services that are not available."""
        return [slot[0] for slot in self._needs if not self.services.available(slot)]

    def __await__(self) -> Generator[Any, None, None]:
        """Wait out the transitions, then raise the error that failed the Fiber, if any."""
        yield from self.settle().__await__()
        if self.error:
            raise self.error

    async def settle(self) -> None:
        while self._transition:
            await asyncio.shield(self._transition)

    def start(self) -> None:
        assert self.parent
        self.parent._children[self] = None
        self.services.watch(self, self._needs)
        self.ctx.emit(PLUGIN, self)
        self._refresh()

    def dispose(self) -> Awaitable[None]:
        if not self.disposed:
            self.disposed = True
            self.ctx.emit(PLUGIN, self)
            self._refresh()
        return _Settled(self)

    def restart(self) -> Awaitable[None]:
        self._require_alive()
        if self.active:
            self._outdated = True
        self._refresh()
        return self

    def update(self, config: object) -> Awaitable[None]:
        """Reload with a new config. An ACTIVE Fiber refuses an invalid one and keeps running."""
        self._require_alive()
        if self.active:
            self.plugin.configure(self.ctx, config)
        self._config = config
        self._outdated = True
        self._refresh()
        return self

    def require_open(self) -> None:
        """Nothing may be registered that no unload would undo."""
        if self.disposed or self.state not in (State.LOADING, State.ACTIVE):
            state = "has been disposed" if self.disposed else f"is {self.state.value}"
            raise InactiveEffect(
                f"{self.name} {state}, so it can register nothing. Register in apply, "
                "and start background work with ctx.spawn, which stops it on unload"
            )

    def provide(self, slot: Slot, value: object) -> Disposer:
        self.require_open()
        if other := self.services.published.get(slot):
            raise DuplicateService(f"service {slot[0]!r} is already provided by {other.provider.name}")
        provision = self.services.published[slot] = self.provided[slot] = Provision(slot, self, value)

        def withdraw() -> Awaitable[None] | None:
            del self.services.published[slot]
            if self.active:
                self._announce(slot)
            holders = [fiber for fiber in self.services.consumers(slot) if fiber.held.get(slot) is provision]
            return outlast(holders) if holders else None

        async def outlast(holders: list[Fiber]) -> None:
            for holder in holders:
                while holder.held.get(slot) is provision and holder._transition:
                    await asyncio.shield(holder._transition)

        def drop_access() -> None:
            if self.provided.get(slot) is provision:
                del self.provided[slot]

        effect = self.effects.add(drop_access, withdraw)
        if self.active:
            self._announce(slot)
        return effect

    def _require_alive(self) -> None:
        if self.disposed:
            raise InactiveEffect(f"{self.name} has been disposed")

    def _announce(self, slot: Slot) -> None:
        for consumer in self.services.consumers(slot):
            consumer._refresh()
        self.ctx.emit(SERVICE, slot[0])

    def _refresh(self) -> None:
        """Work out what should be loaded, and begin the move there unless one is under way."""
        found = {slot: provision for slot in self._needs if (provision := self.services.available(slot))}
        self._wanted = found if len(found) == len(self._needs) and not self.disposed else None
        if self._transition or self.state is State.DISPOSED:
            return
        if self.disposed or (self.active and self._stale):
            self._enter(State.UNLOADING)
        elif not self.active and self._wanted is not None:
            self._enter(State.LOADING)

    @property
    def _stale(self) -> bool:
        return self._outdated or self._wanted != self.held

    def _enter(self, state: State) -> None:
        self._transition = None
        if state is State.LOADING:
            self.held, self.error = self._wanted or {}, None
            self._transition = detach(self._load())
        elif state is State.UNLOADING:
            self._transition = detach(self._unload())
        old, self.state = self.state, state
        self.ctx.emit(STATUS, Status(self, old))
        if State.ACTIVE in (old, state):
            for slot in list(self.provided):
                self._announce(slot)

    async def _load(self) -> None:
        await asyncio.sleep(0)
        self._outdated = self._wanted != self.held  # A skipped body never counts as loaded.
        if not self._outdated and self.plugin.apply:
            try:
                await self._run_body()
            except FAILURES as error:
                self.error = as_failure(error)
                if not self._outdated:  # Only a new config, provider or restart earns another try.
                    self._wanted = None
                self.ctx.report(self.error)
        self._enter(State.UNLOADING if self.error or self._stale else State.ACTIVE)

    async def _run_body(self) -> None:
        config = self.plugin.configure(self.ctx, self._config)
        try:
            async with asyncio.timeout(self.body_limit) as limit:
                await self.plugin.run(self.ctx, config)
        except TimeoutError as error:
            if not limit.expired():
                raise
            late = Aborted(f"did not finish loading in {self.body_limit:g} s; use ctx.spawn for long work")
            raise late.with_traceback((error.__cause__ or error).__traceback__) from None

    async def _unload(self) -> None:
        await asyncio.sleep(0)
        await self.effects.undo()
        self.held = {}
        if self.disposed:
            self._leave()
            self._enter(State.DISPOSED)
        elif self._wanted is not None:
            self._enter(State.LOADING)
        else:
            self._enter(State.FAILED if self.error else State.PENDING)

    def _leave(self) -> None:
        self.services.unwatch(self, self._needs)
        if self.parent and self._in_parent:
            del self.parent._children[self]
            self.parent.effects.forget(self._in_parent)


class Hold:
    """Keeps a swap from unloading these Fibers, or what they depend on, until it is released."""

    __slots__ = ("_fibers",)

    def __init__(self, *fibers: Fiber) -> None:
        self._fibers = fibers
        for fiber in fibers:
            fiber.holds += 1

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        fibers, self._fibers = self._fibers, ()
        for fiber in fibers:
            fiber.holds -= 1
            if not fiber.holds and (notify := fiber.on_free):
                fiber.on_free = None
                notify()


class _Settled:
    """Unlike a coroutine it need not be awaited, and unlike the Fiber it raises no old error."""

    def __init__(self, fiber: Fiber) -> None:
        self._fiber = fiber

    def __await__(self) -> Generator[Any, None, None]:
        return self._fiber.settle().__await__()
