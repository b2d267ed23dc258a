"""`tether log`: work on stored sessions. It needs no key, and only `repair --apply`, `fork` and `rm` change any."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Awaitable, Callable

from tether.host import Host, UsageError
from tether.kernel import Context
from tether.session import LIBRARY
from tether_tui.cli.log import browse, health, manage, show
from tether_tui.cli.tree import with_tree

_ACTIONS: dict[str, Callable[[Context, Namespace], Awaitable[int]]] = {
    "ls": browse.ls,
    "search": browse.find,
    "show": show.show,
    "check": health.check,
    "repair": health.repair,
    "fork": manage.fork,
    "export": manage.export_to,
    "rm": manage.remove,
}


def run_log(host: Host, args: Namespace) -> int:
    async def work(ctx: Context) -> int:
        if ctx.get(LIBRARY) is None:
            raise UsageError("The `sessions` row is not running. `tether config` shows the tree.")
        return await _ACTIONS[args.action](ctx, args)

    return with_tree(host, work)
