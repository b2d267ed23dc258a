"""Put the readable lines of a damaged log back into one valid sequence. Nothing here does I/O.

Records are taken in order, under the same rules as a load, until one does not fit: all after it is given up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from tether.data import dumps
from tether.session import PROGRESS, TOOL_CALL, TURN_START, InvalidRecord, Mending, Record, Rules, ToolStart
from tether.session.repair import repairs
from tether.session.rules import UnknownRecord
from tether_plugins.logs.references import renumbered


class Keep(Enum):
    """Which to keep when two runs of records claim the same seqs, and differ."""

    LATER = auto()
    EARLIER = auto()
    BOTH = auto()


def runs_of(lines: Iterable[bytes | None]) -> tuple[list[list[Record]], int]:
    """The records, split wherever their seqs fail to rise, and how many lines or stretches held none."""
    runs: list[list[Record]] = []
    unreadable = 0
    for line in lines:
        try:
            record = Record(line or b"")
        except InvalidRecord:
            unreadable += 1
            continue
        if not runs or record.seq <= runs[-1][-1].seq:
            runs.append([])
        runs[-1].append(record)
    return runs, unreadable


def merge(runs: Sequence[Sequence[Record]], keep: Keep) -> tuple[list[Record], bool]:
    """One sequence, and whether any repeat differed. Exact repeats are dropped; strays go back to their place."""
    merged: list[Record] = []
    branch: dict[int, Record] = {}
    differed = False
    for run in runs:
        if any(record.seq in branch and record.line != branch[record.seq].line for record in run):
            differed = True
            if keep is Keep.BOTH:
                merged += [branch[seq] for seq in sorted(branch)]
                branch = {}
            elif keep is Keep.LATER:
                branch = {seq: record for seq, record in branch.items() if seq < run[0].seq}
        for record in run:
            branch.setdefault(record.seq, record)
    return [*merged, *(branch[seq] for seq in sorted(branch))], differed


class Rebuild:
    def __init__(self, source: Sequence[Record]) -> None:
        self.records: list[Record] = []
        self.stop: str | None = None
        """Why the rest was given up."""
        self.orphans: Counter[str] = Counter()
        """The types that no plugin declares. Their records are now ignorable."""
        self.missing: list[range] = []
        self.closed_turns: list[int] = []
        self._rules = Rules()
        self._seqs: dict[int, int] = {}
        self._turn_shift = 0
        expected = 0
        for record in source:
            gap = range(expected, record.seq)
            try:
                self._take(record)
            except InvalidRecord as error:
                self.stop = f"seq {record.seq} does not fit: {error}"
                if gap:
                    self.stop = f"{span(gap)} cannot be read, and what follows depends on it"
                self._doubt_waiting_calls()
                break
            self.missing += [gap] if gap else []
            expected = record.seq + 1

    def _take(self, record: Record) -> None:
        if start := TURN_START.match(record):
            self._begin_turn(start.turn)
        try:
            self._add(self._moved(record))
        except UnknownRecord:
            fields = self._moved(record).json()
            self._add(
                Record(dumps({key: fields[key] for key in ("type", "seq", "time", "data")} | _IGNORABLE))
            )
            self.orphans[record.type] += 1
        self._seqs[record.seq] = len(self.records) - 1

    def _begin_turn(self, number: int) -> None:
        """A second writer counts its turns from where it came in, and may leave the first one's open."""
        at = self._rules.at
        if number > at.turn + 1:
            raise InvalidRecord(f"turn {number} follows turn {at.turn}")
        if at.in_turn:
            self.closed_turns.append(at.turn)
            self._doubt_waiting_calls()
            for closer in repairs(at, self.records, Mending()):
                self._add(closer)
        self._turn_shift = at.turn + 1 - number

    def _doubt_waiting_calls(self) -> None:
        """The record that a call began may be among those lost, so none may be closed as never started."""
        at = PROGRESS.over(self.records)  # the rules may hold half of a record that they refused
        for use in at.unanswered.values():
            if use.id not in at.started:
                call = ToolStart(
                    turn=at.turn, step=at.step, call_id=use.id, name=use.name, arguments=use.arguments
                )
                self._add(TOOL_CALL.make(call, len(self.records), self.records[-1].time))

    def _moved(self, record: Record) -> Record:
        """A record that keeps its place keeps its bytes."""
        if record.seq == len(self.records) == len(self._seqs) and not (self._turn_shift or self.missing):
            return record
        try:
            fields = renumbered(record, self._seqs)
        except (LookupError, TypeError, ValueError):
            raise InvalidRecord("it refers to a record that is gone") from None
        fields["seq"] = len(self.records)
        if isinstance(data := fields["data"], dict) and type(data.get("turn")) is int:
            data["turn"] += self._turn_shift
        return Record(dumps(fields))

    def _add(self, record: Record) -> None:
        self._rules.add(record)
        self.records.append(record)


_IGNORABLE = {"ignorable": True}


def span(seqs: range) -> str:
    return f"seq {seqs[0]}" + (f" to {seqs[-1]}" if seqs[0] != seqs[-1] else "")
