"""An event is a name, one payload type and one mode. It is matched by name, so it outlives a reload."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Final, Generic, TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")

Next: TypeAlias = Callable[[], Awaitable[R]]
"""Runs the rest of a waterfall and returns its result."""


class Event:
    def __init__(self, name: str) -> None:
        self.name: Final = name

    @property
    def mode(self) -> str:
        """The method of a Context that sends it."""
        return type(self).__name__.lower()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Emit(Event, Generic[T]):
    """A notice. A listener's error stops the rest and reaches the sender, unless `contained`."""

    def __init__(self, name: str, contained: bool = False) -> None:
        super().__init__(name)
        self.contained: Final = contained


class Bail(Event, Generic[T, R]):
    """A synchronous question. The first answer other than None or False wins."""


class Serial(Event, Generic[T, R]):
    """Like `Bail`, but each listener is awaited."""


class Parallel(Event, Generic[T]):
    """All listeners run at once and to their end. Their errors arrive as one `ExceptionGroup`."""


class Waterfall(Event, Generic[T, R]):
    """Each listener wraps those after it, and decides whether they run."""


class Scope:
    """What an event can be aimed at, such as one agent. Scopes are compared by identity."""

    def __init__(self, name: str, parent: Scope | None = None) -> None:
        self.name: Final = name
        self.parent: Final = parent
        self.lineage: tuple[Scope, ...] = (*parent.lineage, self) if parent else (self,)
        """From the outermost ancestor to this scope."""

    def __repr__(self) -> str:
        return f"Scope({self.name!r})"


class Unaimed(Enum):
    UNAIMED = "unaimed"


UNAIMED: Final = Unaimed.UNAIMED
Aim: TypeAlias = Scope | Unaimed | None
"""A scope reaches its own listeners and its ancestors'; None reaches no scope's; UNAIMED reaches all."""
