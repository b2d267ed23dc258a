"""A projection is a fold over records, with no clock and no I/O, so a live run and a replay agree."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Generic, Protocol, TypeVar

from tether.session.record import Record

S = TypeVar("S")


class Projection(Generic[S]):
    """`fold` may return a new state or change the one it is given: each log gets its own copy of `initial`."""

    def __init__(self, name: str, initial: S, fold: Callable[[S, Record], S]) -> None:
        self.name = name
        self.initial = initial
        self.fold = fold

    def start(self) -> S:
        return copy.deepcopy(self.initial)

    def over(self, records: Iterable[Record]) -> S:
        state = self.start()
        for record in records:
            state = self.fold(state, record)
        return state


class Growing(Protocol):
    def add(self, record: Record) -> object: ...


G = TypeVar("G", bound=Growing)


def grow(state: G, record: Record) -> G:
    """The fold of a state that changes in place."""
    state.add(record)
    return state
