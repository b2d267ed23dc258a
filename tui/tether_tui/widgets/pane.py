"""The place of one pane. Whatever the pane raises is shown there, and the rest of the screen goes on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, TypeVar

from textual.app import ComposeResult
from textual.widget import Widget

from tether.kernel.errors import describe
from tether_tui.paint import Line, Row
from tether_tui.widgets.rows import Rows
from tether_tui.widgets.scroller import Scroller

if TYPE_CHECKING:
    from tether_tui.panes import Pane

T = TypeVar("T")


class Guarded:
    """A pane as a scroller's source. Once it has raised, each of its blocks is empty but the last."""

    def __init__(self, name: str = "", make: Callable[[], Pane] | None = None) -> None:
        self.pane: Pane | None = None
        self._name = name
        self._failure = ""
        self._length = 0
        try:
            self.pane = make() if make else None
        except Exception as error:
            self._fail(error)

    def use(self, ask: Callable[[Pane], T], otherwise: T) -> T:
        try:
            return otherwise if self.pane is None else ask(self.pane)
        except Exception as error:
            self._fail(error)
            return otherwise

    def __len__(self) -> int:
        self._length = self.use(len, self._length)
        return max(self._length, bool(self._failure))

    def version(self, index: int) -> Hashable:
        return self.use(lambda pane: (pane.version(index),), None)

    def rows(self, index: int, width: int) -> Sequence[Row]:
        rows: Sequence[Row] = self.use(lambda pane: list(pane.rows(index, width)), [])
        if not all(isinstance(row, Row) for row in rows):
            self._fail(TypeError("`rows` must return Row objects, such as those of Line(text).wrap(width)"))
        if not self._failure:
            return rows
        return Line(self._failure).wrap(width, margin=("✗ ", "error")) if index == len(self) - 1 else ()

    def _fail(self, error: Exception) -> None:
        self.pane, self._failure = None, f"The pane {self._name} failed: {describe(error)}"


class PaneView(Widget):
    DEFAULT_CSS = "PaneView { height: 1fr; }"

    def __init__(self, source: Guarded, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.source = source
        self.scroller = Scroller(source)
        self._heading = Rows(self._heading_rows)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.scroller)

    def show(self, source: Guarded, shift: int | None = None) -> None:
        self.source = source
        self.scroller.show(source, shift=shift)

    def redraw(self) -> None:
        if self.source.pane is not None:
            self.source.pane.room = self.scroller.size.height
        self._heading.redraw()
        self.scroller.changed()

    def _heading_rows(self, width: int) -> list[Row]:
        """The scroller keeps its last column for itself, and a heading lines up with it."""
        return self.source.use(lambda pane: [line.clip(width - 1) for line in pane.heading(width - 1)], [])

    def on_resize(self) -> None:
        self.call_after_refresh(self.redraw)

    def on_scroller_clicked(self, event: Scroller.Clicked) -> None:
        self.source.use(lambda pane: pane.click(event.index), None)
        self.scroller.changed(keep=event.index)
