import pytest

from tether.kernel import Service
from tether_tui import SCREEN_SERVICES, extend

# It saves over itself, and holds up the first step until the refresh that follows is done.
SAVER = """\
import asyncio, pathlib
from tether_plugins.reload import RELOADED
def apply(ctx, config):
    from tether.agent import PRE_STEP
    done = asyncio.Event()
    ctx.on(RELOADED, lambda reload: reload.kind == "patch" and done.set())
    @ctx.on(PRE_STEP)
    async def save(step, proceed):
        here = pathlib.Path(__file__).parent
        (here / "other.py").write_text("def apply(ctx): pass # saved")
        with (here / "patch.yml").open("a") as file:
            file.write("\\n- {id: todo, disabled: true}")
        await done.wait()
        return await proceed()
"""


@pytest.mark.parametrize("flags", [(), ("--reload",)])
def test_run_refreshes_patches_and_reloads_code_only_if_asked(tether, flags):
    patch = tether.patch("- insert: [{id: saver, name: ./saver.py}, {id: other, name: ./other.py}]")
    patch.with_name("saver.py").write_text(SAVER)
    patch.with_name("other.py").write_text("def apply(ctx): pass")
    done = tether("run", "hi", "--patch", patch, *flags, replies=["Hello."])
    assert "patch refreshed (patch.yml): stopped todo" in done.stderr
    assert ("code reloaded (other.py): restarted other" in done.stderr) == bool(flags)


def test_a_plugin_for_the_screen_is_no_problem_without_one(tether):
    patch = tether.patch("- insert: [{id: pane, name: ./pane.py}]")
    patch.with_name("pane.py").write_text("inject = ['panes']\ndef apply(ctx): pass")
    assert tether("run", "hi", "--patch", patch, replies=["Hello."]).stderr == ""
    assert {key.name for key in vars(extend).values() if isinstance(key, Service)} <= {
        *SCREEN_SERVICES,
        "commands",
    }
