"""A reply is logged as it streams, in records that hold only its new text. A quick reply needs none."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Literal

from tether.agent import Frame
from tether.data import Data, FrozenJson, well_formed
from tether.kernel import Context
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
    RecordType,
    Session,
)
from tether_plugins.checkpoint import flush_in_passing

INTERVAL = 0.35
"""With the write, text is on disk within half a second."""


class Piece(Data, frozen=True):
    block: int
    kind: Literal["text", "reasoning"]
    text: str


class Streamed(Data, frozen=True):
    pieces: tuple[Piece, ...]


STREAMED = RecordType("plugin:tether/streamed", Streamed, ignorable=True)


class Unsaved:
    """One reply's text since its last record."""

    def __init__(self) -> None:
        self.timer: asyncio.TimerHandle | None = None
        self._texts: dict[tuple[int, Literal["text", "reasoning"]], list[str]] = {}

    def add(self, block: int, kind: Literal["text", "reasoning"], text: str) -> None:
        self._texts.setdefault((block, kind), []).append(text)

    def take(self) -> tuple[Piece, ...]:
        pieces = []
        for (block, kind), texts in self._texts.items():
            text = "".join(texts)
            whole = len(text) - ("\ud800" <= text[-1:] <= "\udbff")  # half a pair waits for the other
            texts[:] = [text[whole:]]
            if whole:
                pieces.append(Piece(block=block, kind=kind, text=well_formed(text[:whole])))
        return tuple(pieces)

    def disarm(self) -> None:
        if self.timer:
            self.timer.cancel()
            self.timer = None


class Replies:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._open: dict[Reply, Unsaved] = {}

    def on_frame(self, frame: Frame) -> None:
        reply, chunk = frame.reply, frame.chunk
        if frame.phase == "start":
            self._open[reply] = Unsaved()
        elif (unsaved := self._open.get(reply)) is None:  # it began before this row did
            return
        elif frame.phase != "chunk":
            self._open.pop(reply).disarm()
        elif isinstance(chunk, Delta) and (kind := reply.parts[chunk.block].kind) != "tool-call":
            unsaved.add(chunk.block, kind, chunk.text)
            if unsaved.timer is None:
                loop = asyncio.get_running_loop()
                unsaved.timer = loop.call_later(INTERVAL, self._save, frame.agent.session, unsaved)

    def close(self) -> None:
        for unsaved in self._open.values():
            unsaved.disarm()

    def _save(self, session: Session, unsaved: Unsaved) -> None:
        unsaved.disarm()
        if pieces := unsaved.take():
            session.append(STREAMED, Streamed(pieces=pieces))
            self._ctx.spawn(flush_in_passing(session))


def cut_off_reply(crash: Crash) -> tuple[Closer, ...]:
    """The text of the open attempt, as the message that Esc would have left."""
    log, at = crash.log, crash.progress
    if not (at.in_step and (request := log.latest(REQUEST_HEADER))):
        return ()
    reply = Reply(request.header.config)
    began = max(
        log.latest_seq(STEP_START), log.latest_seq(ASSISTANT_ATTEMPT), log.latest_seq(ASSISTANT_MESSAGE)
    )
    with suppress(InvalidRecord):  # a load does not check ignorable records, and must not fail on one
        for streamed in filter(None, map(STREAMED.match, log.records[began:])):
            for piece in streamed.pieces:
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
