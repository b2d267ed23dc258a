import pytest

from tether.kernel import TREE, InactiveEffect
from tether.kernel.errors import describe

AT_LOAD = {
    "ctx.on(TOOL_CALL, print)": "'tool/call' is a record type, not an event",
    "ctx.on('tool/call', print)": "SESSION_EVENT in tether.session",
    "ctx.on(Emit('turn/end'), print)": "'turn/end' is a record type",
    "ctx.on('tools/pre-execute', print)": "`from tether.tools import PRE_EXECUTE`",
    "ctx.on('tools/pre_execute', print)": "did you mean 'tools/pre-execute'?",
    "ctx.on(Emit('agent/turn-stopping'), print)": "wrong mode: tether declares it as Serial",
    "ctx.on(Emit[int]('agent/turn-stopping'), print)": "`from tether.agent import TURN_STOPPING`",
    "ctx.emit(PRE_EXECUTE, None)": "is sent with ctx.waterfall, not ctx.emit",
    "ctx.on(PRE_EXECUTE, lambda call: None)": "takes (event, proceed)",
    "ctx.on(TOOLS_RESULT, lambda call, proceed: None)": "takes (event)",
    "RecordType('tool/call', BaseModel, ignorable=True)": "cannot be declared again",
    "RecordType('plan/mode', BaseModel, ignorable=True)": "cannot be declared again",
    "ctx.use(TOOLS)": "add it to the plugin's `inject`",
    "ctx.use(Service('hosts'))": "did you mean 'host'?",
}


@pytest.mark.parametrize(("line", "advice"), AT_LOAD.items())
async def test_a_slip_is_told_with_its_line_and_what_to_do(bench, line, advice):
    async with bench.run(f"def apply(ctx):\n    {line}") as app:
        [problem] = app.ctx.use(TREE).problems()
    assert f"{bench.file}:3: " in problem
    assert advice in problem


async def test_a_misspelt_inject_suggests_the_near_name(bench):
    async with bench.run("inject = ['tool']\ndef apply(ctx): pass") as app:
        [problem] = app.ctx.use(TREE).problems()
    assert "tool (did you mean 'tools'?)" in problem


@pytest.mark.parametrize(
    ("body", "advice"),
    [("await proceed()", "returned nothing"), ("return proceed()", "returned a coroutine")],
)
async def test_a_waterfall_listener_without_a_result_is_named(bench, body, advice):
    text = f"async def check(event, proceed): {body}\ndef apply(ctx): ctx.on(PRE_STEP, check)"
    async with bench.run(text) as app:
        assert (await app.send("Hi.", "Hello.")).kind == "error"
        assert describe(app.faults[0].error).startswith(
            f"{bench.file}:2: the agent/pre-step listener check {advice}"
        )


async def test_an_undeclared_record_type_is_refused(bench):
    text = "def apply(ctx): ctx.on(TURN_STOPPING, lambda event: event.agent.session.append('my/note', {}))"
    async with bench.run(text) as app:
        await app.send("Hi.", "Hello.")
        assert f"{bench.file}:2: InvalidRecord: 'my/note' is not a declared" in app.faults[0].describe()


async def test_a_plugin_that_has_unloaded_cannot_register(bench):
    async with bench.run(
        "kept = []\ndef apply(ctx): kept.append(lambda: ctx.on(TOOLS_RESULT, print))"
    ) as app:
        tree = app.ctx.use(TREE)
        await tree.fibers["mine"].dispose()
        with pytest.raises(InactiveEffect, match=r"ctx\.spawn") as caught:
            tree.modules[bench.file].kept[0]()
    assert describe(caught.value).startswith(f"{bench.file}:3: mine has been disposed")
