"""Puts a scene's panes on the screen. A pane appears only once its projections are folded, so no key waits."""

from __future__ import annotations

import asyncio

from tether.kernel import Context
from tether.session import LIBRARY, Listed
from tether_tui.panes import PANES, PANES_CHANGE, Scene
from tether_tui.panes.ready import main_pane, side_panes
from tether_tui.panes.recent import LONG, RECENT, Recent, items_before
from tether_tui.panes.scene import Live
from tether_tui.screens.session import SessionScreen
from tether_tui.widgets.pane import Guarded


class Easel:
    def __init__(self, ctx: Context, screen: SessionScreen) -> None:
        self.scene: Scene | None = None
        self._ctx = ctx
        self._screen = screen
        self._mounting = asyncio.Lock()
        ctx.on(PANES_CHANGE, self._on_panes_change)

    async def preview(self, entry: Listed) -> None:
        """Paint the end of a long session, before its load competes for the interpreter."""
        header, records, *_ = await asyncio.to_thread(entry.store.tail, entry, RECENT)
        if records and records[-1].seq >= LONG:
            cwd = self._ctx.use(LIBRARY).cwd_of(header)
            await self.show(Scene(Recent(header, records), cwd, Live(stored=True)))
            painted = asyncio.Event()
            self._screen.call_after_refresh(painted.set)
            await painted.wait()

    async def show(self, scene: Scene) -> None:
        async with self._mounting:
            await self._mount(scene)

    async def ready(self, scene: Scene) -> tuple[Guarded, list[tuple[Guarded, int | str]]]:
        """The side panes add up a whole log: of a part they would show wrong figures."""
        panes = self._ctx.get(PANES)
        main = await main_pane(panes, scene)
        return main, [] if isinstance(scene.log, Recent) else await side_panes(panes, scene)

    async def _mount(self, scene: Scene) -> None:
        main, side = await self.ready(scene)
        old, self.scene, shift = self.scene, scene, None
        if old and isinstance(old.log, Recent) and old.log.id == scene.log.id:
            shift = items_before(old.log, scene.log)
        self._screen.main.show(main, shift)
        await self._screen.show_side(side)
        self._screen.changed()

    def _on_panes_change(self, _: None) -> None:
        if self._screen.chat:
            self._ctx.spawn(self._mount_again())

    async def _mount_again(self) -> None:
        async with self._mounting:
            if self.scene and self._screen.chat:
                await self._mount(self.scene)
