"""Every crash point on every store. It is also where a drill is chosen."""

from __future__ import annotations

from tether_plugins.drill import BACKENDS, POINTS, point_named
from tether_tui.drill.ledger import padded
from tether_tui.drill.runs import CELLS, Cell, Runs, mark_of
from tether_tui.paint import BLANK, Line, Row, Span

_INTRO = (
    "A drill runs tether in a child process, kills it with SIGKILL at the point that you choose, and checks "
    "what comes back. It needs no key and never touches your sessions."
)
_STORE = 8
_NAMES = [point.name for point in POINTS]


class Matrix:
    def __init__(self, runs: Runs, at: Cell) -> None:
        self.at = at
        self._runs = runs

    def move(self, down: int = 0, right: int = 0) -> None:
        self.at = Cell(
            _NAMES[(self._row + down) % len(_NAMES)],
            BACKENDS[(BACKENDS.index(self.at.backend) + right) % len(BACKENDS)],
        )

    def rows(self, width: int, height: int) -> list[Row]:
        head = [Line(("Crash drills   ", "bold"), *self._tally()).clip(width)]
        heading, *table = self._table(width)
        if height > len(table) + 7:
            head += Line((_INTRO, "muted")).wrap(min(width, 100))
        room = max(height - len(head) - 4, 1)
        shown = table[max(self._row + 1 - room, 0) :][:room]
        return [*head, BLANK, heading, *shown, BLANK, *self._chosen(width)]

    @property
    def _row(self) -> int:
        return _NAMES.index(self.at.point) if self.at.point in _NAMES else -1

    def _tally(self) -> list[Span]:
        verdicts = [run.drill.passed for run in self._runs.of.values() if run.drill.finished]
        counts = [
            (mark_of(True), verdicts.count(True), "passed"),
            (mark_of(False), verdicts.count(False), "failed"),
            (("●", "accent"), (len(CELLS) - len(verdicts)) * self._runs.filling, "to go"),
        ]
        return [
            span for mark, count, word in counts if count for span in (mark, (f" {count:>2} {word}   ", ""))
        ]

    def _table(self, width: int) -> list[Row]:
        texts = [("crash point", "killed", "expected"), *((p.name, p.killed, p.expected) for p in POINTS)]
        name, killed, expected = (max(map(len, column)) + 3 for column in zip(*texts, strict=True))
        room = width - 2 - name - _STORE * len(BACKENDS)
        widths = name, killed * (killed + expected <= room), min(expected, room)
        rows = []
        for at, columns in enumerate(texts, -1):
            here = at == self._row >= 0
            styles = ("muted",) * 3 if at < 0 else ("bold" * here, "" if here else "muted", "")
            line = Line()
            for text, style, column in zip(columns, styles, widths, strict=True):
                line.spans += padded(Line((text, style)), column)
            for backend in BACKENDS:
                line.spans += (
                    [(backend.center(_STORE), "muted")] if at < 0 else self._cell(columns[0], backend)
                )
            rows.append(line.clip(width, margin=("› ", "accent") if here else "  "))
        return rows

    def _cell(self, point: str, backend: str) -> list[Span]:
        run = self._runs.of.get(cell := Cell(point, backend))
        mark, style = ".", "muted"
        if run:
            mark, style = mark_of(run.drill.passed) if run.drill.finished else ("●", "accent")
        inside = (f"‹{mark}›", f"{style} bold badge") if cell == self.at else (f" {mark} ", style)
        return [("  ", ""), inside, ("   ", "")]

    def _chosen(self, width: int) -> list[Row]:
        if why := self._runs.failures().get(self.at):
            return Line((f"{self.at} failed: ", "bold"), why).wrap(width, margin=("✗ ", "error"))
        return Line(point_named(self.at.point).lesson).wrap(width, margin="  ")
