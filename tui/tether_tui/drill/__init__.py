"""The `drill-screen` row: `/drill`. Nothing is imported until it is used."""

from __future__ import annotations

from tether.agent import Agent
from tether.commands import COMMANDS, Command
from tether.host import HOST
from tether.kernel import Context
from tether.session import LIBRARY, SESSIONS
from tether_tui.panes import PANES
from tether_tui.service import SCREEN

inject = (COMMANDS, HOST, LIBRARY, PANES, SCREEN, SESSIONS)  # the replay of a drill uses three of them


def apply(ctx: Context, config: object) -> None:
    async def drill(text: str, agent: Agent) -> None:
        from tether_tui.drill.view import show_drills

        await show_drills(ctx, text)

    ctx.use(COMMANDS).register(Command("drill", "Kill a real process and watch it recover", drill, key="f4"))
