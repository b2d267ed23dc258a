"""The `reload` row: save a patch or a plugin, and the running tree follows.

Mounting it reads and watches nothing. That begins a moment later, and catches up by content.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from tether.commands import COMMANDS, Command
from tether.kernel import Context
from tether_plugins.launch.setup import SETUP, Setup
from tether_plugins.reload.api import (
    RELOADED,
    RELOADS,
    TRUST_REQUEST,
    Problem,
    Reload,
    Reloads,
    TrustRequest,
    Version,
)
from tether_plugins.reload.journal import Journal

if TYPE_CHECKING:
    from tether_plugins.reload.refresh import Refresher

__all__ = ["RELOADED", "RELOADS", "TRUST_REQUEST", "Problem", "Reload", "Reloads", "TrustRequest", "Version"]

inject = (SETUP,)

HEAD_START = 0.5
"""Seconds before watching begins. A short run is over by then."""


class _Reloads:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._journal: Journal = setup.kept.setdefault("journal", Journal(setup))

    @cached_property
    def refresher(self) -> Refresher:
        from tether_plugins.reload.refresh import Refresher

        return Refresher(self._setup, self._journal)

    @property
    def history(self) -> Sequence[Reload]:
        return tuple(self._journal.history)

    def version(self, row_id: str) -> Version:
        return self._journal.version(row_id)

    def problems(self) -> list[Problem]:
        return self._journal.problems()

    async def sync(self) -> list[Reload]:
        return await self.refresher.sync()

    async def reload(self, row_id: str | None = None) -> Reload:
        return await self.refresher.by_hand(row_id)

    async def set_disabled(self, row_id: str, disabled: bool) -> Reload:
        return await self.refresher.edit(row_id, "disabled", "true" if disabled else "false")

    async def set_config(self, row_id: str, yaml_text: str) -> Reload:
        return await self.refresher.edit(row_id, "config", yaml_text)

    def config_text(self, row_id: str) -> str:
        from tether_plugins.reload.editing import as_yaml

        return as_yaml(self.refresher.row(row_id).config)


def apply(ctx: Context, config: object) -> None:
    reloads = _Reloads(ctx.use(SETUP))
    ctx.provide(RELOADS, reloads)

    async def follow_saves() -> None:
        await asyncio.sleep(HEAD_START)
        from tether_plugins.reload.watch import follow

        await follow(reloads.refresher)

    async def reload(row_id: str, agent: object) -> str | None:
        done = await reloads.reload(row_id or None)
        return None if done in reloads.history else done.describe()  # RELOADED has told the rest.

    command = Command("reload", "Apply changed plugins and patches, or reload the row that you name", reload)
    ctx.inject(COMMANDS, lambda child: child.use(COMMANDS).register(command))
    ctx.spawn(follow_saves())
