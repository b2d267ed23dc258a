"""Lazy and eager tasks on every Python, and a way to wait until nothing more can happen."""

import asyncio
import contextvars
import types


async def settle():
    loop = asyncio.get_running_loop()
    await asyncio.sleep(0)
    while loop._ready:
        await asyncio.sleep(0)


def step_at_creation(loop, coro, *, context=None, **options):
    """What `asyncio.eager_task_factory` does from 3.12 on: the first step runs now, as the new task."""
    if not loop.is_running():
        return asyncio.Task(coro, loop=loop, context=context, **options)
    context = context or contextvars.copy_context()

    @types.coroutine
    def resume():
        if finished is not None:
            if isinstance(finished, StopIteration):
                return finished.value
            raise finished
        waiting = first
        while True:
            try:
                try:
                    yield waiting
                except BaseException as error:
                    waiting = coro.throw(error)
                else:
                    waiting = coro.send(None)
            except StopIteration as stop:
                return stop.value

    async def rest():
        return await resume()

    task = asyncio.Task(rest(), loop=loop, context=context, **options)
    first = finished = None
    if creator := asyncio.current_task(loop):
        asyncio.tasks._leave_task(loop, creator)
    asyncio.tasks._enter_task(loop, task)
    try:
        first = context.run(coro.send, None)
    except (Exception, asyncio.CancelledError) as error:
        finished = error
    finally:
        asyncio.tasks._leave_task(loop, task)
        if creator:
            asyncio.tasks._enter_task(loop, creator)
    return task


FACTORIES = {"lazy": None, "eager": getattr(asyncio, "eager_task_factory", step_at_creation)}
