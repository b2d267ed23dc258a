"""A unified diff as numbered rows. It may be up for approval, so hidden characters are spelled out."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice
from typing import NamedTuple

from tether.safe import reveal
from tether_tui.paint.line import Line, Part, Row, Span, as_spans, cells, indented

_HUNK = re.compile(r"@@ -(\d{1,18})(?:,(\d{1,18}))? \+(\d{1,18})(?:,(\d{1,18}))? @@")
_WORD = re.compile(r"[A-Za-z0-9_]+|\s+|.")
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error"), " ": ("", "")}
_NOTE = "\\"
# Comparing words takes quadratic time, so only so many pairs of lines, of such a length, get it.
_MAX_PAIRS, _MAX_PAIR_LENGTH = 200, 600


class _Entry(NamedTuple):
    sign: str
    number: int
    text: str


def diff_counts(diff: str) -> tuple[int, int]:
    """How many lines the diff of one file adds, and how many it removes."""
    signs = [entry.sign for entry in _entries(diff)]
    return signs.count("+"), signs.count("-")


def diff_rows(diff: str, width: int, *, margin: Part = "") -> list[Row]:
    """The diff of one file as rows like `41 + text`, each after `margin`. File headers are left out."""
    entries = list(_entries(diff))
    digits = len(str(max((entry.number for entry in entries), default=0)))
    marked: dict[int, list[Span]] = {}
    for old, new in islice(_pairs(entries), _MAX_PAIRS):
        if words := _changed_words(entries[old].text, entries[new].text):
            marked[old], marked[new] = words
    lead = as_spans(margin)
    room = width - cells(lead) - digits - 3
    rows = []
    for index, (sign, number, text) in enumerate(entries):
        if sign == _NOTE:
            rows.append(Line((text, "muted")).clip(width - cells(lead), margin=" " * (digits + 3)))
            continue
        ground, ink = _LOOKS[sign]
        gutter = ((f"{number:>{digits}} ", f"{ground} muted"), (f"{sign} ", f"{ground} {ink}"))
        line = Line(*marked.get(index, [(text, ground or "muted")]))
        wrapped = (row._replace(fill=ground) for row in line.rows(room, words=False))
        rows += indented(wrapped, gutter, ((" " * (digits + 3), ground),))
    return indented(rows, lead, lead)


def _entries(diff: str) -> Iterator[_Entry]:
    old = new = old_end = new_end = hunks = 0
    for line in diff.removesuffix("\n").split("\n"):
        sign, text = line[:1], reveal(line[1:].removesuffix("\r"))
        if hunk := _HUNK.match(line):
            if hunks:
                yield _Entry(_NOTE, 0, "…")
            hunks += 1
            old, old_size, new, new_size = map(int, hunk.groups("1"))
            old_end, new_end = old + old_size, new + new_size
        elif sign == _NOTE:
            yield _Entry(_NOTE, 0, text.strip())
        elif old < old_end or new < new_end:  # only the counts tell a removed `-- x` from a header
            sign = sign if sign in _LOOKS else " "
            yield _Entry(sign, old if sign == "-" else new, text)
            old += sign != "+"
            new += sign != "-"


def _pairs(entries: list[_Entry]) -> Iterator[tuple[int, int]]:
    """The index of each removed line with that of the added line in its place."""
    removed: list[int] = []
    lines = (index for index, entry in enumerate(entries) if entry.sign != _NOTE)
    for sign, group in groupby(lines, lambda index: entries[index].sign):
        run = list(group)
        if sign == "+":
            yield from zip(removed, run, strict=False)
        removed = run if sign == "-" else []


def _changed_words(old: str, new: str) -> tuple[list[Span], list[Span]] | None:
    """Both lines with the words that differ marked, unless they have too little in common."""
    if len(old) + len(new) > _MAX_PAIR_LENGTH:
        return None
    before, after = _WORD.findall(old), _WORD.findall(new)
    removed: list[Span] = []
    added: list[Span] = []
    shared = 0
    for tag, a, a_end, b, b_end in SequenceMatcher(None, before, after).get_opcodes():
        was, now = "".join(before[a:a_end]), "".join(after[b:b_end])
        # A lone space between two changes reads better as part of them.
        same = tag == "equal" and not (was == " " and a > 0 and a_end < len(before))
        shared += len(was.strip()) if same else 0
        removed.append((was, "removed" if same else "removed-word"))
        added.append((now, "added" if same else "added-word"))
    return (removed, added) if 2 * shared >= min(len(old.strip()), len(new.strip())) else None
