"""What the workbench's keys do. Each change goes through the `reloads` service, so it can be rolled back."""

from __future__ import annotations

import traceback
from pathlib import Path

from tether.host import UsageError
from tether.kernel import TREE, Context
from tether.kernel.entries.rows import Row, walk
from tether.kernel.entries.swap import dependents
from tether_plugins.reload import RELOADS, Reload, Reloads
from tether_tui.paint import Line
from tether_tui.service import SCREEN
from tether_tui.widgets.cards import Choice
from tether_tui.widgets.views import View
from tether_tui.workbench.editor import ConfigEditor
from tether_tui.workbench.nodes import Node, source_of
from tether_tui.workbench.wording import brief


def reloads(ctx: Context) -> Reloads:
    if (service := ctx.get(RELOADS)) is None:
        raise UsageError("The `reload` row is not running, so nothing can be changed until a restart.")
    return service


class Actions:
    """Each returns the reload that it caused, if any, or raises `UsageError`."""

    def __init__(self, ctx: Context, view: View | None = None) -> None:
        self._ctx, self._view = ctx, view
        self._screen = ctx.use(SCREEN)

    async def press(self, key: str, node: Node) -> Reload | None:
        if key == "e":
            return await self.edit(*self._place(node))
        if key == "a":
            self._ask_agent(node)
            return None
        if key == "r":
            return await reloads(self._ctx).reload(node.row.id if node.row else None)
        if node.row is None:
            raise UsageError(f"{node.label} has no row yet. Press e to fix it.")
        if not node.is_row:
            raise UsageError(f"This Fiber was started by {node.row.id}. Choose that row.")
        return await (
            self.configure(node.row) if key == "c" else self._toggle(node.row, node.fiber is not None)
        )

    async def edit(self, file: Path, line: int | None) -> Reload | None:
        await self._screen.edit(file, line)
        done = await reloads(self._ctx).sync()
        return done[-1] if done else None

    async def configure(self, row: Row) -> Reload | None:
        if row.name is None:
            raise UsageError(f"{row.id} is a group. Press e to edit its rows where they are written.")
        applied: list[Reload] = []

        async def apply(text: str) -> str | None:
            try:
                reload = await reloads(self._ctx).set_config(row.id, text)
            except UsageError as error:
                return str(error)
            if not reload.ok:
                return brief(reload.describe())
            applied.append(reload)
            return None

        head = [Line((f"Config of {row.id}  ", "bold"), ("YAML; it replaces the whole config", "muted"))]
        fiber = self._ctx.use(TREE).fibers.get(row.id)
        if keys := getattr(fiber and fiber.plugin.schema, "model_fields", None):
            head.append(Line((f"It takes {', '.join(keys)}.", "muted")))
        await self._screen.show(ConfigEditor(self._ctx, head, reloads(self._ctx).config_text(row.id), apply))
        return applied[0] if applied else None

    async def _toggle(self, row: Row, enabled: bool) -> Reload | None:
        if enabled and (loss := self._loss(row)):
            heading = Line((f"Disable {row.id}?  ", "bold"), loss)
            card = Choice(heading, options=[("Keep it", ""), ("Disable it", "")])
            if await self._screen.ask(card, over=self._view) != 1:
                return None
        return await reloads(self._ctx).set_disabled(row.id, enabled)

    def _loss(self, row: Row) -> str | None:
        """Why the user should think twice. What depends on a row stops with it."""
        tree, ctx = self._ctx.use(TREE), self._ctx
        stopping = dependents(fiber for each in walk([row]) if (fiber := tree.fibers.get(each.id)))
        reloader = ctx.fiber.services.available(ctx.slot(RELOADS))
        if stopping & {ctx.fiber, reloader.provider if reloader else None}:
            return "The workbench needs it. To undo this, you will have to edit patch.yml yourself."
        required = [each for each in walk(tree.rows) if each.required]
        if any(row in walk([each]) or each in walk([row]) for each in required):
            return "It is marked required: the agent would go on without what it stores or guards."
        if stopped := [each.id for each in required if tree.fibers.get(each.id) in stopping]:
            return f"That stops {', '.join(stopped)}, without which no request is sent and no tool runs."
        return None

    def _place(self, node: Node) -> tuple[Path, int | None]:
        for problem in node.problems:
            if problem.file:
                return problem.file, problem.line
        for leak in node.leaks:
            if leak.file:
                return Path(leak.file), leak.line
        if node.row is None:
            raise UsageError("This problem names no file.")
        source = source_of(node.row, self._ctx)
        return (source, None) if source else (node.row.origin.file, node.row.origin.line)

    def _ask_agent(self, node: Node) -> None:
        found = [f"{problem.text}\n{problem.traceback}".rstrip() for problem in node.problems]
        if not found and node.fiber and node.fiber.error:
            found.append("".join(traceback.format_exception(node.fiber.error)).rstrip())
        found += [leak.describe() for leak in node.leaks]
        if not found and node.fiber and node.wrong:
            found.append(f"It waits for {', '.join(node.fiber.missing)}, which no running plugin provides.")
        if not found:
            raise UsageError(f"Nothing is wrong with {node.label}.")
        subject = f"the tether plugin {node.row.id if node.row else node.label} ({self._place(node)[0]})"
        self._screen.give_back("\n\n".join([f"Fix {subject}:", *found]))
        if self._view:
            self._view.close()
