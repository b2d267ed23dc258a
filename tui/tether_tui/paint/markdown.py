"""Markdown that may still be growing. However it arrives, the rows are those of the whole text.

Only the source that can still change is parsed again: a block or list item is settled once the next
has surely begun, and the finished lines of an open fence are lifted out of the source.
"""

import re

from tether.safe import clean
from tether_tui.paint.blocks import Block, Lifted, Painter, parse
from tether_tui.paint.line import BLANK, Part, Row, as_spans

_TABLE_RULE = re.compile(r"[ \t|:-]+")


class Markdown:
    """Draws one text. Keep the object while the text grows, and a call costs only what is new.

    `margin` goes before every row. `style` is that of plain text, such as "muted" for thinking.
    """

    def __init__(self, *, margin: Part = "", style: str = "") -> None:
        self._margin = as_spans(margin)
        self._style = style
        self._restart(0)

    def _restart(self, width: int) -> None:
        self._width = width
        self._read = ""  # the whole lines seen so far
        self._lines: list[str] = []  # those of them that are not settled, made safe
        self._lifted: dict[int, Lifted] = {}  # by the line that opens the fence
        self._settled: list[Row] = []
        self._gap = False  # whether a blank row comes after the settled rows

    def rows(self, text: str, width: int) -> list[Row]:
        """All the rows of `text`. A new width, or a text that does not extend the last, starts over."""
        if width != self._width or not text.startswith(self._read):
            self._restart(width)
        whole = text.rfind("\n") + 1
        if whole > len(self._read):
            self._lines += clean(text[len(self._read) : whole - 1]).split("\n")
            self._read = text[:whole]
        lines = [*self._lines, clean(text[whole:])]
        blocks = parse("\n".join(lines))
        painter = Painter(lines, self._lifted, width, self._style)

        rows: list[Row] = []
        settled_lines = settled_rows = 0
        for number, block in enumerate(blocks):
            gap = painter.gap(block) if number else self._gap
            if number and _has_begun(block, lines):
                settled_lines, settled_rows, self._gap = block.start, len(rows), gap
            if gap:
                rows.append(BLANK._replace(margin=self._margin))
            rows += painter.rows(block, self._margin, self._margin)
        result = self._settled + rows

        if blocks:
            self._lift(blocks[-1])
        self._settled += rows[:settled_rows]
        del self._lines[:settled_lines]
        self._lifted = {at - settled_lines: held for at, held in self._lifted.items() if at >= settled_lines}
        return result

    def _lift(self, block: Block) -> None:
        """Take the finished lines of a final fence out of the source.

        Its first and last lines stay, since the parser looks at them to tell what is around it.
        """
        while block.children:
            block = block.children[-1]
        if block.kind != "fence":
            return
        lines = block.code[: len(self._lines) - block.start - 1][1:-1]
        if lines:
            lifted = self._lifted.setdefault(block.start, Lifted())
            lifted.lines += lines
            lifted.size += sum(len(line) + 1 for line in lines)
            del self._lines[block.start + 2 : block.start + 2 + len(lines)]


def _has_begun(block: Block, lines: list[str]) -> bool:
    """Whether a block starts here whatever follows, and reads the same without the text above it."""
    whole = len(lines) - 1 - block.start
    if whole < 2:  # a second line can make a table of the first, or unmake one
        after_blank = not lines[block.start - 1].strip(" \t")
        return after_blank and block.kind != "list_item" and (whole > 0 or lines[block.start][:1].isalpha())
    return block.kind != "list_item" or not _TABLE_RULE.fullmatch(lines[block.start + 1])
