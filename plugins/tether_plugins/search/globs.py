"""Glob patterns, matched a segment at a time so that none can backtrack for long.

The walker's own globs are of no use here: whatever they match is searched even if git ignores it.
"""

import fnmatch
import re
from collections.abc import Callable, Sequence

from tether.tools import ToolError

MAX_ALTERNATIVES = 100
MAX_LENGTH = 1000
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")

_Segment = Callable[[str], object] | None
"""None stands for `**`."""


def split_root(pattern: str) -> tuple[str, str]:
    """A pattern that starts outside the searched folder, as the folder that it names and the rest."""
    if not pattern.startswith(("/", "~/", "../")):
        return "", pattern
    root = re.split(r"[*?\[{]", pattern)[0].rpartition("/")[0] + "/"
    return root, f"./{pattern.removeprefix(root)}"


class GlobPattern:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_LENGTH:
            raise ToolError(f"The glob is over the limit of {MAX_LENGTH:,} characters.", "INVALID_ARGS")
        self._excludes = pattern.startswith("!")
        alternatives = [_segments(text) for text in _expand(pattern.removeprefix("!"))]
        self._alternatives = [
            ([None if folder == "**" else _compile(folder) for folder in folders], _compile(name))
            for *folders, name in alternatives
        ]
        self._names_in: dict[str, list[Callable[[str], object]]] = {}

    def matches(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if (names := self._names_in.get(folder)) is None:
            parts = folder.split("/") if folder else []
            names = [last for folders, last in self._alternatives if _leads_to(folders, parts)]
            self._names_in[folder] = names
        for matches in names:  # not `any`: a generator for each file is slow
            if matches(name):
                return not self._excludes
        return self._excludes


def _expand(pattern: str) -> list[str]:
    patterns = [pattern]
    while any(map(_BRACES.search, patterns)):
        patterns = list(dict.fromkeys(choice for text in patterns for choice in _choices(text)))
        if len(patterns) > MAX_ALTERNATIVES:
            raise ToolError(f"The glob is over the limit of {MAX_ALTERNATIVES} alternatives.", "INVALID_ARGS")
    return patterns


def _choices(text: str) -> list[str]:
    if not (group := _BRACES.search(text)):
        return [text]
    return [text[: group.start()] + choice + text[group.end() :] for choice in group[1].split(",")]


def _segments(pattern: str) -> list[str]:
    if "/" not in pattern:
        pattern = f"**/{pattern}"
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    if pattern.endswith("/") or not segments:
        segments.append("**")
    return [*segments, "*"] if segments[-1] == "**" else segments


def _compile(segment: str) -> Callable[[str], object]:
    """A segment also matches itself, for the sake of folders such as `[id]`."""
    bracketed = re.sub(r"\\([^\w!])", r"[\1]", segment)  # fnmatch knows no backslash escapes
    return re.compile(rf"{fnmatch.translate(bracketed)}|{re.escape(segment)}\Z").match


def _leads_to(segments: Sequence[_Segment], parts: Sequence[str]) -> bool:
    reached = {0}  # how many of the parts the segments so far can account for
    for matches in segments:
        if matches is None:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and matches(parts[at])}
        if not reached:
            return False
    return len(parts) in reached
