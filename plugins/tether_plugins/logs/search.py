"""Find literal text in a stored session, in any case. A line is parsed only if it could match."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from tether.data import loads
from tether.session import Listed

Kind = Literal["prompt", "reply", "call", "result", "title"]

_BEFORE, _AFTER = 40, 80
_ESCAPED_BY_JSON = re.compile(r'["\\/\x00-\x1f]')


class Hit(NamedTuple):
    seq: int
    kind: Kind
    excerpt: str
    """One line around the first match. It is outside text, to be cleaned before it is shown."""


def search(entry: Listed, text: str) -> Iterator[Hit]:
    """It reads past damage. Raises `SessionRefused` if nothing can be read."""
    wanted = text.casefold()
    clue = max(_ESCAPED_BY_JSON.split(wanted), key=len)
    _, lines = entry.store.scraps(entry)
    for line in filter(None, lines):
        if clue in line.decode(errors="replace").casefold() or b"\\u" in line:
            try:
                record = loads(line)
                yield from [
                    Hit(record["seq"], kind, _excerpt(said, wanted))
                    for kind, said in _texts(record)
                    if wanted in said.casefold()
                ]
            except (ValueError, LookupError, TypeError, AttributeError):
                continue  # a damaged line; `check` reports those


def _texts(record: dict[str, Any]) -> Iterator[tuple[Kind, str]]:
    data = record["data"]
    match record["type"], record.get("surfaceOp"):
        case "session/title", _:
            yield "title", data["title"]
        case "user/message", "append" if data["source"]["kind"] == "user":
            yield "prompt", _text_of(data)
        case "tool/result", "append":
            yield "result", _text_of(data["message"])
        case "assistant/message", _:
            yield "reply", _text_of(data["message"])
            for block in data["message"]["content"]:
                if block["type"] == "tool-call":
                    yield "call", f"{block['name']} {_arguments(block['arguments'])}"


def _text_of(message: dict[str, Any]) -> str:
    """Older formats wrap a result's blocks in one more."""
    return "".join(
        _text_of(block) if block["type"] == "tool-result" else block["text"]
        for block in message["content"]
        if block["type"] in ("text", "tool-result")
    )


def _arguments(raw: str) -> str:
    """The values as the user would type them, without JSON's escapes."""
    try:
        return " ".join(map(str, loads(raw).values()))
    except (ValueError, AttributeError):
        return raw


def _excerpt(text: str, wanted: str) -> str:
    folded = text.casefold()
    at = folded.index(wanted)
    if len(folded) != len(text):  # ß folds to ss, which shifts all that follows
        at = bisect_left(list(accumulate(len(char.casefold()) for char in text[: at + 1])), at + 1)
    start, stop = max(at - _BEFORE, 0), at + len(wanted) + _AFTER
    return "…" * (start > 0) + " ".join(text[start:stop].split()) + "…" * (stop < len(text))
