"""What a dispatch costs, and what the `leaks` and `slow` rows add to a step: python -m tests.bench.dispatch"""

import asyncio
import time
import timeit

from tether.agent import PRE_STEP
from tether.kernel import DISPATCHED, Context, Emit
from tether.kernel.starts import Starts
from tether.session import SESSION_EVENT
from tether.testing import running
from tether_plugins import slow


def emit_ns(ctx, event):
    return min(timeit.repeat(lambda: ctx.emit(event, 1, None), number=10_000, repeat=30)) * 1e5


async def least_us(work, times=200):
    best = float("inf")
    for _ in range(30):
        began = time.process_time()
        for _ in range(times):
            await work()
        best = min(best, time.process_time() - began)
    return best / times * 1e6


async def main():
    ctx, event = Context(), Emit("bench")
    for _ in range(3):
        ctx.on(event, lambda _: None)
    print(f"emit to 3 listeners: {emit_ns(ctx, event):.0f} ns")
    ctx.on(DISPATCHED, lambda _: None)
    print(f"the same, traced: {emit_ns(ctx, event):.0f} ns")

    async def task():
        await Context().spawn(asyncio.sleep(0))

    bare = await least_us(task)
    with Starts(ctx).watching():
        print(f"leaks, for each task: {await least_us(task) - bare:.1f} us")

    def mine(ctx):
        ctx.on(PRE_STEP, lambda event, proceed: proceed())
        ctx.on(SESSION_EVENT, lambda event: None)

    for plugins in ((mine,), (mine, slow)) * 2:
        async with running(*plugins, script=lambda request: "Hi.") as app:
            cost = await least_us(app.send, times=1)
            print(f"a one-step turn {'with' if slow in plugins else 'without'} slow: {cost:.0f} us")


if __name__ == "__main__":
    asyncio.run(main())
