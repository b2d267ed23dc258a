"""Decides which agent is on the screen. It is the `screen` service."""

from __future__ import annotations

import asyncio
import gc
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

from tether.agent import AGENTS, Agent
from tether.host import HOST, UsageError
from tether.kernel import FAULT, TREE, Context, NotReady
from tether.kernel.errors import describe
from tether.session import LIBRARY, Listed, NotSaved, SessionRefused
from tether.session.views import TRANSCRIPT, Entry
from tether_plugins.demo import DEMO
from tether_tui.cli import status
from tether_tui.editor import edit
from tether_tui.live.conversation import Conversation
from tether_tui.live.easel import Easel
from tether_tui.live.setup import choose_model, title
from tether_tui.paint import Markdown
from tether_tui.panes.recent import Recent
from tether_tui.screens.session import SessionScreen
from tether_tui.service import SCREEN, SCREEN_SWITCHED, SCREEN_TYPED
from tether_tui.visit import Visit
from tether_tui.widgets.cards import Card
from tether_tui.widgets.views import View

T = TypeVar("T")


class Desk:
    def __init__(self, ctx: Context, screen: SessionScreen, visit: Visit) -> None:
        self._ctx = ctx
        self._screen = screen
        self._visit = visit
        self._talk: Conversation | None = None
        self._demo: Agent | None = None
        self._unsaid: list[tuple[str, Literal["info", "warning", "error"]]] = []
        self._easel = Easel(ctx, screen)
        self._catching_up: asyncio.Task[None] | None = None

    @property
    def agent(self) -> Agent | None:
        return self._talk.agent if self._talk else None

    async def run(self) -> None:
        """Until it is cancelled."""
        ctx = self._ctx
        ctx.on(FAULT, lambda fault: self.say(fault.describe(), "error"))
        self._screen.typed = lambda: ctx.emit(SCREEN_TYPED, None)
        if not self._screen.app.is_headless:
            asyncio.get_running_loop().set_exception_handler(self._on_stray_error)
        ctx.provide(SCREEN, self)
        with suppress(NotReady):  # `problems` says why
            await ctx.use(TREE).admit()
        if ctx.get(AGENTS) is None:
            raise UsageError("\n".join(["The `agents` row is not running.", *ctx.use(TREE).problems()]))
        try:
            await self._present(await self._first_agent())
            if self._visit.picking:
                self._screen.held.insert(0, ("/sessions", False))
            self._screen.release()
            await asyncio.to_thread(Markdown().rows, "warm", 80)  # or the first reply waits for the parser
            await asyncio.Event().wait()
        finally:
            await self._leave()

    async def ask(self, card: Card[T], over: View | None = None) -> T | None:
        return await self._screen.dialog.ask(card, over)

    async def show(self, view: View) -> None:
        await self._screen.views.show(view)

    def say(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        if self._talk and self._screen.chat:
            self._talk.say(text, level)
        else:
            self._unsaid.append((text, level))

    async def new_session(self) -> None:
        self._screen.composer.give_back(self._talk.stop() if self._talk and self._screen.busy else [])
        await self._present(await self._ctx.use(AGENTS).create(source="clear"))

    async def open(self, session: str | Listed) -> None:
        await self._present(await self._ctx.use(AGENTS).resume(session))

    def unsent(self) -> list[str]:
        return self._screen.unsent()

    def give_back(self, text: str) -> None:
        self._screen.composer.give_back([text])
        self._screen.changed()

    def changed(self) -> None:
        if self._talk:
            self._talk.scene.live.refreshes += 1
        self._screen.changed()

    async def edit(self, path: Path, line: int | None = None) -> None:
        await edit(self._screen.app, self._ctx.use(HOST).env, path, line)

    def toggle_side(self) -> None:
        self._screen.toggle_side()

    def quit(self) -> None:
        self._screen.app.exit()

    async def _first_agent(self) -> Agent:
        agents = self._ctx.use(AGENTS)
        if not self._visit.resuming:
            return await agents.create()
        entry = await asyncio.to_thread(self._ctx.use(LIBRARY).find, self._visit.session)
        with suppress(SessionRefused):  # the load says why, and what can be done
            await self._easel.preview(entry)
        return await agents.resume(entry)

    async def _present(self, agent: Agent) -> None:
        talk = await self._switch_to(agent)
        problems = self._ctx.use(TREE).problems()
        if agent.model is None:
            self._screen.views.close_all()  # or the question would wait behind them
            self._screen.set_class(len(talk.scene.log.view(TRANSCRIPT)) == 0, "-bare")
            agent.model = await choose_model(self._ctx, self._screen.dialog, problems)
            if agent.model is None:
                self._demo = await self._ctx.use(DEMO).start()
                talk = await self._switch_to(self._demo)
        self._screen.remove_class("-bare")
        for problem in problems:
            talk.say(problem, "warning")
        while self._unsaid:
            talk.say(*self._unsaid.pop(0))
        self._screen.changed()

    async def _switch_to(self, agent: Agent) -> Conversation:
        if (cause := await self._close()) is not None:
            self.say(cause, "error")
        self._talk = talk = Conversation(self._ctx, agent, self._screen)
        await self._easel.show(talk.scene)
        if isinstance(talk.scene.log, Recent):
            self._catching_up = self._ctx.spawn(self._catch_up(talk))
        else:
            await self._settle(talk)
        self._screen.chat = talk
        self._ctx.emit(SCREEN_SWITCHED, agent)
        self._screen.redraw()
        return talk

    async def _catch_up(self, talk: Conversation) -> None:
        """A long session takes input as soon as it is loaded. Its whole transcript follows."""
        await self._easel.prepare(talk.scene._replace(log=talk.agent.session))
        talk.scene = talk.scene.widened(talk.agent.session)
        await self._easel.show(talk.scene)
        await self._settle(talk)

    async def _settle(self, talk: Conversation) -> None:
        items = await asyncio.to_thread(talk.agent.session.view, TRANSCRIPT)
        if len(items) == 0:
            talk.scene.note(title(self._ctx.use(HOST), talk.scene.cwd)[0])
        recent = (items[at] for at in range(max(len(items) - 5000, 0), len(items)))
        self._screen.composer.earlier += [
            it.text for it in recent if isinstance(it, Entry) and it.kind == "prompt"
        ]
        gc.freeze()  # what is loaded now lives on, and a collection need not walk it
        gc.enable()

    async def _close(self) -> str | None:
        """Returns why the session is not whole on disk, if it is not."""
        if self._catching_up:
            self._catching_up.cancel()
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

    def _on_stray_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Of a task or callback that has no owner. It would otherwise be logged where nobody sees it."""
        self.say(describe(context["exception"]) if "exception" in context else context["message"], "error")
