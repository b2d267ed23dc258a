"""Measure and cut safe text in terminal cells. A cut never falls inside a character."""

from collections.abc import Iterator

from rich.cells import cell_len, get_character_cell_size, split_graphemes

from tether.safe import one_line

ELLIPSIS = "…"
_NEVER_STARTS_A_ROW = "，。、；：！？）》」』】”’"
_MAX_CHARACTERS_PER_CELL = 8  # bounds the work on a flood of combining marks


def fit(text: str, width: int, start: int = 0) -> int:
    """The end of the longest run from `start` that takes at most `width` cells."""
    width = max(width, 0)
    if text[start : start + width + 1].isascii():
        return min(start + width, len(text))
    window = text[start : start + (width + 1) * _MAX_CHARACTERS_PER_CELL]
    if "\u200d" in window or "\ufe0f" in window:  # emoji sequences are not the sum of their parts
        sizes = ((begin, size) for begin, _, size in split_graphemes(window)[0])
    else:
        sizes = ((at, get_character_cell_size(character)) for at, character in enumerate(window))
    for at, size in sizes:
        width -= size
        if width < 0:
            return start + at
    return start + len(window)


def breaks(text: str, width: int, *, words: bool = True) -> Iterator[tuple[int, int]]:
    """The (start, end) of each row of one line. Only the spaces at a break lie between two rows."""
    start = 0
    while (end := max(fit(text, width, start), start + 1)) < len(text):
        following = end
        if words:
            following = end = _word_break(text, start, end)
            while following < len(text) and text[following] == " ":
                following += 1
        yield start, end
        start = following
    if start < len(text) or not text:
        yield start, len(text)


def _word_break(text: str, start: int, end: int) -> int:
    """The last place up to `end` that is at a space or beside a wide character; else `end`."""
    space = text.rfind(" ", start, end + 1)
    if not text[max(space, start) : end + 1].isascii():
        for at in range(end, max(space, start), -1):
            before, after = map(get_character_cell_size, text[at - 1 : at + 1])
            joined = not after or text[at - 1] == "\u200d" or text[at] in _NEVER_STARTS_A_ROW
            if 2 in (before, after) and not joined:
                return at
    return space if space > start and not text[start:space].isspace() else end


def shorten_path(path: str, width: int) -> str:
    """Fit a path in `width` cells by cutting out its middle; the file's name is the last to go."""
    path = one_line(path)
    if cell_len(path) <= width:
        return path
    if width < 1:
        return ""
    room = width - 1
    name = cell_len(path.rpartition("/")[2]) + 1
    tail_room = max(name, room * 2 // 3) if name <= room else room // 2
    tail = path[len(path) - fit(path[::-1], tail_room) :]
    tail = tail[max(tail.find("/"), 0) :]
    return path[: fit(path, room - cell_len(tail))] + ELLIPSIS + tail
