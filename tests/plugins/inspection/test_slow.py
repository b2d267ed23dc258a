import asyncio

import pytest

from tether.kernel import TREE
from tether.session import NOTICE, SESSION_EVENT

pytestmark = pytest.mark.usefixtures("either_tasks")


def notices(app):
    found = filter(None, map(NOTICE.match, app.session.records))
    return [notice.text for notice in found if "Plugin mine is slow" in notice.text]


@pytest.fixture
def clock(monkeypatch):
    """The stopwatch's time, which only `time.pass_` moves."""
    now = [0.0]
    monkeypatch.setattr("tether.kernel.stopwatch.perf_counter", lambda: now[0])
    monkeypatch.setattr("time.pass_", lambda seconds: now.append(now.pop() + seconds), raising=False)


async def test_only_a_listeners_own_time_counts_and_it_is_named_once_a_turn(bench, clock):
    text = """
    inject = (TOOLS,)
    class Nothing(BaseModel): pass
    async def wait(seconds):
        asyncio.get_running_loop().call_soon(time.pass_, seconds)
        await asyncio.sleep(0)
    def apply(ctx):
        @ctx.on(PRE_STEP)
        async def inner(event, proceed):
            await wait(3)
            return await proceed()
        async def outer(event, proceed):
            return await proceed()
        ctx.on(PRE_STEP, outer, prepend=True)
        ctx.on(EXECUTE, outer)
        ctx.on(PRE_EXECUTE, lambda call, proceed: Ask("Work"))
        @ctx.on(APPROVAL_REQUEST, prepend=True)
        async def user(question, proceed):
            await wait(60)
            return Answer("allowed-once")
        @ctx.use(TOOLS).tool
        async def work(args: Nothing, call: ToolCall) -> str:
            "Work."
            await wait(60)
            return "worked"
    """
    async with bench.run(text) as app:
        assert (await app.call("work")).end.message.text == "worked"
        said = f"Plugin mine is slow: its agent/pre-step listener inner ({bench.file}:8) held up this step for 3.0 s."
        assert notices(app) == [said]
        await app.call("work")
        assert notices(app) == [said, said]


@pytest.mark.parametrize(
    "listener",
    [
        "def f(e):\n    if STEP_START.match(e.record): time.pass_(0.3)\nEVENT = SESSION_EVENT",
        "async def f(e):\n    await asyncio.sleep(0); time.pass_(0.3)\nEVENT = TURN_STOPPING",
    ],
)
async def test_blocking_the_loop_is_named_much_sooner(bench, clock, listener):
    async with bench.run(f"{listener}\ndef apply(ctx): ctx.on(EVENT, f)") as app:
        await app.send("Hi.", "Hello.")
        [said] = notices(app)
        assert f"({bench.file}:2) blocked everything for 0.3 s" in said


async def test_a_listener_that_hangs_is_named_while_it_hangs(bench):
    text = "def apply(ctx): ctx.on(PRE_STEP, lambda event, proceed: asyncio.Event().wait())"
    async with bench.run(text, "- {id: slow, config: {seconds: 0.05, blocking_seconds: 60}}") as app:
        named = asyncio.Event()
        app.ctx.on(SESSION_EVENT, lambda _: named.set() if notices(app) else None)
        app.agent.followup("Hi.")
        await named.wait()
        assert notices(app)[0].endswith("and is still running.")
        app.agent.cancel()
        await app.agent.idle()
        assert app.agent.last_end.kind == "aborted"


async def test_nothing_is_timed_once_the_row_is_off(bench, clock):
    async with bench.run("def apply(ctx): ctx.on(TURN_STOPPING, lambda event: time.pass_(5))") as app:
        await app.ctx.use(TREE).fibers["slow"].dispose()
        await app.send("Hi.", "Hello.")
        assert notices(app) == []
