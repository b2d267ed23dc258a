"""Tables that fit the width: wide columns wrap, and a table too wide even for that becomes a list."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from tether_tui.paint.line import BLANK, Line, Row, Span, cells

_GAP = "   "
_NARROWEST = 8
"""A column is not squeezed below this."""


def table_rows(table: Sequence[Sequence[Line]], aligns: Sequence[str], width: int) -> list[Row]:
    """Rows for a header and its body. Each of `aligns` is "left", "center" or "right"."""
    wanted = [max(map(_wanted, column)) for column in zip(*table, strict=True)]
    room = width - len(_GAP) * (len(wanted) - 1)
    if sum(min(want, _NARROWEST) for want in wanted) > room:
        return _as_list(table, width)
    widths = _share(wanted, room)
    header, *body = (_record(tuple(record), tuple(widths), tuple(aligns)) for record in table)
    rows = [*header, Row(((_GAP.join("─" * size for size in widths), "faint"),))]
    spaced = any(len(record) > 1 for record in body)
    for number, record in enumerate(body):
        rows += [BLANK, *record] if spaced and number else record
    return rows


# A growing table is laid out on every frame, mostly from the same `Line` objects as before.
@lru_cache(maxsize=4096)
def _wanted(cell: Line) -> int:
    return max(cell.cells, 1)


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get what they want, and the others share the rest evenly."""
    widths = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


@lru_cache(maxsize=1024)
def _record(record: tuple[Line, ...], widths: tuple[int, ...], aligns: tuple[str, ...]) -> list[Row]:
    wrapped = (cell.rows(size) for cell, size in zip(record, widths, strict=True))
    rows = []
    for pieces in zip_longest(*wrapped, fillvalue=BLANK):
        spans: list[Span] = []
        owed = 0
        for piece, size, align in zip(pieces, widths, aligns, strict=True):
            spare = size - cells(piece.spans)
            before = {"left": 0, "center": spare // 2, "right": spare}[align]
            owed += before
            if piece.spans:
                spans += [(" " * owed, ""), *piece.spans]
                owed = 0
            owed += spare - before + len(_GAP)
        rows.append(Row(tuple(spans)))
    return rows


def _as_list(table: Sequence[Sequence[Line]], width: int) -> list[Row]:
    header, *body = table
    rows = []
    for record in body or [[Line()] * len(header)]:
        rows.append(BLANK)
        for name, value in zip(header, record, strict=True):
            rows += Line(*name.spans, (": ", "muted"), *value.spans).rows(width)
    return rows[1:]
