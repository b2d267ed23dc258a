"""A fork is a new session that starts with another's records, up to a point where no turn is open."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tether.host import UsageError
from tether.kernel import Parallel
from tether.session.header import Header, now_ms
from tether.session.log import Log
from tether.session.record import Record
from tether.session.types import END_SEED, TURN_END, TURN_START, EndSeed


class Forked(NamedTuple):
    """The side folders of both. A plugin brings along the files that inherited records refer to."""

    parent: Path
    child: Path


SESSION_FORKED: Parallel[Forked] = Parallel("session/forked")
"""A fork was made. A plugin copies its side files now."""


def seed(parent: Log, cwd: Path, at: int | None) -> tuple[Header, list[Record]]:
    """`at` is the last seq to inherit. By default it is the latest at which no turn is open."""
    records, last = parent.records, len(parent.records) - 1
    if at is None:
        opened = _open_turn(records, last)
        at = last if opened is None else opened - 1
    elif not 0 <= at <= last:
        raise UsageError(f"There is no seq {at}: the session ends at {last}.")
    elif (opened := _open_turn(records, at)) is not None:
        end = next((record.seq for record in records[at:] if record.type == TURN_END.name), None)
        nearest = " or ".join(str(seq) for seq in (opened - 1, end) if seq is not None and seq >= 0)
        raise UsageError(f"Seq {at} is inside an open turn." + (f" Fork at {nearest}." if nearest else ""))
    header = Header.new(str(cwd)).model_copy(update={"parent_session": parent.id, "is_seeded": True})
    return header, [*records[: at + 1], END_SEED.make(EndSeed(inherited=True), at + 1, now_ms())]


def _open_turn(records: Sequence[Record], at: int) -> int | None:
    """The seq at which the turn began that is still open after `at`."""
    for seq in range(at, -1, -1):
        if records[seq].type in (TURN_START.name, TURN_END.name):
            return seq if records[seq].type == TURN_START.name else None
    return None
