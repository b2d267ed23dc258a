"""Text in, rows of cells out. Nothing here meets a markup parser, so outside text stays text.

A `Row` names its styles by role and holds no colours: it outlives a theme change, and a `Palette`
turns it into a strip when it is shown.

    Line(("✓ ", "success"), "read  ", (path, "muted")).clip(width, margin="  ")  # one row
    Line(prompt).wrap(width, margin=("› ", "accent"))                            # hanging indent
    Markdown(margin="  ").rows(reply, width)       # keep the object while the reply grows
    diff_rows(patch, width, margin="      ")
"""

from tether.safe import clean, one_line, reveal
from tether_tui.paint.cells import shorten_path
from tether_tui.paint.diff import diff_counts, diff_rows
from tether_tui.paint.figures import duration, quantity
from tether_tui.paint.line import BLANK, Line, Part, Row, Span
from tether_tui.paint.markdown import Markdown
from tether_tui.paint.palette import Palette

__all__ = [
    "BLANK",
    "Line",
    "Markdown",
    "Palette",
    "Part",
    "Row",
    "Span",
    "clean",
    "diff_counts",
    "diff_rows",
    "duration",
    "one_line",
    "quantity",
    "reveal",
    "shorten_path",
]
