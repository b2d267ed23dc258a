import asyncio

import pytest

from tether.kernel import TREE, Hold, NotReady, Service, State
from tether.kernel.entries.modules import import_path
from tether_plugins.launch.layers import plan
from tether_plugins.launch.setup import SETUP

PLUGIN = """\
from tether.kernel import Service
def apply(ctx, config):
    if config.get("fail") or (config.get("once") and ctx.get(Service("ran"))):
        raise ValueError("bad " + ctx.fiber.name)
    ctx.provide(Service(ctx.fiber.name), config.get("value", VERSION))
VERSION = 1
"""


def rows(*texts):
    return "- insert:\n" + "".join(f"  - {{name: ./p.py, {text}}}\n" for text in texts)


@pytest.fixture
async def live(place):
    place.write("home/p.py", PLUGIN)
    place.write("home/patch.yml", rows("id: a", "id: b, inject: [a]", "id: c, config: {once: true}"))
    async with place.launch() as root:

        async def refresh(text):
            place.write("home/patch.yml", text)
            setup, made = root.use(SETUP), plan(place.host)
            setup.code.replace(setup.read_code(made.composition.rows), ())
            return await root.use(TREE).swap(made.composition, made.sources)

        root.refresh, root.value = refresh, lambda name: root.get(Service(name))
        yield root


SAME = ("id: b, inject: [a]", "id: c, config: {once: true}")


async def test_only_changed_rows_and_their_consumers_restart(live):
    spared = live.use(TREE).fibers["c"]
    done = await live.refresh(rows("id: a, config: {value: 2}", *SAME, "id: d"))
    assert done[:5] == ("applied", ("d",), (), ("a", "b"), 1)
    assert (live.value("a"), live.use(TREE).fibers["c"]) == (2, spared)
    moves = [move.new for move in done.moves if move.fiber == "a"]
    assert moves == [State.UNLOADING, State.DISPOSED, State.LOADING, State.ACTIVE]


async def test_one_failure_restores_the_whole_old_tree(live):
    done = await live.refresh(rows("id: a, config: {value: 2}", "id: d", "id: e, config: {fail: true}"))
    assert (done.outcome, [failure.row for failure in done.failures]) == ("restored", ["e"])
    assert [live.value(name) for name in "abcde"] == [1, 1, 1, None, None]
    assert live.use(TREE).problems() == []


async def test_a_rollback_that_fails_says_so(live):
    live.provide(Service("ran"), True)
    done = await live.refresh(rows("id: a", SAME[0], "id: c, config: {fail: true}"))
    assert (done.outcome, [failure.row for failure in done.rollback_failures]) == ("broken", ["c"])


async def test_a_row_that_cannot_be_imported_touches_nothing(live):
    done = await live.refresh(rows("id: a, config: {value: 2}") + "  - {id: x, name: ./gone.py}\n")
    assert (done.outcome, done.moves, live.value("a")) == ("refused", (), 1)


async def test_a_new_plugin_file_that_fails_does_not_block_other_changes(live, place):
    place.write("home/plugins/draft.py", "def apply(:")
    for value in (2, 3):
        assert (await live.refresh(rows(f"id: a, config: {{value: {value}}}"))).outcome == "applied"
        assert live.value("a") == value
    assert "SyntaxError" in live.use(TREE).problems()[0]


async def test_a_changed_member_spares_its_group(live):
    group = "- insert: [{id: g, group: true, config: [{id: x, name: ./p.py}, {id: y, name: ./p.py, %s}]}]"
    await live.refresh(group % "disabled: true")
    assert (await live.refresh(group % "disabled: false"))[:5] == ("applied", ("y",), (), (), 2)


async def test_new_code_runs_and_code_that_fails_gives_way_to_the_last_good(live, place):
    file, undone = place.path / "home/p.py", []
    file.write_text(PLUGIN.replace("= 1", "= 2"))
    assert (await live.use(TREE).swap(modules={file: import_path(file)})).restarted == ("a", "b", "c")
    file.write_text("def apply(ctx): raise SystemExit")
    done = await live.use(TREE).swap(modules={file: import_path(file)}, undo=lambda: undone.append(True))
    assert (done.outcome, live.value("a"), undone) == ("restored", 2, [True])


async def test_a_swap_waits_for_a_held_consumer_and_then_holds_up_new_work(live):
    tree = live.use(TREE)
    with Hold(tree.fibers["b"]):
        swap = asyncio.create_task(live.refresh(rows("id: a, config: {value: 2}", *SAME)))
        while not tree.awaited:
            await asyncio.sleep(0)
        await tree.admit()
        assert live.value("a") == 1
    await tree.admit()
    assert live.value("a") == 2
    await swap


async def test_a_swap_that_strands_a_required_row_refuses_work(live):
    await live.refresh(rows("id: b, inject: [a], required: true"))
    with pytest.raises(NotReady, match="waiting for a"):
        await live.use(TREE).admit()
