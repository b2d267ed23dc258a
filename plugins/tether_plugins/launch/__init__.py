"""From a `Host` to a running tree of plugins. Importing this loads no plugin, pydantic or yaml."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from tether.host import HOST, Host
from tether.kernel import TREE, Context
from tether_plugins.launch.trust import Trust, project_trust

__all__ = ["Trust", "launch", "project_trust"]


@asynccontextmanager
async def launch(
    host: Host, *, extra: Sequence[Path] = (), unused: Sequence[Path] = ()
) -> AsyncIterator[Context]:
    """Yield the root once every row has settled. `extra` are built-in layers over `default.yml`.

    A bad patch file raises `UsageError`. A bad plugin does not: `TREE.problems()` names it.
    """
    from tether.kernel.entries.running import RunningTree
    from tether_plugins.launch.layers import plan

    composition, sources = plan(host, extra, unused)
    names = {
        "env": host.env,
        "platform": sys.platform,
        "cwd": str(host.cwd),
        "home": str(host.home.config),
        "data": str(host.home.data),
    }
    root = Context()
    tree = RunningTree(root, composition, names, sources)
    root.provide(HOST, host)
    root.provide(TREE, tree)
    try:
        await tree.start()
        yield root
    finally:
        await tree.stop()
