"""Put the readable lines of a damaged log back into one valid sequence. Nothing here does I/O.

Records are taken in order, under the same rules as a load, until one does not fit: all after it is given up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tether.data import dumps
from tether.session import (
    PROGRESS,
    TOOL_CALL,
    TURN_END,
    TURN_START,
    InvalidRecord,
    Mending,
    Record,
    Rules,
    ToolStart,
)
from tether.session.repair import repairs
from tether.session.rules import UnknownRecord
from tether_plugins.logs.references import renumbered


class Keep(Enum):
    """Which to keep when two runs of records claim the same seqs, and differ."""

    LATER = auto()
    EARLIER = auto()
    BOTH = auto()


class Scraps(NamedTuple):
    runs: list[list[Record]]
    """The records, split wherever their seqs fail to rise."""
    unreadable: int
    """How many lines or stretches between them hold none."""
    bad_end: bool


def sort_out(lines: Iterable[bytes | None]) -> Scraps:
    runs: list[list[Record]] = []
    between = trailing = 0
    for line in lines:
        try:
            record = Record(line or b"")
        except InvalidRecord:
            trailing += 1
            continue
        between, trailing = between + trailing, 0
        if not runs or record.seq <= runs[-1][-1].seq:
            runs.append([])
        runs[-1].append(record)
    return Scraps(runs, between, trailing > 0)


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


def rebuild(source: Sequence[Record], stop: str | None = None) -> Rebuild:
    """`stop` is why the source itself ends early. A gap is crossed only if all fits up to the end of a turn."""
    result, expected = Rebuild(), 0
    untried: tuple[int, range] | None = None
    for index, record in enumerate(source):
        if gap := range(expected, record.seq):
            result.missing.append(gap)
            untried = untried or (index, gap)
        try:
            result.take(record)
        except InvalidRecord as error:
            if untried:
                return rebuild(
                    source[: untried[0]], f"what follows needs {span(untried[1])}, which cannot be read"
                )
            stop = f"seq {record.seq} does not fit: {error}"
            break
        expected, untried = record.seq + 1, None if record.type == TURN_END.name else untried
    if stop:
        result.give_up(stop)
    return result


class Rebuild:
    def __init__(self) -> None:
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

    def give_up(self, reason: str) -> None:
        self.stop = reason
        self.records += self._waiting_calls()

    def take(self, record: Record) -> None:
        """Raises `InvalidRecord`, after which nothing more can be taken."""
        if start := TURN_START.match(record):
            self._begin_turn(start.turn)
        try:
            self._add(self._moved(record))
        except UnknownRecord:
            fields = self._moved(record).json()
            bare = {key: fields[key] for key in ("type", "seq", "time", "data")}
            self._add(Record(dumps(bare | {"ignorable": True})))
            self.orphans[record.type] += 1
        self._seqs[record.seq] = len(self.records) - 1

    def _begin_turn(self, number: int) -> None:
        """A second writer counts its turns from where it came in, and may leave the first one's open."""
        at = self._rules.at
        if number > at.turn + 1:
            raise InvalidRecord(f"turn {number} follows turn {at.turn}")
        if at.in_turn:
            self.closed_turns.append(at.turn)
            for call in self._waiting_calls():
                self._add(call)
            for closer in repairs(at, self.records, Mending()):
                self._add(closer)
        self._turn_shift = at.turn + 1 - number

    def _waiting_calls(self) -> list[Record]:
        """The record that a call began may be among those lost, so none may be closed as never started."""
        at = PROGRESS.over(self.records)  # the rules may hold half of a record that they refused
        calls = (
            ToolStart(turn=at.turn, step=at.step, call_id=use.id, name=use.name, arguments=use.arguments)
            for use in at.unanswered.values()
            if use.id not in at.started
        )
        return [
            TOOL_CALL.make(call, seq, self.records[-1].time)
            for seq, call in enumerate(calls, len(self.records))
        ]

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


def span(seqs: range) -> str:
    return f"seq {seqs[0]}" + (f" to {seqs[-1]}" if seqs[0] != seqs[-1] else "")
