"""The draft. Its height is set, not measured, so a key that adds no row lays nothing out."""

from __future__ import annotations

from functools import cache

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import TextArea

from tether_tui.paint import clean

_READLINE = {
    "ctrl+b": "cursor_left",
    "ctrl+f": "cursor_right",
    "alt+b": "cursor_word_left",
    "alt+f": "cursor_word_right",
    "ctrl+h": "delete_left",
    "ctrl+underscore": "undo",
}
_KILLS = ("ctrl+k", "ctrl+u", "ctrl+w")


@cache
def _actions(kind: type[Widget]) -> dict[str, str]:
    return {binding.key: binding.action for binding in Binding.make_bindings(kind.BINDINGS)} | _READLINE


async def edit_with(editor: Widget, key: str) -> None:
    """Do at once what a key is bound to in one of Textual's editors."""
    if action := _actions(type(editor)).get(key):
        await editor.run_action(action)


def pasted(text: str) -> str:
    """Terminals paste a line break as a carriage return."""
    return clean(text.replace("\r\n", "\n").replace("\r", "\n"))


class Composer(TextArea):
    def __init__(self) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False  # no timer runs while the app is idle
        self.earlier: list[str] = []
        """Earlier prompts and cleared drafts, oldest first."""
        self._recalled: int | None = None
        self._killed = ""

    @property
    def recalling(self) -> bool:
        """Whether the draft is an earlier prompt, untouched."""
        return self._recalled is not None and self.text == self.earlier[self._recalled]

    def write(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def put(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)

    def take(self) -> str:
        """Empty the draft. It can be recalled."""
        text = self.text
        if text.strip() and self.earlier[-1:] != [text]:
            self.earlier.append(text)
        self._recalled = None
        self.put("")
        return text

    def give_back(self, texts: list[str]) -> None:
        """Put messages that were not sent before whatever has been typed since."""
        if texts:
            self.put("\n\n".join(filter(None, [*map(pasted, texts), self.text])))

    def recall(self, step: int) -> None:
        at = step + (self._recalled if self._recalled is not None and self.recalling else len(self.earlier))
        if at >= 0:
            self._recalled = at if at < len(self.earlier) else None
            self.put("" if self._recalled is None else self.earlier[at])

    def continues_line(self) -> bool:
        """Turn a backslash before the cursor into a line break, if there is one."""
        row, column = self.cursor_location
        if found := self.document[row][:column].endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column), maintain_selection_offset=False)
        return found

    async def press(self, key: str) -> None:
        if key == "ctrl+y":
            self.write(self._killed)
            return
        before = self.text
        await edit_with(self, key)
        if key in _KILLS and (gone := len(before) - len(self.text)):
            start = len(self.get_text_range((0, 0), self.cursor_location))
            self._killed = before[start : start + gone]

    def fit(self) -> None:
        """Grow with the draft, up to a third of the screen."""
        self.styles.height = max(1, min(self.wrapped_document.height, self.app.size.height // 3))

    def on_resize(self) -> None:
        self.call_later(self._refit)  # after the base class has wrapped the text again

    def _refit(self) -> None:
        self.fit()
        self.scroll_cursor_visible()
