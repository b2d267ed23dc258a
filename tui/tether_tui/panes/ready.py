"""Panes whose projections are up to date. A long log takes a while, so it is folded in a thread."""

from __future__ import annotations

import asyncio
from functools import partial

from tether_tui.panes import Panes, Placed, Scene
from tether_tui.widgets.pane import Guarded


async def main_pane(panes: Panes | None, scene: Scene) -> Guarded:
    placed = _placed(panes, "main")
    return await _ready(*placed[-1], scene) if placed else Guarded()


async def side_panes(panes: Panes | None, scene: Scene) -> list[tuple[Guarded, int | str]]:
    """Each with its height."""
    return [(await _ready(name, each, scene), each.height) for name, each in _placed(panes, "side")]


def _placed(panes: Panes | None, place: str) -> list[tuple[str, Placed]]:
    return [(name, each) for name, each in (panes.ordered() if panes else []) if each.place == place]


async def _ready(name: str, placed: Placed, scene: Scene) -> Guarded:
    source = Guarded(name, partial(placed.make, scene))
    await asyncio.to_thread(source.use, lambda pane: [scene.log.view(each) for each in pane.projections], [])
    return source
