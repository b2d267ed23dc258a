"""Whether a log keeps the rules, as a projection: the first breach, and how much can still be viewed."""

from __future__ import annotations

from tether.session.projection import Projection, grow
from tether.session.record import InvalidRecord, Record
from tether.session.rules import Rules, UnknownRecord


class Audit:
    def __init__(self) -> None:
        self.rules = Rules()
        self.breach: str | None = None
        self.viewable: int | None = None
        """How many records precede one that no view can be folded past."""

    def add(self, record: Record) -> None:
        if self.viewable is not None:
            return
        try:
            self.rules.add(record)
        except InvalidRecord as error:
            self.breach = self.breach or f"the log cannot be resumed at seq {record.seq}: {error}"
            if not isinstance(error, UnknownRecord):
                self.viewable = record.seq


AUDIT = Projection("audit", Audit(), grow)
