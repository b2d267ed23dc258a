"""What a list of sessions says about each. It is searched out of raw lines: only the few that matter are parsed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tether.data import loads
from tether.session.record import Record

_TITLE_LENGTH = 200
_TURN_EDGES = ("turn/start", "turn/end", "step/start", "step/end")
_EDGE_WORDS = tuple(f'"{name}"'.encode() for name in _TURN_EDGES)
_TELLING = frozenset({*_TURN_EDGES, "session/title", "session/end-seed"})
_OPENING_RECORDS = 50


class Digest(NamedTuple):
    title: str = ""
    """The latest title or, if there is none, the start of the first prompt."""
    turns: int = 0
    in_turn: bool = False
    fork_turn: int | None = None
    """How many of the turns are inherited."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> Digest:
        opening, rest = records[:_OPENING_RECORDS], records[_OPENING_RECORDS:]
        telling = [*opening, *(record for record in rest if record.type in _TELLING)]
        return cls().after(b"\n".join(record.line for record in telling))

    @classmethod
    def parse(cls, value: object) -> Digest | None:
        """From its JSON form. A stored digest is only a cache, so a bad one is the same as none."""
        match value:
            case [str(title), int(turns), bool(in_turn), int() | None as fork_turn]:
                return cls(title, turns, in_turn, fork_turn)
        return None

    def after(self, text: bytes) -> Digest:
        """`text` is whole lines that come later in the log, though not always next."""
        title, turns, in_turn, fork_turn = self
        for at, record in _latest(text, b'"inherited"', len(text)):
            if record["type"] == "session/end-seed":
                fork_turn = (_position(text, at) or (turns, in_turn))[0]
                break
        turns, in_turn = _position(text, len(text)) or (turns, in_turn)
        return Digest(_title(text) or title or _first_prompt(text), turns, in_turn, fork_turn)


def places_a_turn(text: bytes) -> bool:
    """Whether these lines tell which turn the log is in. Inside a string, the quotes would be escaped."""
    return any(word in text for word in _EDGE_WORDS)


def _position(text: bytes, end: int) -> tuple[int, bool] | None:
    """The last turn that the lines before `end` speak of, and whether it is still open."""
    for _, record in _latest(text, b'"turn"', end):
        if record["type"] in _TURN_EDGES and isinstance(turn := record["data"].get("turn"), int):
            return turn, record["type"] != "turn/end"
    return None


def _title(text: bytes) -> str:
    for _, record in _latest(text, b'"session/title"', len(text)):
        if record["type"] == "session/title" and isinstance(title := record["data"].get("title"), str):
            return title[:_TITLE_LENGTH]
    return ""


def _first_prompt(text: bytes) -> str:
    at = 0
    while (at := text.find(b'"user"', at)) >= 0:
        start, at = _line_around(text, at)
        data = _parse(text[start:at])["data"]
        queued = data.get("inserted")
        for message in queued if isinstance(queued, list) else [data]:
            match message:
                case {"source": {"kind": "user"}, "content": [{"text": str(prompt)}, *_]}:
                    return " ".join(prompt[:_TITLE_LENGTH].split())
    return ""


def _latest(text: bytes, word: bytes, end: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """The records that hold `word`, last first, with where each begins."""
    while (at := text.rfind(word, 0, end)) >= 0:
        end, stop = _line_around(text, at)
        yield end, _parse(text[end:stop])


def _line_around(text: bytes, at: int) -> tuple[int, int]:
    stop = text.find(b"\n", at)
    return text.rfind(b"\n", 0, at) + 1, stop if stop >= 0 else len(text)


def _parse(line: bytes) -> dict[str, Any]:
    """A line that is no record says nothing here. Loading the log is what reports it."""
    try:
        record: dict[str, Any] = loads(line)
        if isinstance(record["type"], str) and isinstance(record["data"], dict):
            return record
    except (ValueError, KeyError, TypeError):
        pass
    return {"type": "", "data": {}}
