"""A few rows that do not scroll. Only a change in their number lays out the screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from textual.strip import Strip
from textual.widget import Widget

from tether_tui.paint import BLANK, Line, Palette, Row


class Rows(Widget):
    """Shows what `draw` returns for its width. Call `redraw()` when that may have changed."""

    DEFAULT_CSS = "Rows { width: 1fr; height: 0; }"
    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], Sequence[Row]], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.rows: Sequence[Row] = ()
        self._draw = draw
        self._palette: Palette | None = None

    def redraw(self) -> None:
        if not self.is_attached:
            return
        # A widget with no height has no width either, until it is next laid out.
        rows = self._draw(self.size.width or self.app.size.width)
        if rows != self.rows:
            if len(rows) != len(self.rows):
                self.styles.height = len(rows)
            self.rows = rows
            self.refresh()

    def render_line(self, y: int) -> Strip:
        palette = self._palette = self._palette or Palette.of(self.app)
        return palette.strip(self.rows[y] if y < len(self.rows) else BLANK, self.size.width, self.rich_style)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette = None

    def on_mount(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()


def rule(width: int) -> list[Row]:
    return [Line(("─" * width, "rule")).clip(width)]
