"""The record of streamed text, and the message that a repair makes of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal

from tether.data import Data, FrozenJson
from tether.llm import BlockStart, Delta, Reply
from tether.session import (
    ASSISTANT_ATTEMPT,
    ASSISTANT_MESSAGE,
    REQUEST_HEADER,
    STEP_START,
    AssistantMessage,
    Closer,
    Crash,
    InvalidRecord,
    Log,
    RecordType,
    Session,
)
from tether_plugins.recovery.replies import Block


class Piece(Data, frozen=True):
    block: int
    kind: Literal["text", "reasoning"]
    text: str


class Streamed(Data, frozen=True):
    pieces: tuple[Piece, ...]


STREAMED = RecordType("plugin:tether/streamed", Streamed, ignorable=True)
"""The part of a reply that had arrived before a crash."""


def log_text(session: Session, texts: Mapping[Block, str]) -> None:
    pieces = (Piece(block=block, kind=kind, text=text) for (block, kind), text in texts.items())
    session.append(STREAMED, Streamed(pieces=tuple(pieces)))


def logged_pieces(log: Log) -> Iterator[Piece]:
    """Those of the open attempt."""
    began = max(
        log.latest_seq(STEP_START), log.latest_seq(ASSISTANT_ATTEMPT), log.latest_seq(ASSISTANT_MESSAGE)
    )
    for streamed in filter(None, map(STREAMED.match, log.records[began:])):
        yield from streamed.pieces


def cut_off_reply(crash: Crash) -> tuple[Closer, ...]:
    """The text of the open attempt, as the message that Esc would have left."""
    log, at = crash.log, crash.progress
    if not (at.in_step and (request := log.latest(REQUEST_HEADER))):
        return ()
    reply = Reply(request.header.config)
    with suppress(InvalidRecord):  # a load does not check ignorable records, and must not fail on one
        for piece in logged_pieces(log):
            if piece.block not in reply.parts:
                reply.add(BlockStart(piece.block, piece.kind), 0)
            reply.add(Delta(piece.block, piece.text), 0)
    message = reply.message(interrupted=True).model_copy(
        update={"id": f"interrupted-reply-{len(log.records)}"}
    )
    data = AssistantMessage(
        turn=at.turn, step=at.step, message=message, stream=FrozenJson([]), interrupted=True
    )
    return (Closer(ASSISTANT_MESSAGE, data),) if message.content else ()
