"""Decides which agent is on the screen. It is the `screen` service."""

from __future__ import annotations

import asyncio
import gc
import shlex
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from tether.agent import AGENTS, Agent
from tether.host import HOST, UsageError
from tether.kernel import FAULT, TREE, Context, NotReady
from tether.kernel.errors import describe
from tether.session import NotSaved
from tether.session.views import TRANSCRIPT, Entry
from tether_plugins.demo import DEMO
from tether_tui.cli import status
from tether_tui.commands import SCREEN
from tether_tui.live.conversation import Conversation
from tether_tui.live.setup import choose_model, title
from tether_tui.paint import Markdown
from tether_tui.panes import PANES, PANES_CHANGE, Placed, Scene
from tether_tui.screens.session import SessionScreen
from tether_tui.visit import Visit
from tether_tui.widgets.cards import Card
from tether_tui.widgets.pane import Guarded

T = TypeVar("T")


class Desk:
    def __init__(self, ctx: Context, screen: SessionScreen, visit: Visit) -> None:
        self._ctx = ctx
        self._screen = screen
        self._visit = visit
        self._talk: Conversation | None = None
        self._demo: Agent | None = None
        self._faults: list[str] = []
        self._mounting = asyncio.Lock()

    async def run(self) -> None:
        """Until it is cancelled."""
        ctx, visit = self._ctx, self._visit
        ctx.on(FAULT, lambda fault: self._report(fault.describe()))
        ctx.on(PANES_CHANGE, self._on_panes_change)
        if not self._screen.app.is_headless:
            asyncio.get_running_loop().set_exception_handler(self._on_stray_error)
        ctx.provide(SCREEN, self)
        with suppress(NotReady):  # `problems` says why
            await ctx.use(TREE).admit()
        if (agents := ctx.get(AGENTS)) is None:
            raise UsageError("\n".join(["The `agents` row is not running.", *ctx.use(TREE).problems()]))
        try:
            await self._present(await (agents.resume(visit.session) if visit.resuming else agents.create()))
            self._screen.release()
            await asyncio.to_thread(Markdown().rows, "warm", 80)  # or the first reply waits for the parser
            await asyncio.Event().wait()
        finally:
            await self._leave()

    async def ask(self, card: Card[T]) -> T | None:
        return await self._screen.dialog.ask(card)

    async def new_session(self) -> None:
        self._screen.composer.give_back(self._talk.stop() if self._talk and self._screen.busy else [])
        await self._present(await self._ctx.use(AGENTS).create(source="clear"))

    def toggle_side(self) -> None:
        self._screen.toggle_side()

    def quit(self) -> None:
        self._screen.app.exit()

    async def _present(self, agent: Agent) -> None:
        talk = await self._switch_to(agent)
        problems = self._ctx.use(TREE).problems()
        if agent.model is None:
            self._screen.set_class(len(agent.session.view(TRANSCRIPT)) == 0, "-bare")
            agent.model = await choose_model(self._ctx, self._screen.dialog, problems)
            if agent.model is None:
                self._demo = await self._ctx.use(DEMO).start()
                talk = await self._switch_to(self._demo)
        self._screen.remove_class("-bare")
        for problem in problems:
            talk.say(problem, "warning")
        while self._faults:
            talk.say(self._faults.pop(0), "error")
        self._screen.changed()

    async def _switch_to(self, agent: Agent) -> Conversation:
        if (cause := await self._close()) is not None:
            self._faults.append(cause)
        self._talk = talk = Conversation(self._ctx, agent, self._screen)
        await self._mount_panes()
        items = await asyncio.to_thread(agent.session.view, TRANSCRIPT)
        if len(items) == 0:
            talk.scene.note(title(self._ctx.use(HOST), agent.session.cwd)[0])
        recent = (items[at] for at in range(max(len(items) - 5000, 0), len(items)))
        self._screen.composer.earlier += [
            it.text for it in recent if isinstance(it, Entry) and it.kind == "prompt"
        ]
        self._screen.chat = talk
        self._screen.redraw()
        gc.freeze()  # what is loaded now lives on, and a collection need not walk it
        gc.enable()
        return talk

    async def _mount_panes(self) -> None:
        async with self._mounting:
            if self._talk is None:
                return
            scene, panes = self._talk.scene, self._ctx.get(PANES)
            placed = panes.ordered() if panes else []
            main = [await _ready(name, each, scene) for name, each in placed if each.place == "main"]
            self._screen.main.show(main[-1] if main else Guarded())
            side = [(await _ready(n, each, scene), each.height) for n, each in placed if each.place == "side"]
            await self._screen.show_side(side)

    def _on_panes_change(self, _: None) -> None:
        if self._talk:
            self._ctx.spawn(self._mount_panes())

    async def _close(self) -> str | None:
        """Returns why the session is not whole on disk, if it is not."""
        talk, self._talk, self._screen.chat = self._talk, None, None
        if talk and (agents := self._ctx.get(AGENTS)):
            try:
                await agents.dispose(talk.agent)
            except NotSaved as error:
                return f"The end of {talk.agent.id} is lost: {error}"
        return None

    async def _leave(self) -> None:
        talk = self._talk
        if (cause := await self._close()) is not None:
            self._visit.fail(status.FAILED, cause)
        if talk and talk.agent is not self._demo and talk.agent.session.saved.seq >= 0:
            self._visit.farewell.append(f"To go on: tether --resume {shlex.quote(talk.agent.id)}")

    def _report(self, text: str) -> None:
        if self._talk and self._screen.chat:
            self._talk.say(text, "error")
        else:
            self._faults.append(text)

    def _on_stray_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Of a task or callback that has no owner. It would otherwise be logged where nobody sees it."""
        self._report(describe(context["exception"]) if "exception" in context else context["message"])


async def _ready(name: str, placed: Placed, scene: Scene) -> Guarded:
    """A pane whose projections are up to date. A long log takes a while, so it is folded in a thread."""
    source = Guarded(name, partial(placed.make, scene))
    await asyncio.to_thread(source.use, lambda pane: [scene.log.view(each) for each in pane.projections], [])
    return source
