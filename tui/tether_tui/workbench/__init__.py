"""The `workbench` row: `/plugins` and `/config`. Nothing is imported or traced until one of them is used."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from tether.agent import Agent
from tether.commands import COMMANDS, Command
from tether.host import HOST
from tether.kernel import TREE, Context
from tether_tui.service import SCREEN

if TYPE_CHECKING:
    from tether_tui.workbench.bench import Bench

# It only looks up `reloads` and `leaks`, so it stays open while they restart.
inject = (COMMANDS, HOST, SCREEN, TREE)


def apply(ctx: Context, config: object) -> None:
    @cache
    def bench() -> Bench:
        from tether_tui.workbench.bench import Bench

        return Bench(ctx)

    async def plugins(text: str, agent: Agent) -> None:
        await bench().plugins(text)

    async def configure(text: str, agent: Agent) -> str | None:
        return await bench().configure(text)

    commands = ctx.use(COMMANDS)
    commands.register(Command("plugins", "Open the workbench; `new NAME` starts a plugin", plugins, key="f3"))
    commands.register(Command("config", "Edit a row's config, or your whole patch file", configure))
