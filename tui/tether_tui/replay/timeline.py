"""The landmarks of a whole log, found once: turns, requests, compactions, crashes, repairs and forks."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from tether.session import Record
from tether.session import types as t
from tether.session.library import Inspection
from tether.session.repair import NOT_STARTED, OUTCOME_UNKNOWN
from tether.session.seek import Reel
from tether_tui.paint import Line, Span


class Kind(NamedTuple):
    glyph: str
    style: str
    name: str


TURN = Kind("|", "muted", "turn")
COMPACTION = Kind("C", "warning", "compaction")
FORK = Kind("F", "success", "fork")
CRASH = Kind("X", "error", "crash")
REPAIR = Kind("+", "accent", "repair")
DAMAGE = Kind("✗", "error", "damage")


class Marker(NamedTuple):
    seq: int
    kind: Kind


class Timeline:
    def __init__(self, reel: Reel, found: Inspection | None = None) -> None:
        self._reel, self._records = reel, reel.whole.records
        self.kept = found.kept if found else len(self._records)
        """The records after so many are a repair that has not been written."""
        self.refusal = found.refusal if found else None
        self.torn_bytes = found.torn_bytes if found else 0
        replies = [*reel.seqs(t.ASSISTANT_MESSAGE.name), *reel.seqs(t.ASSISTANT_ATTEMPT.name)]
        self.requests = sorted(seq - 1 for seq in replies)
        """The last record before each request was answered."""
        self.repaired: set[int] = set()
        self.markers = [Marker(seq, TURN) for seq in reel.seqs(t.TURN_START.name)]
        self._find_replacements()
        self._find_crashes()
        for seq in reel.seqs(t.END_SEED.name):
            if t.END_SEED.read(self._records[seq]).inherited:
                self.markers.append(Marker(seq, FORK))
        if self.refusal:
            self.markers.append(Marker(reel.last, DAMAGE))
        self.markers.sort(key=lambda marker: marker.seq)
        self.stops = [marker.seq for marker in self.markers]
        self.kinds = dict(self.markers)

    def place(self, seq: int) -> tuple[int, int]:
        """The turn and step. Each is 0 before the first."""
        turn, step = self._before(t.TURN_START.name, seq), self._before(t.STEP_START.name, seq)
        if turn < 0:
            return 0, 0
        number = t.TURN_START.read(self._records[turn]).turn
        return number, t.STEP_START.read(self._records[step]).step if step > turn else 0

    def request(self, seq: int) -> int:
        """The index of the request that this record leads up to or, if it is a reply, answers."""
        return bisect_left(self.requests, seq - 1)

    def boundary(self, seq: int) -> int | None:
        """The nearest seq at which a turn has ended and none is open."""
        if self._before(t.TURN_END.name, seq) > self._before(t.TURN_START.name, seq):
            return seq
        return min(self._reel.seqs(t.TURN_END.name), key=lambda end: abs(end - seq), default=None)

    def bar(self, seq: int, width: int) -> Line:
        def cell(at: int) -> int:
            return at * (width - 1) // max(self._reel.last, 1)

        here = cell(seq)
        cells: list[Span] = [("━", "accent") if at < here else ("─", "faint") for at in range(width)]
        if len(turns := self._reel.seqs(t.TURN_START.name)) <= width // 3:  # more would hide the bar
            for start in turns:
                cells[cell(start)] = TURN[:2]
        crash = -1
        for at, kind in self.markers:
            if kind is not TURN:
                place = cell(at)
                if kind is CRASH:
                    place = crash = min(place, width - 2)
                cells[place + (kind is REPAIR and place == crash)] = kind[:2]
        marked = self.kinds.get(seq, TURN)
        cells[here] = ("●", "accent bold") if marked is TURN else (marked.glyph, f"{marked.style} reverse")
        return Line(*cells)

    def legend(self) -> Line:
        line = Line()
        for kind in dict.fromkeys(marker.kind for marker in self.markers):
            line.add(f"  {kind.glyph} ", kind.style).add(kind.name, "faint")
        return line

    def _before(self, kind: str, seq: int) -> int:
        seqs = self._reel.seqs(kind)
        return seqs[found - 1] if (found := bisect_right(seqs, seq)) else -1

    def _find_replacements(self) -> None:
        for kind in (t.USER_MESSAGE, t.TOOL_RESULT):
            seqs = self._reel.seqs(kind.name)
            self.markers += [
                Marker(seq, COMPACTION) for seq in seqs if self._records[seq].placement != "append"
            ]

    def _find_crashes(self) -> None:
        """By the last record of each repair, its first. A log that does not say is read backwards for it."""
        firsts = {self._reel.last: self.kept} if self.kept <= self._reel.last else {}
        for seq in self._reel.seqs(t.RECOVERED.name):
            report = t.RECOVERED.read(self._records[seq])
            if 0 < report.kept <= seq:
                firsts[report.kept + report.added - 1 if report.added else seq] = report.kept
        for seq in self._reel.seqs(t.TURN_END.name):
            if seq not in firsts and t.TURN_END.read(self._records[seq]).reason.kind == "interrupted":
                firsts[seq] = _first_closer(self._records, seq)
        for last, first in firsts.items():
            self.markers += [Marker(first - 1, CRASH), Marker(first, REPAIR)]
            self.repaired.update(range(first, min(last, self._reel.last) + 1))


def following(seqs: Sequence[int], seq: int, direction: int, otherwise: int) -> int:
    """The next of some sorted seqs, forwards (1) or backwards (-1)."""
    at = bisect_right(seqs, seq) if direction > 0 else bisect_left(seqs, seq) - 1
    return seqs[at] if 0 <= at < len(seqs) else otherwise


def _first_closer(records: Sequence[Record], end: int) -> int:
    def closes(record: Record) -> bool:
        if result := t.TOOL_RESULT.match(record):
            return result.error is not None and result.error.code in (NOT_STARTED, OUTCOME_UNKNOWN)
        return record.type == t.STEP_END.name

    while closes(records[end - 1]):
        end -= 1
    return end
