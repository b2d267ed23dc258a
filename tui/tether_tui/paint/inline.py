"""The Markdown parser, and the text inside a block as a styled line. No URL and no HTML is hidden."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tether_tui.paint.line import Line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_STYLED = 10_000
"""A longer paragraph is data, not prose: it is shown as it is, since parsing it would stall the screen."""
MAX_NESTING = 20
"""Lists and quotes deeper than this are shown flat."""
_MAX_BRACKETS = 6  # each level of unclosed brackets multiplies the parser's work
_ROLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "link"}


@cache
def _parser(nesting: int) -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": nesting})
    # A link definition would change blocks that are already drawn, so it stays text.
    parser.enable(["table", "strikethrough"]).disable("reference")
    # Links are only read here, never followed: show them as they were written.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    return parser


def parse_blocks(source: str) -> list[Token]:
    """Block tokens only. Their text is left to `inline`, which remembers its results."""
    tokens: list[Token] = []
    parser = _parser(5 * MAX_NESTING)  # it drops what lies deeper, so `Painter` must stop first
    parser.block.parse(source, parser, {}, tokens)
    return tokens


def inline(source: str, style: str) -> Line:
    """The text of a paragraph, heading or cell. The line may be shared: do not add to it."""
    return Line((source, style)) if len(source) > MAX_STYLED else _styled(source, style)


@lru_cache(maxsize=4096)
def _styled(source: str, style: str) -> Line:
    line = Line()
    styles = [style]
    url, label_start = "", 0
    for token in _parser(_MAX_BRACKETS).parseInline(source)[0].children or ():
        if token.type == "link_open":
            url, label_start = str(token.attrs["href"]), len(line.spans)
        if token.nesting > 0:
            role = _ROLES[token.tag]
            styles.append(styles[-1] if role in styles[-1] else f"{styles[-1]} {role}")
        elif token.nesting < 0:
            styles.pop()
            if token.tag == "a":
                label = "".join(text for text, _ in line.spans[label_start:])
                if url not in ("", label, f"mailto:{label}"):
                    line.add(f" ({url})", "muted")
        elif token.type == "image":
            line.add(token.content or "image", styles[-1]).add(f" ({token.attrs['src']})", "muted")
        elif token.type == "code_inline":
            line.add(token.content, f"{styles[-1]} code")
        else:
            line.add("\n" if token.tag == "br" else token.content, styles[-1])
    return line
