"""What a turn with one command costs, with and without the sandbox, and how a flood of output treats the loop.

Usage: python tests/bench/shell.py [WORKSPACE]
"""

import asyncio
import resource
import statistics
import sys
import time
from pathlib import Path

from tether.testing import running
from tether_plugins import approval, guardian, permissions, sandbox, shell


async def timed(app, command):
    start = time.perf_counter()
    call = await app.call("bash", description="bench", command=command)
    assert call.meta["exitCode"] == 0, call.end.message.text
    return (time.perf_counter() - start) * 1000


async def flood(app):
    task, stall = asyncio.create_task(timed(app, "seq 5000000")), 0
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        stall = max(stall, time.perf_counter() - start)
    return f"5 million lines {task.result():.0f} ms, longest stall {stall * 1000:.0f} ms"


async def main():
    cwd = Path(sys.argv[1]) if sys.argv[1:] else None
    for preset in ("danger-full-access", "workspace-write"):
        async with running(
            (permissions, {"default": preset}), approval, guardian, sandbox, shell, cwd=cwd
        ) as app:
            first, *rest = [await timed(app, "true") for _ in range(41)]
            print(
                f"{preset}: first {first:.0f} ms, median {statistics.median(rest):.1f} ms; {await flood(app)}"
            )
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


asyncio.run(main())
