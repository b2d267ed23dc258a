import asyncio
import gc
import subprocess
import threading
import weakref
from dataclasses import replace

import pytest

from tether.kernel import TREE, Service
from tether.kernel.entries.modules import import_path
from tether_plugins import leaks
from tether_plugins.leaks import LEAKED, LEAKS
from tether_plugins.reload import RELOADS

pytestmark = pytest.mark.usefixtures("either_tasks")

LEAKY = """
stop = threading.Event()
threading.Thread(target=stop.wait, name="at import", daemon=True).start()
inject = (TOOLS,)
kept = []
async def poll():
    await asyncio.Event().wait()
class Nothing(BaseModel): pass
async def apply(ctx, config):
    kept.append(asyncio.create_task(poll()))
    kept.append(await asyncio.create_subprocess_exec("cat", stdin=subprocess.PIPE))
    @ctx.on(TURN_STOPPING)
    def listener(event):
        kept.append(timer := threading.Timer(600, print)); timer.daemon = True; timer.start()
    @ctx.use(TOOLS).tool
    async def serve(args: Nothing, call: ToolCall) -> str:
        "Serve."
        kept.append(subprocess.Popen("KEY=secret exec cat", shell=True, stdin=subprocess.PIPE))
        return "ok"
async def end():
    stop.set()
    task, ours, theirs, timer = kept
    task.cancel(); timer.cancel(); timer.join(); theirs.communicate(); await ours.communicate(b"x")
"""


async def test_each_thing_left_behind_is_named_once_with_its_line(bench):
    async with bench.run(LEAKY) as app:
        said, tree, service = [], app.ctx.use(TREE), app.ctx.use(LEAKS)
        app.ctx.on(LEAKED, said.append)
        module = tree.modules[bench.file]
        try:
            await app.call("serve")
            assert await service.check() == []
            bench.write("def apply(ctx): pass")
            await tree.swap(modules={bench.file: import_path(bench.file)})
            found = await service.check()
            assert [(leak.kind, leak.line) for leak in found] == [
                ("thread", 3),
                ("task", 10),
                ("subprocess", 11),
                ("subprocess", 18),
                ("thread", 14),
            ]
            assert found == said == service.of("mine") == await service.check()
            assert f"left task poll() running, started at {bench.file}:10" in found[1].describe()
            assert "secret" not in found[3].describe()
        finally:
            await module.end()
        assert {leak.name for leak in service.of("mine")} <= {"at import"}


async def test_what_is_cleaned_up_or_pooled_is_no_leak(bench, monkeypatch):
    monkeypatch.setattr(leaks, "GRACE", 20)
    tidy = """
    async def apply(ctx, config):
        ctx.spawn(asyncio.sleep(600))
        await asyncio.gather(*[asyncio.to_thread(time.sleep, 0.01) for _ in range(4)])
        task, stop = asyncio.create_task(asyncio.sleep(600)), threading.Event()
        threading.Thread(target=lambda: (stop.wait(), time.sleep(0.05))).start()
        process = await asyncio.create_subprocess_exec("sleep", "600")
        ctx.on(AGENT_CREATED, lambda event: event.agent.session.flush())
        return lambda: (task.cancel(), stop.set(), process.terminate())
    """
    async with bench.run(tidy) as app:
        await app.send("Hi.", "Hello.")
        await app.ctx.use(TREE).fibers["mine"].dispose()
        assert await app.ctx.use(LEAKS).check() == []


async def test_an_import_outlasts_a_restart_and_its_thread_is_named_at_exit(bench):
    text = """
    stop = threading.Event()
    threading.Thread(target=stop.wait, daemon=True).start()
    def apply(ctx): pass
    """
    said = []
    async with bench.run(text) as app:
        tree = app.ctx.use(TREE)
        app.ctx.on(LEAKED, said.append)
        await tree.fibers["mine"].restart()
        assert await app.ctx.use(LEAKS).check() == []
    tree.modules[bench.file].stop.set()
    assert [(leak.plugin, leak.line) for leak in said] == [("mine", 3)]


async def test_a_leak_is_announced_unasked_and_for_the_row_that_made_it(bench):
    text = "kept = []\ndef apply(ctx): kept.append(asyncio.ensure_future(asyncio.sleep(600)))"
    async with bench.run(text, "- insert: [{id: twin, name: ./plugins/mine.py}]") as app:
        tree, said = app.ctx.use(TREE), asyncio.Queue()
        app.ctx.on(LEAKED, said.put_nowait)
        await tree.fibers["twin"].dispose()
        assert ((await said.get()).plugin, said.empty()) == ("twin", True)
        for task in tree.modules[bench.file].kept:
            task.cancel()


async def test_nothing_stays_hooked_or_is_kept_alive(bench):
    def hooks():
        return asyncio.BaseEventLoop.create_task, threading.Thread.start, subprocess.Popen.__init__

    before = hooks()
    async with bench.run(
        "kept = []\ndef apply(ctx): kept.append(asyncio.create_task(asyncio.sleep(0)))"
    ) as app:
        assert hooks() != before
        kept = app.ctx.use(TREE).modules[bench.file].kept
        await kept[0]
        task = weakref.ref(kept.pop())
        await asyncio.sleep(0)
        gc.collect()
        assert task() is None
    assert hooks() == before


async def test_a_helper_module_answers_to_the_plugin_that_uses_it(bench):
    helper = bench.file.with_name("_util.py")
    helper.write_text(
        "import asyncio, threading\nstop = threading.Event()\n"
        "threading.Thread(target=stop.wait, daemon=True).start()\n"
        "def begin(): return asyncio.create_task(asyncio.sleep(600))\n"
    )
    async with bench.run("import _util\nkept = []\ndef apply(ctx): kept.append(_util.begin())") as app:
        tree, service = app.ctx.use(TREE), app.ctx.use(LEAKS)
        module = tree.modules[bench.file]
        assert await service.check() == []
        await tree.fibers["mine"].restart()
        assert [(leak.plugin, leak.file, leak.line) for leak in await service.check()] == [
            ("mine", helper, 4)
        ]
        module._util.stop.set()
        for task in module.kept:
            task.cancel()


async def test_a_leak_names_the_version_that_made_it(bench):
    bench.host = replace(bench.host, reload_code=True)
    text = "def apply(ctx): ctx.get(Service('kept')).append(asyncio.create_task(asyncio.sleep(600)))"
    async with bench.run("def apply(ctx): pass") as app:
        app.ctx.provide(Service("kept"), kept := [])
        for version in (text, text + " # again"):
            bench.write(version)
            await app.ctx.use(RELOADS).sync()
        [leak] = await app.ctx.use(LEAKS).check()
        assert leak.describe().startswith("plugin mine v2 left task sleep() running")
        for task in kept:
            task.cancel()
