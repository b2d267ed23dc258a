"""A log is a header and an append-only list of records. Every view of it is a projection."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from tether.session.header import Header
from tether.session.projection import Projection
from tether.session.record import D, Record, RecordType

S = TypeVar("S")


class Log:
    def __init__(self, header: Header, records: Iterable[Record] = ()) -> None:
        self.header = header
        self._records = list(records)
        self._latest = {record.type: record for record in self._records}
        self._views: WeakKeyDictionary[Projection[Any], tuple[Any, int]] = WeakKeyDictionary()

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def records(self) -> Sequence[Record]:
        """A record's index is its seq."""
        return self._records

    def view(self, projection: Projection[S]) -> S:
        """The state after the last record. Only new records are folded, and only for views that are asked for."""
        state: S
        state, seen = self._views.get(projection) or (projection.start(), -1)
        if seen < len(self._records):
            self._views.pop(projection, None)  # a fold that raises must not leave half a state behind
            fold, unseen = projection.fold, self._records[max(seen, 0) :]
            for record in unseen:
                state = fold(state, record)
            self._views[projection] = state, max(seen, 0) + len(unseen)
        return state

    def latest(self, kind: RecordType[D]) -> D | None:
        record = self._latest.get(kind.name)
        return kind.read(record) if record else None

    def latest_seq(self, kind: RecordType[Any]) -> int:
        """-1 if there is none."""
        record = self._latest.get(kind.name)
        return record.seq if record else -1

    def extended(self, records: Iterable[Record]) -> Log:
        return Log(self.header, [*self._records, *records])

    def _add(self, record: Record) -> None:
        self._records.append(record)
        self._latest[record.type] = record
