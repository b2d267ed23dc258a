"""The end of a long log, which is drawn while the whole of it loads."""

from __future__ import annotations

from collections.abc import Sequence

from tether.session import STEP_START, TURN_START, Header, Log, Record
from tether.session.views import TRANSCRIPT, Entry

RECENT = 300
"""Records: a few screens of transcript."""
LONG = 10_000
"""A log with fewer records is folded before anyone would miss it."""


class Recent(Log):
    """The last records, from the start of a step or turn. Here a record's index is not its seq."""

    def __init__(self, header: Header, records: Sequence[Record]) -> None:
        records, starts = records[-RECENT:], (TURN_START.name, STEP_START.name)
        first = next((at for at, record in enumerate(records) if record.type in starts), 0)
        super().__init__(header, records[first:])

    def follow(self, record: Record) -> None:
        self._add(record)


def items_before(part: Log, whole: Log) -> int:
    """How far an item of one transcript is from its place in another of the same session."""
    old, new = part.view(TRANSCRIPT), whole.view(TRANSCRIPT)
    for at in reversed(range(len(old))):
        if isinstance(anchor := old[at], Entry):
            places = range(len(new) - 1, max(len(new) - 2 * len(old) - RECENT, -1), -1)
            return next((place - at for place in places if new[place] == anchor), len(new) - len(old))
    return len(new) - len(old)
