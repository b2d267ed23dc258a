"""What surviving a kill costs. Run with `python -m tests.bench.recovery`."""

import asyncio
import statistics
import time
from itertools import pairwise

from tether.session import SESSIONS
from tether.testing import running, use
from tether_plugins import approval, checkpoint, fs, jsonl, permissions, recovery
from tether_plugins.rewind import plan_rewind, prompts, restore

STEPS = 300


async def median_step(app, replies):
    """From one request to the next, in milliseconds."""
    times, script = [], iter([*replies, "Done."])

    def answer(request):
        times.append(time.perf_counter())
        return next(script)

    app.model.play(answer)
    await app.send()
    return statistics.median(b - a for a, b in pairwise(times)) * 1000


async def main():
    async with running(jsonl, checkpoint, recovery, permissions, approval, fs) as app:
        (app.session.cwd / "a").write_text("v0\n" + "a line of text here\n" * 500)
        await app.call("read", file_path="a")
        edits = [use("edit", file_path="a", old_string=f"v{n}", new_string=f"v{n + 1}") for n in range(STEPS)]
        print(f"a step that edits a 10 KB file: {await median_step(app, edits):.1f} ms")
        began = time.perf_counter()
        await app.ctx.use(SESSIONS).fork(app.session)
        print(f"a fork with {STEPS} copies: {(time.perf_counter() - began) * 1000:.0f} ms")
        began = time.perf_counter()
        restore(plan_rewind(app.session, app.session.folder, prompts(app.session)[0]))
        print(f"rewinding {STEPS} edits: {(time.perf_counter() - began) * 1000:.0f} ms")


if __name__ == "__main__":
    asyncio.run(main())
