"""The app's own tree, with no terminal. Its sessions, drafts and side files go to a scratch folder."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from tether.host import Home, Host
from tether.kernel import TREE, Context
from tether_plugins.launch import launch
from tether_tui import LAYER, testing


@asynccontextmanager
async def offstage(host: Host, scratch: Path, *disabled: str) -> AsyncIterator[Context]:
    patches = host.patches
    if disabled:
        patch = scratch / "patch.yml"
        patch.write_text(json.dumps([{"id": id, "disabled": True} for id in disabled]))
        patches += (patch,)
    host = replace(host, home=Home(host.home.config, scratch / "data"), patches=patches)
    async with launch(host, extra=[LAYER]) as ctx:
        testing.apply(ctx, None)
        await ctx.use(TREE).settle()
        yield ctx
