"""What became of each message: whether the model still sees it, and if not, what it sees in its place."""

from __future__ import annotations

from typing import NamedTuple

from tether.session.projection import Projection, grow
from tether.session.record import Record
from tether.session.surface import Surface


class Fate(NamedTuple):
    successor: Record
    """What is on the surface for it now."""
    leads: bool
    """It was the first of all that the successor replaced, so that is where the successor stands."""


class Fates:
    def __init__(self) -> None:
        self._surface = Surface()
        self._fates: list[Fate | None] = []
        """By seq."""

    def add(self, record: Record) -> None:
        self._fates.append(None)
        for position, node in enumerate(self._surface.add(record)):
            self._fates[node.seq] = Fate(record, position == 0)

    def of(self, seq: int) -> Fate | None:
        """None if nothing has replaced it."""
        fate = self._fates[seq]
        while fate and (later := self._fates[fate.successor.seq]):
            fate = Fate(later.successor, fate.leads and later.leads)
        return fate


FATES = Projection("fates", Fates(), grow)
