"""Sessions as rows: forks under their parent, and each one's state in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tether.session import Store
from tether.session.catalog import Summary
from tether_tui.paint import Line, Row, Span, one_line, shorten_path

_DEEPEST = 4
_AGES = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))


class Branch(NamedTuple):
    session: Summary
    lines: str = ""
    """What ties it to its parent."""


def tree(sessions: Sequence[Summary]) -> list[Branch]:
    """Given newest first, a family comes where its newest member was."""
    places = {each.entry.id: at for at, each in enumerate(sessions)}
    parents = [places.get(each.header.parent_session or "") if each.header else None for each in sessions]
    forks: dict[int | None, list[int]] = {}
    placed: set[int] = set()
    for at in range(len(sessions)):
        line: dict[int, None] = {}
        above: int | None = at
        while above is not None and above not in placed and above not in line:
            line[above], above = None, parents[above]
        above = None if above in line else above  # edited logs may name each other as parents
        for member in reversed(line):
            forks.setdefault(above, []).append(member)
            placed.add(above := member)
    branches = []
    stack = [(root, "", "") for root in reversed(forks.get(None, []))]
    while stack:
        at, lines, below = stack.pop()
        branches.append(Branch(sessions[at], lines))
        for number, fork in enumerate(reversed(forks.get(at, []))):
            tie, rail = ("├ ", "│ ") if number else ("└ ", "  ")
            stack.append((fork, below + tie, (below + rail)[: 2 * _DEEPEST]))
    return branches


def short_id(session_id: str) -> str:
    return session_id.removeprefix("session-")[:8]


def name_of(session: Summary) -> str:
    return one_line(session.title) or f"untitled {short_id(session.entry.id)}"


def age(seconds: float) -> str:
    return next((f"{int(seconds // size)}{unit}" for size, unit in _AGES if seconds >= size), "now")


def session_row(branch: Branch, width: int, *, now: float, chosen: bool, here: bool, folder: bool) -> Row:
    session = branch.session
    room = min(max(width * 2 // 5, 16), 56)
    style = "bold" if chosen else "" if session.title else "muted"
    name = Line(*Line((branch.lines, "faint"), (name_of(session), style)).clip(room).spans)
    turns = f"{session.turns:>4} turn{'s' if session.turns != 1 else ' '}" if session.turns else ""
    line = Line(*name.spans, " " * (room - name.cells))
    line.add(f"{age(now - session.entry.modified):>5} {turns:<10}", "muted")
    for text, style in _marks(session, here):
        line.add(f"  {one_line(text)}", style)
    if folder and session.header and (left := width - line.cells - 4) > 8:
        path = shorten_path(session.header.cwd or "", left)
        line.add(" " * (left + 1 - Line(path).cells) + path, "faint")
    return line.clip(width, margin=("› ", "accent") if chosen else "  ")


def _marks(session: Summary, here: bool) -> list[Span]:
    marks: dict[str, Span] = {
        "interrupted": ("? interrupted", "warning"),
        "busy": (f"● {session.detail}", "warning"),
        "damaged": ("✗ damaged", "error"),
        "unsupported": ("✗ needs a newer tether", "error"),
    }
    found = [("open here", "accent")] if here else [marks[session.status]] if session.status in marks else []
    if not isinstance(session.entry.store, Store):
        found.append(("DSH's", "muted"))
    if session.fork_turn is not None:
        found.append((f"fork at turn {session.fork_turn}" if session.fork_turn else "fork at start", "muted"))
    return found


def advice(session: Summary) -> Line | None:
    """What stands in the way of opening it, or what opening it does."""
    detail = one_line(session.detail).rstrip(".")
    match session.status:
        case "interrupted":
            return Line(("? ", "warning"), f"It {detail}. Opening repairs it, and runs nothing.")
        case "busy":
            return Line(("● ", "warning"), f"It is {detail}. You can replay or fork it.")
        case "damaged":
            return Line(("✗ ", "error"), f"{detail}. You can replay or salvage it.")
        case "unsupported":
            return Line(("✗ ", "error"), detail)
    if not isinstance(session.entry.store, Store):
        return Line(("DSH wrote it. Opening goes on in a copy, and leaves DSH's as it is.", "muted"))
    return None
