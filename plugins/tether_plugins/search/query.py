"""A regex as models write it, which is for ripgrep, made into one that `re` reads the same way."""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from tether.tools import ToolError

_ESCAPE = r"\\[xu]\{[0-9a-fA-F]+\}|\\."
_POSIX_NAME = r"\[:\w+:\]"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:{_POSIX_NAME}|\\.|[^\]\\])*+\]|\(\?[-imsx]+\)|\(\?<(?![=!])|.", re.S
)
_MEMBER = re.compile(rf"{_ESCAPE}|{_POSIX_NAME}|&&|.", re.S)
_SPELLINGS = {r"\z": r"\Z", r"\<": r"\b(?=\w)", r"\>": r"\b(?<=\w)", "(?<": "(?P<"}
_POSIX = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:ascii:]": r"\x00-\x7f",
    "[:blank:]": r" \t",
    "[:cntrl:]": r"\x00-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r" \t-\r",
    "[:upper:]": "A-Z",
    "[:word:]": "0-9A-Za-z_",
    "[:xdigit:]": "0-9A-Fa-f",
}


class Query(NamedTuple):
    source: str
    clues: list[str]
    """Every match holds one of these. Looking for them first is many times faster than the regex."""
    ignores_case: bool
    """If so, the clues are for text in lower case."""


def parse(pattern: str) -> Query:
    try:
        source = _translate(pattern)
        re.compile(source)
        clues = _clues(_parser.parse(source))
    except (re.error, OverflowError, RecursionError) as error:
        cause = error.msg if isinstance(error, re.error) else "it is too large or too deeply nested"
        raise ToolError(f"Cannot search for this regex: {cause}.", "SEARCH_INVALID_PATTERN") from None
    ignores_case = bool(re.search(r"\(\?[a-z]*i", source))
    return Query(source, [clue.lower() for clue in clues] if ignores_case else clues, ignores_case)


def _translate(pattern: str) -> str:
    """A flag such as `(?i)` may stand anywhere and holds to the end of its group, so it becomes a group."""
    parts = []
    flags: list[list[str]] = [[]]  # for each open group
    for token in _TOKEN.findall(pattern):
        if token in ("\n", r"\n"):
            raise re.error("a line break is not allowed, since a match lies within one line")
        if token.startswith("(?") and token.endswith(")"):
            token = f"{token[:-1]}:"
            flags[-1].append(token)
        elif token.startswith("("):
            flags.append([])
        elif token == "|":
            token = ")" * len(flags[-1]) + "|" + "".join(flags[-1])
        elif token == ")" and len(flags) > 1:
            token += ")" * len(flags.pop())
        elif token.startswith("[") and token != "[":
            token = f"[{''.join(map(_member, _MEMBER.findall(token[1:-1])))}]"
        parts.append(_SPELLINGS.get(token) or _escape(token))
    return "".join(parts) + ")" * len(flags[0])


def _member(token: str) -> str:
    if token == "&&" or (token.startswith("[:") and token not in _POSIX):
        raise re.error(f"{token} is not supported in a class")
    return _POSIX.get(token) or (re.escape(token) if token in "[|~" else _escape(token))


def _escape(token: str) -> str:
    if token in (r"\p", r"\P"):
        raise re.error(r"\p{...} is not supported; use \w or a range such as [\u4e00-\u9fff]")
    return rf"\U{token[3:-1]:0>8}" if token.startswith((r"\x{", r"\u{")) else token


def _clues(sequence: Any) -> list[str]:
    """The most telling set of ASCII strings of which a match needs one. At worst, the empty string."""
    choices, run = [[""]], ""
    for kind, value in sequence:
        if kind is _parser.LITERAL and value < 128:
            run += chr(value)
            choices.append([run])
            continue
        run = ""
        if kind is _parser.SUBPATTERN:
            choices.append(_clues(value[-1]))
        elif kind is _parser.BRANCH:
            choices.append([clue for branch in value[1] for clue in _clues(branch)])
    return max(choices, key=lambda clues: min(map(len, clues)))
