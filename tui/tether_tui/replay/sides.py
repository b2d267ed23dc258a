"""What the human saw and what the model saw, item beside item."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import Any, Literal

from tether.agent.preamble import derive_request
from tether.session import SURFACE, Projection
from tether.session.views import PRESSURE, TRANSCRIPT
from tether.session.views.fates import FATES
from tether_tui.paint import BLANK, Line, Row, Span, quantity
from tether_tui.paint.line import cells, plain
from tether_tui.paint.syntax import highlight
from tether_tui.panes import Pane, Scene
from tether_tui.replay.seen import Seen
from tether_tui.replay.timeline import Timeline
from tether_tui.widgets.pane import Guarded

Shown = Literal["both", "human", "model"]

_DIVIDER: Span = " │ ", "rule"


class Sides(Pane):
    """It has the transcript pane's blocks. A message that the human never saw joins the item before it."""

    projections: Sequence[Projection[Any]] = (FATES, PRESSURE, SURFACE, TRANSCRIPT)

    def __init__(self, scene: Scene, human: Guarded, timeline: Timeline) -> None:
        super().__init__(scene)
        self.shown: Shown = "both"
        self._human = human
        self._timeline = timeline
        self._unfolded: set[int] = set()

    def __len__(self) -> int:
        return max(len(self._human), 1 + len(self.log.view(TRANSCRIPT)))

    def version(self, index: int) -> Hashable:
        human = self._human.version(index) if index < len(self._human) else None
        return len(self.log.records), self.shown, index in self._unfolded, human

    def click(self, index: int) -> None:
        self._unfolded ^= {index}
        self._human.use(lambda pane: pane.click(index), None)

    def heading(self, width: int) -> list[Line]:
        left, right = self._widths(width)
        human = Line(("Human saw", "bold")).clip(left)
        model = Line(("Model saw  ", "bold"), (self._request(), "muted")).clip(right)
        return [Line(*row.spans) for row in self._beside([human], [model], left)]

    def rows(self, index: int, width: int) -> list[Row]:
        left, right = self._widths(width)
        human = self._human.rows(index, left) if index < len(self._human) else ()
        gap = [BLANK] if human and human[0] == BLANK else []
        model = Seen(self.log, self._timeline.repaired, right, whole=index in self._unfolded).rows(index)
        return self._beside(human, gap + model, left)

    def _widths(self, width: int) -> tuple[int, int]:
        if self.shown != "both":
            return width, width
        room = width - len(_DIVIDER[0])
        return room // 2, room - room // 2

    def _beside(self, human: Sequence[Row], model: Sequence[Row], left: int) -> list[Row]:
        if self.shown != "both":
            return list(human if self.shown == "human" else model)
        pairs = zip_longest(human, model, fillvalue=BLANK)
        return [Row((*_padded(one, left), _DIVIDER, *other.margin, *other.spans)) for one, other in pairs]

    def _request(self) -> str:
        if (request := derive_request(self.log)) is None:
            return ""
        seq, sent = len(self.log.records) - 1, self._timeline.requests
        number = self._timeline.request(seq)
        name = f"request {number + 1}" if number < len(sent) else "next request"
        if number < len(sent) and seq != sent[number]:
            name += " so far" if seq < sent[number] else " and its reply"
        return f"{name}, ~{quantity(self.log.view(PRESSURE).total)}, {len(request.tools)} tools"


def _padded(row: Row, width: int) -> tuple[Span, ...]:
    """A row has one language and one fill, so half of one must spell them out."""
    spans = highlight(plain(row.spans), row.language, row.fill) if row.language else row.spans
    return *row.margin, *spans, (" " * (width - cells((*row.margin, *spans))), row.fill)
