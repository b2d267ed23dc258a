"""The todos pane. Where the list does not fit, it shows the part that the agent is at."""

from __future__ import annotations

from collections.abc import Sequence

from tether.kernel import Context
from tether.session import Todo
from tether.session.views import TODOS
from tether_tui.paint import Line, Row, one_line
from tether_tui.panes import PANES, Pane

inject = (PANES,)

_LOOKS = {
    "completed": (("[x] ", "success"), "muted"),
    "in_progress": (("[>] ", "accent"), ""),
    "pending": (("[ ] ", "muted"), "muted"),
}


class TodosPane(Pane):
    projections = (TODOS,)

    def heading(self, width: int) -> list[Line]:
        return [Line(("Todos ", "bold"), (_tally(self.log.view(TODOS)), "muted"))]

    def rows(self, index: int, width: int) -> list[Row]:
        todos = self.log.view(TODOS)
        lines = [
            (Line((one_line(todo.content), _LOOKS[todo.status][1])), _LOOKS[todo.status][0]) for todo in todos
        ]
        rows = [row for line, box in lines for row in line.wrap(width, margin=box)]
        if len(rows) <= self.room:
            return rows
        rows = [line.clip(width, margin=box) for line, box in lines]
        if len(rows) <= self.room:
            return rows
        shown = max(self.room - 1, 1)
        first = max(min(_current(todos) - (shown > 2), len(rows) - shown), 0)
        more = Line((f"… {len(rows) - shown} more", "faint")).clip(width)
        return [*rows[first : first + shown], more][: self.room]

    def summary(self) -> Line:
        if not (todos := self.log.view(TODOS)):
            return Line()
        at = _current(todos)
        return Line(
            (f"todo {_tally(todos)}", "muted"), f" {one_line(todos[at].content)}" if at < len(todos) else ""
        )


def _tally(todos: Sequence[Todo]) -> str:
    return f"{sum(todo.status == 'completed' for todo in todos)}/{len(todos)}" if todos else ""


def _current(todos: Sequence[Todo]) -> int:
    statuses = [todo.status for todo in todos]
    return next((statuses.index(each) for each in ("in_progress", "pending") if each in statuses), len(todos))


def apply(ctx: Context, config: object) -> None:
    ctx.use(PANES).register("todos", TodosPane, order=20)
