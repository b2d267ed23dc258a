"""The mounted entry tree, as other plugins see it. It fails closed: no action without its guards."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from tether.kernel.errors import KernelError
from tether.kernel.services import Service

if TYPE_CHECKING:
    from tether.kernel.context import Context
    from tether.kernel.entries.compose import Composition
    from tether.kernel.entries.rows import Row
    from tether.kernel.fiber import Fiber, State


class NotReady(KernelError):
    """An enabled row that is marked `required` is not ACTIVE."""

    code = "NOT_READY"


class Failed(NamedTuple):
    row: str
    error: Exception


class Move(NamedTuple):
    fiber: str
    old: State
    new: State


class Swapped(NamedTuple):
    outcome: Literal["applied", "refused", "restored", "broken"]
    """`refused`: nothing was touched. `restored`: the old tree runs again. `broken`: going back failed too."""
    started: tuple[str, ...] = ()
    stopped: tuple[str, ...] = ()
    restarted: tuple[str, ...] = ()
    untouched: int = 0
    failures: tuple[Failed, ...] = ()
    """Even an applied swap has some, if rows that were not running before still fail."""
    rollback_failures: tuple[Failed, ...] = ()
    moves: tuple[Move, ...] = ()


class Tree(Protocol):
    @property
    def rows(self) -> tuple[Row, ...]: ...

    @property
    def fibers(self) -> Mapping[str, Fiber]:
        """By row id. A disabled row has none."""

    @property
    def modules(self) -> Mapping[str | Path, ModuleType]:
        """The module in use for each row's name."""

    @property
    def awaited(self) -> Collection[Fiber]:
        """The Fibers that are in use, and that a swap is waiting for."""

    @property
    def swapping(self) -> bool:
        """Whether a swap is moving Fibers now."""

    async def swap(
        self,
        composition: Composition | None = None,
        sources: Sequence[Path] | None = None,
        modules: Mapping[str | Path, ModuleType] | None = None,
        undo: Callable[[], None] = ...,
    ) -> Swapped:
        """Restart the rows that differ, or whose module is among `modules`, once nothing affected is held.

        If one fails, `undo` is called, to put back whatever the caller imported, and the old tree is restored.
        """

    async def settle(self) -> None:
        """Wait while rows load, unload or are swapped."""

    async def admit(self) -> None:
        """Settle, then raise `NotReady` unless all required rows are ACTIVE."""

    def problems(self) -> list[str]:
        """Patch warnings, failed rows and waiting rows, one line each."""

    def sources(self) -> list[Path]:
        """Every patch file, plugin file and plugin folder that is not built in, existing or not."""


TREE: Service[Tree] = Service("tree")
"""The rows that are mounted, and their Fibers."""


async def settled(ctx: Context) -> None:
    """Wait out a swap. Until the caller next awaits, no plugin is missing for the moment."""
    if tree := ctx.get(TREE):
        await tree.settle()


async def admitted(ctx: Context) -> None:
    """As `settled`, before a request or a tool. Raises `NotReady` if a required row is not running."""
    if tree := ctx.get(TREE):
        await tree.admit()
