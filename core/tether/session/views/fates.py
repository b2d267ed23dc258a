"""What became of each message: whether the model still sees it, and if not, what it sees in its place."""

from __future__ import annotations

from typing import NamedTuple

from tether.session.projection import Projection, grow
from tether.session.record import Record
from tether.session.surface import Surface
from tether.session.views.pressure import message_tokens


class Fate(NamedTuple):
    successor: Record
    """What is on the surface for it now."""
    leads: bool
    """It was the first of all that the successor replaced, so that is where the successor stands."""
    last: int
    """The seq of the last message that the successor replaced."""
    tokens: int
    """An estimate for all that it replaced."""


class Fates:
    def __init__(self) -> None:
        self._surface = Surface()
        self._fates: list[Fate | None] = []
        """By seq."""

    def add(self, record: Record) -> None:
        self._fates.append(None)
        if hidden := self._surface.add(record):
            fate = Fate(record, False, hidden[-1].seq, sum(message_tokens(node.message) for node in hidden))
            for node in hidden:
                self._fates[node.seq] = fate
            self._fates[hidden[0].seq] = fate._replace(leads=True)

    def of(self, seq: int) -> Fate | None:
        """None if nothing has replaced it."""
        fate = self._fates[seq]
        while fate and (later := self._fates[fate.successor.seq]):
            fate = later._replace(leads=fate.leads and later.leads)
        return fate


FATES = Projection("fates", Fates(), grow)
