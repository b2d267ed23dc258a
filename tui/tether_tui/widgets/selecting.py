"""Mouse selection over a viewport. It is kept by block and row, so it holds while the view moves."""

import sys
from collections.abc import Sequence

from textual.geometry import Offset
from textual.selection import Selection

from tether_tui.widgets.viewport import Place, Viewport

_ROWS_PER_BLOCK = 1 << 32


def line_of(place: Place) -> int:
    """The y by which Textual knows a row. Lower numbers are left for rows of the view: see `bounded`."""
    return (place.block + 1) * _ROWS_PER_BLOCK + place.row


def bounded(selection: Selection, view: Sequence[Place]) -> Selection:
    """The selection with both its ends on rows.

    Textual gives no offset for an end outside the widget, and a row of the view for one in its padding.
    """
    start = Offset(0, 0) if selection.start is None else selection.start
    end = Offset(sys.maxsize, len(view)) if selection.end is None else selection.end
    return Selection.from_offsets(
        *(
            Offset(x, y if y >= _ROWS_PER_BLOCK else line_of(view[min(y, len(view) - 1)]))
            for x, y in (start, end)
        )
    )


def selected_range(selection: Selection, place: Place) -> tuple[int, int] | None:
    """The characters of one row that a bounded selection covers."""
    span = selection.get_span(line_of(place))
    return span and (span[0], sys.maxsize if span[1] < 0 else span[1])


def selected_text(selection: Selection, viewport: Viewport) -> str:
    """The source of a bounded selection, without margins, padding or the breaks that wrapping made."""
    assert selection.start is not None
    pieces = []
    for place, row in viewport.onwards(Place(*divmod(selection.start.y - _ROWS_PER_BLOCK, _ROWS_PER_BLOCK))):
        span = selected_range(selection, place)
        if span is None:
            break
        pieces += [row.joint, row.copy(*span)]
    return "".join(pieces[1:])
