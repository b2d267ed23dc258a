"""The `replay` row: `/replay` plays a session back. It only reads, and loads on first use."""

from __future__ import annotations

from tether.agent import Agent
from tether.commands import COMMANDS, Command
from tether.host import HOST
from tether.kernel import Context
from tether.session import LIBRARY, SESSIONS, TURN_START, Log
from tether_tui.panes import PANES
from tether_tui.service import SCREEN

inject = (COMMANDS, HOST, LIBRARY, PANES, SCREEN, SESSIONS)


async def show_replay(ctx: Context, log: Log, at: int | None = None) -> bool:
    """It opens at seq `at`, or at the end. Returns whether the user has left for a fork.

    `ctx` must inject what this row does.
    """
    from tether_tui.replay.opening import play

    return await play(ctx, log, at)


def apply(ctx: Context, config: object) -> None:
    async def replay(text: str, agent: Agent) -> None:
        from tether_tui.replay.opening import find, play_stored

        if not text and agent.session.latest_seq(TURN_START) >= 0:
            await show_replay(ctx, agent.session)
        else:
            await play_stored(ctx, await find(ctx, text))

    ctx.use(COMMANDS).register(Command("replay", "Play back this session, or another", replay, key="f5"))
