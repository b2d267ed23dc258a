"""Panes whose projections are up to date.

A long log is folded in slices between keys. In a thread, the fold would race with the records that a turn appends.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from tether.session import Log, Projection
from tether_tui.paint.drawn import MISTAKES
from tether_tui.panes import Panes, Placed, Scene
from tether_tui.widgets.pane import Guarded

S = TypeVar("S")

_SLICE = 100
"""Records: about a millisecond."""


class _Probe(Log):
    """An empty log that notes which views are asked of it."""

    def __init__(self, like: Log) -> None:
        super().__init__(like.header)
        self.asked: dict[Projection[Any], None] = {}

    def view(self, projection: Projection[S]) -> S:
        self.asked[projection] = None
        return super().view(projection)


def placed_at(panes: Panes | None, place: str) -> list[tuple[str, Placed]]:
    return [(name, each) for name, each in (panes.ordered() if panes else []) if each.place == place]


async def ready(name: str, placed: Placed, scene: Scene) -> Guarded:
    def rehearse(empty: Scene) -> None:
        pane = placed.make(empty)
        pane.heading(40)
        pane.rows(0, 40)

    source = Guarded(name, partial(placed.make, scene))
    declared: list[Projection[Any]] = source.use(lambda pane: list(pane.projections), [])
    await fold(scene.log, declared or viewed_by(rehearse, scene))
    return source


def viewed_by(draw: Callable[[Scene], object], scene: Scene) -> Iterable[Projection[Any]]:
    probe = _Probe(scene.log)
    if len(scene.log.records) > _SLICE:
        with suppress(*MISTAKES):
            draw(scene._replace(log=probe))
    return probe.asked


async def fold(log: Log, projections: Iterable[Projection[Any]]) -> None:
    with suppress(*MISTAKES):  # it is raised again, and shown, when the view is drawn
        for projection in projections:
            while (seen := log.advance(projection, 0).seen) < len(log.records):
                log.advance(projection, seen + _SLICE)
                await asyncio.sleep(0)
