"""The `authoring` row: the agent can learn to write plugins, and hears how each of its changes to one loaded."""

from pathlib import Path

from tether.agent import AFTER_TOOLS, AGENT_STATUS
from tether.data import Strict
from tether.host import HOST
from tether.kernel import Context
from tether.tools import TOOLS, TOOLS_RESULT, TOOLS_STAGE, ToolCall, ToolResult, only_reads
from tether_plugins.authoring.changes import Changes
from tether_plugins.reload import RELOADED

inject = (HOST, TOOLS)

GUIDE = Path(__file__).with_name("guide.md")


class Nothing(Strict, frozen=True):
    pass


def apply(ctx: Context, config: object) -> None:
    @ctx.use(TOOLS).tool(parallel=True, probe=only_reads)
    async def plugin_guide(args: Nothing, call: ToolCall) -> ToolResult:
        """How to extend tether itself with a tool, guard, command or pane. Read it before writing a plugin."""
        guide = GUIDE.read_text(encoding="utf-8").replace("HOME/", f"{ctx.use(HOST).home.config}/")
        return ToolResult(guide, meta={"summary": "how to write a plugin"})

    changes = Changes(ctx)
    ctx.on(TOOLS_STAGE, changes.on_stage)
    ctx.on(TOOLS_RESULT, changes.on_result)
    ctx.on(RELOADED, changes.on_reload)
    ctx.on(AFTER_TOOLS, changes.report)
    ctx.on(AGENT_STATUS, changes.on_status)
