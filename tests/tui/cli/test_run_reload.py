import pytest

from tether.testing import use

RESTARTER = '''\
import asyncio
from pydantic import BaseModel
from tether.kernel import TREE
from tether.tools import TOOLS, ToolCall
inject = (TOOLS, TREE)
class Words(BaseModel):
    text: str
def apply(ctx, config):
    @ctx.use(TOOLS).tool
    async def restart(args: Words, call: ToolCall):
        """Restart a row."""
        tree = ctx.use(TREE)
        swap = ctx.spawn(tree.swap(modules={args.text: tree.modules[args.text]}))
        while not (swap.done() or tree.awaited):
            await asyncio.sleep(0)
        return "Begun."
'''


@pytest.mark.parametrize(
    "module", ["tether.session.service", "tether.agent.loop", "tether_plugins.providers.http"]
)
def test_a_run_ends_well_though_a_row_under_it_restarts(tether, module):
    (tether.cwd.parent / "restarter.py").write_text(RESTARTER)
    patch = tether.patch("- insert: [{id: restarter, name: ./restarter.py}]")
    done = tether("run", "--patch", patch, "Go", replies=[use("restart", text=module), "Answered."])
    assert (done.returncode, done.stdout, done.stderr) == (0, "Answered.\n", "")
    assert tether.server.requests[-1].history[-1][-1] == "Begun."
    assert tether("log", "check", "session-").returncode == 0
