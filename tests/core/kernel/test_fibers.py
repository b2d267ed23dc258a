import asyncio
import subprocess
import sys
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from tests.core.kernel.loops import settle
from tether.kernel import (
    PLUGIN,
    SERVICE,
    Aborted,
    DuplicateService,
    InactiveEffect,
    InvalidConfig,
    NoAccess,
    NoService,
    PerCaller,
    Scope,
    Service,
    State,
)

DB = Service("db")


class Config(BaseModel, extra="forbid"):
    port: int


async def test_the_eager_half_of_these_tests_is_eager(tasks):
    ran = []

    async def work():
        ran.append(asyncio.current_task())
        await asyncio.sleep(0)

    task = asyncio.create_task(work())
    assert ran == ([task] if tasks == "eager" else [])
    await task


def test_importing_the_kernel_or_the_launcher_loads_no_heavy_library():
    code = "import sys, tether_plugins.launch; print({'pydantic', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_a_consumer_follows_its_provider(root):
    seen = []
    consumer = root.inject([DB], lambda ctx: seen.append(ctx.use(DB)))
    assert (consumer.state, consumer.missing) == (State.PENDING, ["db"])
    withdraw = root.provide(DB, 1)
    await consumer
    await withdraw()
    assert consumer.state is State.PENDING
    root.provide(DB, 2)
    await consumer
    assert seen == [1, 2]


async def test_a_class_is_built_then_initialised_and_may_return_a_disposer(root):
    log = []

    class Plugin:
        def __init__(self, ctx, config):
            log.append(config)

        async def init(self):
            return lambda: log.append("undone")

    fiber = root.plugin(Plugin)
    await fiber
    await fiber.dispose()
    assert (fiber.name, log) == ("Plugin", [{}, "undone"])


async def test_invalid_config_names_the_field_and_hides_the_value(root):
    fiber = root.plugin(SimpleNamespace(apply=lambda ctx, config: None, Config=Config), {"port": "hunter2"})
    with pytest.raises(InvalidConfig, match=r"^invalid config: port: Input should be") as raised:
        await fiber
    assert "hunter2" not in str(raised.value)


async def test_an_update_during_the_body_is_not_lost(root):
    seen, gate = [], asyncio.Event()

    async def apply(ctx, config):
        seen.append(config)
        await gate.wait()

    fiber = root.plugin(apply, 1)
    await settle()
    fiber.update(2)
    gate.set()
    await fiber
    assert seen == [1, 2]


@pytest.mark.parametrize("error", [SystemExit(3), asyncio.CancelledError()], ids=["exit", "cancelled"])
async def test_a_body_that_exits_or_is_cancelled_only_fails(root, faults, error):
    def apply(ctx, config):
        raise error

    fiber = root.plugin(apply)
    with pytest.raises(Aborted):
        await fiber
    assert (fiber.state, len(faults)) == (State.FAILED, 1)


async def test_a_fault_names_the_plugin_and_its_own_line(root, faults):
    def apply(ctx, config):
        subprocess.Popen(["true"], bufsize="wrong\n")

    await root.plugin(apply, name="notes").settle()
    line = apply.__code__.co_firstlineno + 1
    assert faults[0].describe() == f"plugin notes: {__file__}:{line}: TypeError: bufsize must be an integer"


async def test_cancelling_a_waiter_leaves_the_load_running(root):
    gate = asyncio.Event()
    fiber = root.plugin(lambda ctx: gate.wait())
    waiter = asyncio.ensure_future(fiber)
    await settle()
    waiter.cancel()
    await settle()
    gate.set()
    await fiber
    assert waiter.cancelled()
    assert fiber.state is State.ACTIVE


async def test_the_usual_slips_say_what_to_do(root):
    root.provide(DB, 1)
    with pytest.raises(NoAccess, match="add it to the plugin's `inject`"):
        await root.plugin(lambda ctx: ctx.use(Service("tools")))
    with pytest.raises(NoService, match="no plugin provides the service 'tools'"):
        root.use(Service("tools"))
    with pytest.raises(DuplicateService, match="already provided by root"):
        await root.plugin(lambda ctx: ctx.provide(DB, 2))
    with pytest.raises(TypeError, match="needs a function apply"):
        root.plugin(sys)
    with pytest.raises(TypeError, match="cannot be async"):
        root.effect(settle)


async def test_a_view_sees_its_caller_and_the_settings_that_it_inherits(root):
    root.provide(DB, PerCaller(lambda caller: (caller.fiber.name, caller.settings(DB))))
    seen = []
    source = SimpleNamespace(apply=lambda ctx: seen.append(ctx.use(DB)), inject={DB: {"pool": 2}})
    await root.intercept(DB, {"pool": 1, "user": "me"}).plugin(source, name="notes")
    assert seen == [("notes", {"pool": 2, "user": "me"})]


async def test_an_isolated_service_is_hidden_from_the_rest(root):
    root.provide(DB, "outer")
    inner = root.isolate(DB)
    inner.provide(DB, "inner")
    assert (root.get(DB), inner.get(DB), root.isolate(DB).get(DB)) == ("outer", "inner", None)


async def test_a_yielded_disposer_keeps_its_place_in_the_order(root):
    log, gate = [], asyncio.Event()

    def apply(ctx):
        def setup():
            yield ctx.effect(lambda: lambda: log.append("closed"))
            yield gate.wait

        ctx.effect(setup)

    fiber = root.plugin(apply)
    await fiber
    fiber.dispose()
    await settle()
    assert log == []
    gate.set()
    await fiber.dispose()
    assert log == ["closed"]


async def test_async_and_sync_cleanups_start_last_to_first(root):
    log = []

    async def second():
        log.append("second")

    ctx = root.scoped(Scope("a"))
    ctx.effect(lambda: lambda: log.append("first"))
    ctx.effect(lambda: second)
    await ctx.fiber.dispose()
    assert log == ["second", "first"]


async def test_unloading_cancels_a_task_and_waits_for_its_cleanup(root, faults):
    log = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            log.append("cleaned")

    ctx = root.scoped(Scope("a"))
    task = ctx.spawn(work())
    await ctx.fiber.dispose()
    assert (log, task.cancelled(), faults) == (["cleaned"], True, [])
    with pytest.raises(InactiveEffect):
        ctx.spawn(work())


async def test_a_task_may_dispose_its_own_fiber(root):
    ctx = root.scoped(Scope("a"))

    async def work():
        await ctx.fiber.dispose()

    ctx.spawn(work())
    await settle()
    assert ctx.fiber.state is State.DISPOSED


async def test_a_finished_task_is_forgotten_and_its_error_reported(root, faults):
    async def work():
        sys.exit(2)

    ctx = root.scoped(Scope("a"))
    ctx.spawn(work())
    await settle()
    assert [str(fault.error) for fault in faults] == ["called sys.exit(2)"]
    assert len(ctx.fiber.effects) == 0


async def test_the_comings_and_goings_are_announced(root):
    log = []
    root.on(PLUGIN, lambda fiber: log.append((fiber.name, fiber.disposed)))
    root.on(SERVICE, lambda name: log.append((name, root.get(Service(name)))))
    fiber = root.plugin(lambda ctx: ctx.provide(DB, 1), name="p")
    await fiber
    await fiber.dispose()
    assert log == [("p", False), ("db", 1), ("p", True), ("db", None)]
