"""The transcript: what the human saw. Unlike the surface, it never forgets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tether.session.projection import Projection, grow
from tether.session.record import Record
from tether.session.types import ASSISTANT_MESSAGE, NOTICE, RETRY, TURN_END, USER_MESSAGE, EndReason, Retry
from tether.session.views.pipeline import Call, Pipeline


class Entry(NamedTuple):
    kind: Literal["prompt", "reply", "reasoning", "info", "warning", "error"]
    text: str
    seq: int
    cut_off: bool = False


Item = Entry | Call

_REMEDIES = {
    "TRANSPORT": "Check that the server is running, and its address.",
    "QUOTA": "Check the account's balance, or choose another model with --model.",
    "CONTEXT_WINDOW_EXCEEDED": "The session no longer fits the model's window.",
}


class Transcript:
    """A sequence of items. An item never changes: when a call moves on, a new one takes its place."""

    def __init__(self) -> None:
        self._items: list[Entry | int] = []
        self._pipeline = Pipeline()

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Item:
        item = self._items[index]
        return self._pipeline.calls[item] if isinstance(item, int) else item

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(len(self)))

    def add(self, record: Record) -> None:
        self._items += entries_of(record)
        self._items += self._pipeline.add(record)


def entries_of(record: Record) -> list[Entry]:
    """What one record says to the human, calls aside."""
    if message := USER_MESSAGE.match(record):
        shown = message.is_human and record.placement == "append"
        return [Entry("prompt", message.text, record.seq)] if shown else []
    if reply := ASSISTANT_MESSAGE.match(record):
        entries = [
            Entry("reply" if block.type == "text" else "reasoning", block.text, record.seq)
            for block in reply.message.content
            if (block.type == "text" or block.type == "reasoning") and block.text.strip()
        ]
        if reply.interrupted and entries:
            entries[-1] = entries[-1]._replace(cut_off=True)
        return entries
    if retry := RETRY.match(record):
        return [_retrying(retry, record.seq)]
    if notice := NOTICE.match(record):
        return [Entry(notice.level, notice.text, record.seq)]
    if end := TURN_END.match(record):
        return _ending(end.reason, record.seq)
    return []


def _retrying(retry: Retry, seq: int) -> Entry:
    limit = f" of {retry.max_retries}" if retry.max_retries else ""
    cause = _sentence(retry.failure.message)
    return Entry("warning", f"{cause} Retry {retry.retry}{limit} in {retry.delay_ms / 1000:.1f}s.", seq)


def _ending(reason: EndReason, seq: int) -> list[Entry]:
    if failure := reason.error:
        return [
            Entry("error", f"{_sentence(failure.message)} {_REMEDIES.get(failure.code, '')}".strip(), seq)
        ]
    match reason.kind:
        case "aborted":
            return [Entry("info", "Stopped.", seq)]
        case "max-tokens":
            return [
                Entry("warning", "The reply hit the output limit. Its tool calls, if any, did not run.", seq)
            ]
        case "blocked":
            return [Entry("warning", "A plugin blocked this turn.", seq)]
        case "interrupted":
            return [Entry("warning", "tether stopped during this turn. Nothing was re-run.", seq)]
    return []


def _sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "!", "?", "。")) else f"{text}."


TRANSCRIPT = Projection("transcript", Transcript(), grow)
