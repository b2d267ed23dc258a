"""Run a command inside the plugin tree, with no screen. A refusal becomes a sentence and an exit status."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from tether.host import Host
from tether.kernel import FAULT, TREE, Context
from tether.session import NotSaved, SessionRefused
from tether_plugins.launch import launch
from tether_plugins.leaks import LEAKED
from tether_plugins.reload import RELOADED
from tether_tui import LAYER, SCREEN_SERVICES
from tether_tui.cli import status


def with_tree(host: Host, work: Callable[[Context], Awaitable[int]]) -> int:
    async def launched() -> int:
        async with launch(host, unused=[LAYER], elsewhere=SCREEN_SERVICES) as ctx:
            for problem in ctx.use(TREE).problems():
                status.say(problem)
            ctx.on(FAULT, lambda fault: status.say(fault.describe()))
            ctx.on(LEAKED, lambda leak: status.say(leak.describe()))
            ctx.on(RELOADED, lambda reload: status.say(reload.describe()))
            return await work(ctx)

    try:
        return asyncio.run(launched())
    except SessionRefused as error:
        status.say(str(error))
        return status.REFUSED
    except NotSaved as error:
        status.say(str(error))
        return status.FAILED
