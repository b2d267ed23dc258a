"""A stored session to read, in the pane that shows a live one."""

from __future__ import annotations

from textual.app import ComposeResult

from tether_tui.paint import BLANK, Line
from tether_tui.widgets.pane import Guarded, PaneView
from tether_tui.widgets.rows import Rows
from tether_tui.widgets.views import View


class Reading(View):
    def __init__(self, title: str, pane: Guarded) -> None:
        super().__init__()
        self._heading = Line(("Read-only  ", "accent"), (title, "bold"))
        self._pane = PaneView(pane)

    def compose(self) -> ComposeResult:
        yield from (Rows(lambda width: [self._heading.clip(width), BLANK]), self._pane)

    def press(self, key: str) -> bool:
        scroller = self._pane.scroller
        match key:
            case "up" | "down":
                scroller.scroll_rows(-1 if key == "up" else 1)
            case "pageup":
                scroller.page_up()
            case "pagedown":
                scroller.page_down()
            case "home":
                scroller.to_top()
            case "end":
                scroller.to_end()
            case "left":
                self.close()
            case _:
                return False
        return True

    def hints(self) -> list[str]:
        return ["Esc back", "↑↓ PgUp PgDn Home End scroll"]
