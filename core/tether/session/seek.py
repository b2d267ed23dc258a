"""A log that can be wound to any record. Its views there are those of a fresh fold, at the cost of a short one.

Each projection's state is put by at intervals. Checkpoints share whatever cannot change, so a long list that
only grows is held once, and no fold has to know about any of this.
"""

from __future__ import annotations

import io
import pickle
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from pydantic import BaseModel

from tether.session.log import Folded, Log
from tether.session.projection import Projection
from tether.session.record import Record
from tether.session.types import USER_MESSAGE

STRIDE = 200
"""Records between checkpoints: the most that a seek folds."""
_RUN = 512
"""Items of a list that are shared as one."""

_Run = list[Any]


class Reel(Log):
    """It holds the records up to its cursor, and never changes the log that it was made from."""

    def __init__(self, log: Log, stride: int = STRIDE) -> None:
        super().__init__(log.header)
        self.whole = Log(log.header, log.records)
        self._checkpoints: dict[Projection[Any], list[_Checkpoint]] = {}
        self._failed: set[Projection[Any]] = set()
        self._runs: dict[tuple[int, int], _Run] = {}
        self._seqs: dict[str, list[int]] = {}
        for record in self.whole.records:
            self._seqs.setdefault(record.type, []).append(record.seq)
        # A summary takes as long to fold as all that it hides, so no seek should have to.
        records = self.whole.records
        summaries = (seq + 1 for seq in self.seqs(USER_MESSAGE.name) if records[seq].placement != "append")
        self._stops = sorted({*range(stride, len(records), stride), *summaries, len(records) + 1})
        """How many records each checkpoint has seen. The last is never made."""

    @property
    def at(self) -> int:
        return len(self._records) - 1

    @property
    def last(self) -> int:
        return len(self.whole.records) - 1

    @property
    def reach(self) -> int:
        """The last seq to which a seek is quick, for every view that has been asked for."""
        counts = (len(kept) for each, kept in self._checkpoints.items() if each not in self._failed)
        return self._stops[min(counts, default=-1)] - 2

    def seqs(self, kind: str) -> Sequence[int]:
        """Of the records of one type, in the whole log."""
        return self._seqs.get(kind, ())

    def seek(self, seq: int) -> None:
        records = self.whole.records
        self._records = list(records[: seq + 1])
        self._latest = {
            kind: records[seqs[found - 1]]
            for kind, seqs in self._seqs.items()
            if (found := bisect_right(seqs, seq))
        }
        for projection, folded in list(self.folded.items()):
            if folded.seen > seq + 1:
                del self.folded[projection]

    def advance(self, projection: Projection[Any], count: int) -> Folded:
        kept = self._checkpoints.setdefault(projection, [])
        number = min(bisect_right(self._stops, min(count, len(self._records))), len(kept)) - 1
        if number >= 0 and self._stops[number] > self.folded.get(projection, Folded(None, 0)).seen:
            self.folded[projection] = Folded(kept[number].state(), self._stops[number])
        return super().advance(projection, count)

    def index(self) -> bool:
        """Extend `reach` by a few milliseconds' work. Returns False if there was none to do."""
        if (reach := self.reach) >= self.last:
            return False
        for projection, kept in self._checkpoints.items():
            if self._stops[len(kept)] == reach + 2 and projection not in self._failed:
                try:
                    kept.append(_Checkpoint(self.whole.advance(projection, reach + 2).state, self._runs))
                except Exception:  # it is folded the long way, which raises again for whoever views it
                    self._failed.add(projection)
        return True


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, share: Callable[[object], int | None]) -> None:
        super().__init__(file)
        self._share = share

    def persistent_id(self, value: object) -> int | None:
        return self._share(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: Sequence[object]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, number: int) -> object:
        return self._shared[number]


class _Checkpoint:
    """A pickle that never leaves the process, and refers to what is constant instead of copying it."""

    def __init__(self, state: object, runs: dict[tuple[int, int], _Run]) -> None:
        self._shared: list[tuple[object, list[_Run] | None]] = []
        buffer = io.BytesIO()
        _Pickler(buffer, partial(self._share, runs, {})).dump(state)
        self._pickled = buffer.getvalue()

    def state(self) -> Any:
        """A new one each time, which may be folded further."""
        shared = [value if runs is None else _joined(runs) for value, runs in self._shared]
        return _Unpickler(io.BytesIO(self._pickled), shared).load()

    def _share(
        self, known: dict[tuple[int, int], _Run], met: dict[int, tuple[int, object]], value: object
    ) -> int | None:
        if id(value) not in met:
            if type(value) is list and (runs := _split(value, known)) is not None:
                self._shared.append((None, runs))
            elif not isinstance(value, _PLAIN) and _constant(value):
                self._shared.append((value, None))
            else:
                return None
            met[id(value)] = len(self._shared) - 1, value  # held, or its id could be used again
        return met[id(value)][0]


_PLAIN = str, bytes, int, float, type(None)


def _constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_constant, value))
    if isinstance(value, (*_PLAIN, Record, type, FunctionType)):
        return True
    return isinstance(value, BaseModel) and bool(value.model_config.get("frozen"))


def _split(items: list[Any], known: dict[tuple[int, int], _Run]) -> list[_Run] | None:
    """In runs, of which those that an earlier checkpoint has are used again. None if an item can change."""
    runs = []
    for start in range(0, len(items), _RUN):
        run = items[start : start + _RUN]
        key = id(run[0]), start
        if known.get(key) != run:
            if not all(map(_constant, run)):
                return None
            known[key] = run
        runs.append(known[key])
    return runs


def _joined(runs: list[_Run]) -> list[Any]:
    items: list[Any] = []
    for run in runs:
        items += run
    return items
