import asyncio
import sys

import pytest

from tests.core.kernel.loops import settle
from tether.kernel import FAULT, Aborted, Bail, Context, Emit, Parallel, Scope, Serial, Waterfall

PING = Emit("ping")
AROUND = Waterfall("around")


async def last():
    return "last"


async def test_a_contained_event_blames_the_listener_and_goes_on(root, faults):
    event, heard = Emit("safe", contained=True), []
    await root.plugin(lambda ctx: ctx.on(event, lambda _: 1 / 0), name="bad")
    root.on(event, sys.exit)
    root.on(event, heard.append)
    root.emit(event, 1)
    assert (heard, [fault.fiber.name for fault in faults]) == ([1], ["bad", "root"])


async def test_an_error_in_a_plain_emit_reaches_the_sender(root):
    root.on(PING, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        root.emit(PING, None)


@pytest.mark.parametrize("mode", [Emit, Bail, Serial])
async def test_a_listener_cannot_exit_the_process(root, mode):
    async def send():
        await getattr(root, mode.__name__.lower())(mode("e"), 1)

    root.on(mode("e"), sys.exit)
    with pytest.raises(Aborted):
        await send()


async def test_the_decorator_returns_the_function(root):
    @root.on(Bail("ask"))
    def answer(payload):
        return 0

    assert answer(None) == root.bail(Bail("ask"), None) == 0


async def test_a_wrong_mode_or_a_record_type_is_refused(root):
    class RecordType:
        name = "tool/call"

    root.on(PING, print)
    with pytest.raises(TypeError, match=r"is sent with ctx\.waterfall, not ctx\.emit"):
        root.emit(AROUND, None)
    with pytest.raises(TypeError, match="root listens to it as Emit"):
        root.on(Serial("ping"), print)
    with pytest.raises(TypeError, match=r"'tool/call' is a record type.*session/event"):
        root.on(RecordType())
    with pytest.raises(TypeError, match="cannot be async"):
        root.on(Bail("ask"), last)


async def test_an_aimed_event_reaches_its_scope_and_those_above(root):
    parent = Scope("parent")
    child, heard = Scope("child", parent), []
    for scope in (parent, child, Scope("parent")):
        root.scoped(scope).on(PING, lambda _, scope=scope: heard.append(scope))
    root.scoped(Scope("spy")).on(PING, lambda _: heard.append("spy"), everywhere=True)
    root.emit(PING, None, scope=child)
    root.emit(PING, None, scope=None)
    assert heard == [parent, child, "spy", "spy"]


async def test_a_waterfall_tells_who_gave_each_answer(root):
    async def decide(payload, proceed):
        return "no"

    await root.plugin(lambda ctx: ctx.on(AROUND, lambda payload, proceed: proceed()), name="passes")
    await root.plugin(lambda ctx: ctx.on(AROUND, decide), name="decides")
    await root.plugin(lambda ctx: ctx.on(AROUND, decide), name="unreached")
    answers = {}
    assert await root.waterfall(AROUND, None, last, answered=answers.__setitem__) == "no"
    assert [(fiber.name, answer) for fiber, answer in answers.items()] == [
        ("decides", "no"),
        ("passes", "no"),
    ]


async def test_once_means_once_even_for_overlapping_dispatches(root):
    gate = asyncio.Event()

    @root.on(AROUND)
    async def slow(payload, proceed):
        await gate.wait()
        return await proceed()

    root.on(AROUND, lambda payload, proceed: "once", once=True)
    both = asyncio.gather(root.waterfall(AROUND, 1, last), root.waterfall(AROUND, 2, last))
    await settle()
    gate.set()
    assert await both == ["once", "last"]


async def test_parallel_finishes_every_listener_before_it_fails(root):
    event, heard = Parallel("all"), []
    root.on(event, lambda _: 1 / 0)
    root.on(event, heard.append)
    with pytest.raises(ExceptionGroup, match="all: division by zero"):
        await root.parallel(event, 1)
    assert heard == [1]


async def test_a_disposed_context_can_still_send(root):
    ctx, heard = root.scoped(Scope("gone")), []
    root.on(PING, heard.append)
    await ctx.fiber.dispose()
    ctx.emit(PING, 1)
    assert heard == [1]


def test_a_fault_that_nobody_takes_is_logged(caplog):
    root = Context()
    root.report(ValueError("first\nline"))
    root.on(FAULT, lambda _: 1 / 0)
    root.report(ValueError("second"))
    assert caplog.messages[:2] == ["plugin root: ValueError: first line", "plugin root: ValueError: second"]
    assert "ZeroDivisionError" in caplog.messages[2]
