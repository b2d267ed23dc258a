import asyncio

import pytest

from tether.kernel import (
    DISPATCHED,
    Bail,
    Emit,
    Parallel,
    Registry,
    Serial,
    Service,
    Waterfall,
    provides,
    registrations,
)

PING = Emit("ping")


async def test_a_fiber_tells_what_it_has_registered_now(root):
    commands = Registry("command", prefix="/")

    async def poll():
        await asyncio.Event().wait()

    def apply(ctx):
        ctx.provide(Service("db"), 1)
        ctx.effect(lambda: commands.add(ctx, "x", 1))
        ctx.on(PING, print)
        ctx.on(Emit("gone"), print)()
        ctx.spawn(poll())

    root.on(PING, print)
    await (fiber := root.plugin(apply))
    root.on(PING, print)
    assert (registrations(fiber), provides(fiber)) == (
        ["command /x", "on ping (2nd of 3)", "task poll"],
        ["db"],
    )
    await fiber.dispose()
    assert registrations(fiber) == provides(fiber) == []


async def test_a_waterfall_is_traced_with_each_listeners_own_time(root, monkeypatch):
    event, seen, now = Waterfall("around"), [], [0]
    monkeypatch.setattr("tether.kernel.stopwatch.perf_counter", lambda: now[0])

    async def outer(_, proceed):
        now[0] += 1
        return await proceed()

    async def inner(*_):
        await asyncio.sleep(0)
        now[0] += 5
        return "deny"

    for listener in (outer, inner, outer):
        root.on(event, listener)
    root.on(DISPATCHED, seen.append)
    assert await root.waterfall(event, None, None) == "deny"
    [done] = seen
    assert (done.mode, done.name, done.skipped, done.result) == ("waterfall", "around", 1, "deny")
    assert [ran.ms for ran in done.ran] == [1000, 5000]


@pytest.mark.parametrize("mode", [Emit, Bail, Serial, Parallel])
async def test_a_failed_dispatch_is_traced_and_tracing_does_not_feed_itself(root, mode):
    event, seen = mode("e"), []
    root.on(event, lambda _: 1 / 0)
    root.on(DISPATCHED, lambda done: (seen.append(done), root.emit(PING, None)))
    await root.plugin(lambda ctx: None)
    with pytest.raises((ZeroDivisionError, ExceptionGroup)) as caught:
        await getattr(root, event.mode)(event, None)
    assert [(done.mode, len(done.ran), done.error) for done in seen] == [(event.mode, 1, caught.value)]
