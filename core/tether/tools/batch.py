"""The calls of one reply. Parallel ones overlap in a rolling pool; any other is a barrier."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from tether.kernel import Context, settled
from tether.llm import ToolUse
from tether.session import Session
from tether.tools.call import ToolResult
from tether.tools.pipeline import Run

POOL = 10


async def run_calls(ctx: Context, session: Session, uses: Sequence[ToolUse]) -> list[ToolResult]:
    """Every call gets exactly one result, in model order, even if this is cancelled."""
    waiting = deque(uses)
    open_runs: deque[Run] = deque()
    results: list[ToolResult] = []

    async def commit_until(enough: Callable[[], bool]) -> None:
        while not enough():
            if open_runs[0].executing:
                tasks = [run.task for run in open_runs if run.task and run.executing]
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            while open_runs and not open_runs[0].executing:
                results.append(await open_runs[0].commit())
                open_runs.popleft()

    holds = ExitStack()
    try:
        while waiting:
            await commit_until(lambda: sum(run.executing for run in open_runs) < POOL)
            await settled(ctx)
            run = Run(ctx, session, waiting[0])
            holds.callback(run.hold.release)
            parallel = run.is_parallel()
            if not parallel:
                await commit_until(lambda: not open_runs)
            waiting.popleft()
            open_runs.append(run)
            if await run.admit():
                run.start()
            if not parallel:
                await commit_until(lambda: not open_runs)
        await commit_until(lambda: not open_runs)
    except asyncio.CancelledError:
        await _stop(open_runs)
        for run in (*open_runs, *(Run(ctx, session, use) for use in waiting)):
            run.abort()
        raise
    except Exception:
        await _stop(open_runs)
        raise
    finally:
        holds.close()
    return results


async def _stop(runs: Sequence[Run]) -> None:
    """Bodies are awaited, so that nothing is still acting when its result says that it stopped."""
    if tasks := [run.task for run in runs if run.task]:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
