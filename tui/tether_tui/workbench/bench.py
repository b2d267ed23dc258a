"""What outlasts one opening of the workbench: the trace, which shows what happened while it was closed."""

from __future__ import annotations

from tether.host import HOST, UsageError
from tether.kernel import TREE, Context
from tether.kernel.entries.rows import Row, walk
from tether_plugins.launch.folders import home_folder
from tether_plugins.scaffold import new_plugin
from tether_tui.paint import Line
from tether_tui.service import SCREEN
from tether_tui.workbench.actions import Actions, reloads
from tether_tui.workbench.trace import Trace
from tether_tui.workbench.view import Workbench


class Bench:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._trace: Trace | None = None

    async def plugins(self, text: str) -> None:
        said = None
        match text.split():
            case []:
                at = None
            case ["new", name]:
                file = new_plugin(home_folder(self._ctx.use(HOST)).plugin_folder, name)
                await reloads(self._ctx).sync()
                at = next((row.id for row in walk(self._ctx.use(TREE).rows) if row.name == file), None)
                then = "Press e to edit it; each save reloads it." if at else "It is not loaded in this run."
                said = Line(("✓ ", "success"), f"Wrote {file}. {then}")
            case [id] if id != "new":
                at = self._row(id).id
            case _:
                raise UsageError("Use /plugins, /plugins ROW or /plugins new NAME.")
        self._trace = self._trace or Trace(self._ctx)
        await self._ctx.use(SCREEN).show(Workbench(self._ctx, self._trace, at, said))

    async def configure(self, text: str) -> str | None:
        actions = Actions(self._ctx)
        if text:
            reload = await actions.configure(self._row(text))
        else:
            patch = home_folder(self._ctx.use(HOST)).patch
            patch.parent.mkdir(parents=True, exist_ok=True)
            reload = await actions.edit(patch, None)
        return None if reload else "Nothing has changed."  # A reload leaves its own line in the transcript.

    def _row(self, id: str) -> Row:
        if row := next((row for row in walk(self._ctx.use(TREE).rows) if row.id == id), None):
            return row
        raise UsageError(f"No row has the id {id!r}. /plugins lists them.")
