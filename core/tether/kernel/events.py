"""An event is a name, one payload type and one mode. It is matched by name, so it outlives a reload."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Final, Generic, NamedTuple, TypeAlias, TypeVar

from tether.kernel.code import constructing_module, is_built_in

T = TypeVar("T")
R = TypeVar("R")

Next: TypeAlias = Callable[[], Awaitable[R]]
"""Runs the rest of a waterfall and returns its result."""


class Declaration(NamedTuple):
    event: Event
    module: str


BUILT_IN: dict[str, Declaration] = {}
"""The events that tether declares, by name."""
RECORD_NAMES: set[str] = set()
"""Those of tether's record types, which are easily taken for events."""


def how_to_import(name: str) -> str:
    event, module = BUILT_IN[name]
    for source in (".".join(module.split(".")[:2]), module):
        for constant, value in getattr(sys.modules.get(source), "__dict__", {}).items():
            if value is event:
                return f"`from {source} import {constant}`"
    return f"which is in {module}"


class Event:
    def __init__(self, name: str) -> None:
        self.name: Final = name
        if is_built_in(module := constructing_module()):
            BUILT_IN[name] = Declaration(self, module)
        elif (first := BUILT_IN.get(name)) and type(first.event) is not type(self):
            raise TypeError(
                f"{self!r} has the wrong mode: tether declares it as {type(first.event).__name__}. "
                f"Use its constant, {how_to_import(name)}, or choose another name"
            )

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
    """Each listener wraps those after it, and decides whether they run. If `optional`, None is a result."""

    def __init__(self, name: str, optional: bool = False) -> None:
        super().__init__(name)
        self.optional: Final = optional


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
