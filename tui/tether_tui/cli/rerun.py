"""`tether replay --check`: the user's tree only finds the session. A second, on scratch storage, replays it."""

from __future__ import annotations

import asyncio
from collections.abc import Collection

from tether.data import dumps
from tether.host import Host, UsageError
from tether.kernel import FAULT, Context
from tether.safe import clean
from tether.session import LIBRARY, Inspection
from tether_plugins.rerun import Report, rerun, scratch_tree
from tether_tui import LAYER, SCREEN_SERVICES
from tether_tui.cli import status
from tether_tui.cli.tree import with_tree


def check_replay(host: Host, session: str | None, as_json: bool, ignore: Collection[str] = ()) -> int:
    found: list[Inspection] = []

    async def find(ctx: Context) -> int:
        if (library := ctx.get(LIBRARY)) is None:
            raise UsageError("The `sessions` row is not running. `tether config` shows the tree.")
        found.append(await library.inspect(library.find(session)))
        return status.DONE

    if failed := with_tree(host, find):
        return failed
    report = asyncio.run(_replay(host, found[0], ignore))
    print(dumps(report.json()).decode() if as_json else clean(report.text()))
    if report.difference:
        return status.FAILED
    return status.REFUSED if found[0].refusal else status.DONE


async def _replay(host: Host, found: Inspection, ignore: Collection[str]) -> Report:
    async with scratch_tree(host, unused=[LAYER], elsewhere=SCREEN_SERVICES) as ctx:
        ctx.on(FAULT, lambda fault: status.say(fault.describe()))
        return await rerun(ctx, found, ignore=ignore, data=host.home.data)
