"""A real session as a regression test."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from tether.data import dumps
from tether.host import Home, Host
from tether.kernel import FAULT, Fault
from tether.session import LIBRARY
from tether.testing.app import Mounted


def assert_replays(
    log: Path | str, *plugins: object, ignore: Collection[str] = (), without: Collection[str] = ()
) -> None:
    """Fail, saying where, unless an exported session goes as it did, on the built-in tree and these plugins.

    `ignore` takes "prompt" and "tools". `without` names built-in rows to leave out.
    """
    __tracebackhide__ = True
    with TemporaryDirectory() as scratch, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        home = Path(scratch).resolve()
        (home / "patch.yml").write_bytes(dumps([{"id": row, "disabled": True} for row in without]))
        host = Host(Home(home, home), home, safe=True)
        failure = runner.run(_failure(host, Path(log).resolve(), plugins, ignore))
    if failure:
        raise AssertionError(failure)


async def _failure(host: Host, log: Path, plugins: tuple[object, ...], ignore: Collection[str]) -> str:
    replays = importlib.import_module("tether_plugins.rerun")  # by name, as the core cannot import it
    faults: list[Fault] = []
    async with replays.scratch_tree(host) as ctx:
        ctx.on(FAULT, faults.append)
        mounted = Mounted(ctx, plugins)
        try:
            await mounted.load()
            library = ctx.use(LIBRARY)
            found = await library.inspect(library.find(str(log)))
            if found.refusal:
                return f"{log} cannot be replayed whole: {found.refusal}"
            report = await replays.rerun(ctx, found, ignore=ignore)
        finally:
            await mounted.unload()
    return "\n".join([report.text()] * bool(report.difference) + [fault.describe() for fault in faults])
