"""The `panes` row. A pane draws a `Scene` and nothing else, so it shows a stored log as it shows a live one.

class Turns(Pane):
    def rows(self, index: int, width: int) -> list[Row]:
        return Line(f"{self.log.view(STATS).turns} turns").wrap(width)

def apply(ctx: Context, config: object) -> None:
    ctx.use(PANES).register("turns", Turns, height=1)
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple

from tether.kernel import Context, Disposer, Emit, PerCaller, Registry, Service
from tether.session import Projection
from tether_tui.paint import Line, Row
from tether_tui.panes.scene import Scene

__all__ = ["PANES", "PANES_CHANGE", "Pane", "Panes", "Placed", "Scene"]

PANES: Service[Panes] = Service("panes")
PANES_CHANGE: Emit[None] = Emit("panes/change", contained=True)


class Pane:
    """A run of blocks, of which only those in view are drawn. By default it is one, redrawn with each record."""

    projections: Sequence[Projection[Any]] = ()
    """Folded in a thread before a resumed session is shown."""

    def __init__(self, scene: Scene) -> None:
        self.log, self.cwd, self.live = scene
        self.room = 0
        """How many rows are in view."""

    def __len__(self) -> int:
        return 1

    def version(self, index: int) -> Hashable:
        """A cheap value that differs whenever the block's rows would."""
        return len(self.log.records), self.room

    def rows(self, index: int, width: int) -> Sequence[Row]:
        return ()

    def heading(self, width: int) -> Sequence[Line]:
        """Rows that stay above the blocks."""
        return ()

    def summary(self) -> Line:
        """A few words for the one line that a narrow screen has for all side panes."""
        return Line()

    def click(self, index: int) -> None:
        """The user clicked a block."""


class Placed(NamedTuple):
    make: Callable[[Scene], Pane]
    place: Literal["main", "side"]
    order: int
    height: int | str


class Panes:
    def __init__(self, ctx: Context, panes: Registry[Placed]) -> None:
        self._ctx = ctx
        self._panes = panes

    def register(
        self,
        name: str,
        make: Callable[[Scene], Pane],
        *,
        place: Literal["main", "side"] = "side",
        order: int = 100,
        height: int | str = "1fr",
    ) -> Disposer:
        """`height` is in rows, or a share of the rest such as `2fr`. The last `main` pane in order is shown."""
        if not (isinstance(height, int) or (height.endswith("fr") and height[:-2].isdecimal())):
            raise ValueError(f"{height!r} is no height: give a number of rows, or a share such as '2fr'")
        return self._panes.add(self._ctx, name, Placed(make, place, order, height))

    def ordered(self) -> list[tuple[str, Placed]]:
        return sorted(self._panes.visible().items(), key=lambda item: item[1].order)


def apply(ctx: Context, config: object) -> None:
    panes: Registry[Placed] = Registry("pane", lambda: ctx.emit(PANES_CHANGE, None))
    ctx.provide(PANES, PerCaller(lambda caller: Panes(caller, panes)))
