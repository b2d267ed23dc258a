"""Time seeks in the replay of a long session: from the key until every row is painted.

python -m tests.bench.replay [RECORDS]
"""

import asyncio
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from textual import events

from tests.bench.sessions import make
from tests.tui.kit import opened


async def timed(user, seq, key):
    """With a `seq`, the key is ←, pressed as if the cursor stood just after it."""
    player, painted = user.app.view.views.top.player, asyncio.Event()
    await asyncio.sleep(0.05)
    if seq is not None:
        player.wanted = seq + 1
    started = time.perf_counter()
    user.app.post_message(events.Key(key, key if len(key) == 1 else None))
    user.app.call_later(user.app.view.call_after_refresh, painted.set)
    await painted.wait()
    assert f"{player.wanted}/" in user.screen  # this paints every row
    return (time.perf_counter() - started) * 1000


async def main(folder, records):
    (folder / "work").mkdir()
    count = await make(folder / "home", folder / "work", records=records)
    async with opened(folder, size=(160, 45)) as user:
        started = time.perf_counter()
        await user.press("f5")
        while "Human saw" not in user.screen:
            await asyncio.sleep(0.05)
        print(f"{count:,} records: open after {time.perf_counter() - started:.1f} s")
        reel, busy = user.app.view.views.top.player.reel, []
        while reel.reach < reel.last:
            busy.append(await timed(user, random.randrange(reel.reach), "left"))
            await asyncio.sleep(0.5)
        print(f"indexed after {time.perf_counter() - started:.1f} s")
        times = {
            "seek while indexing": busy or [0],
            "random seek": [await timed(user, random.randrange(count - 1), "left") for _ in range(100)],
            "one record back": [await timed(user, None, "left") for _ in range(30)],
            "Home, End": [await timed(user, None, key) for key in ("home", "end") * 10],
            "d at the end": [await timed(user, None, "d") for _ in range(6)][::2],
        }
        for name, each in times.items():
            print(f"{name}: median {statistics.median(each):.0f} ms, worst {max(each):.0f} ms")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), int(sys.argv[1]) if sys.argv[1:] else 100_000))
