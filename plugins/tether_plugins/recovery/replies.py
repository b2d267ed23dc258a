"""A reply is logged as it streams, in records that hold only its new text. A quick reply needs none."""

from __future__ import annotations

import asyncio
from typing import Literal

from tether.agent import Frame
from tether.data import well_formed
from tether.kernel import Context
from tether.llm import Delta, Reply
from tether.session import (
    Session,
)
from tether_plugins.checkpoint import flush_in_passing

INTERVAL = 0.35
"""With the write, text is on disk within half a second."""


Block = tuple[int, Literal["text", "reasoning"]]


class Unsaved:
    """One reply's text since its last record."""

    def __init__(self) -> None:
        self.timer: asyncio.TimerHandle | None = None
        self._texts: dict[Block, list[str]] = {}

    def add(self, block: Block, text: str) -> None:
        self._texts.setdefault(block, []).append(text)

    def take(self) -> dict[Block, str]:
        taken = {}
        for block, texts in self._texts.items():
            text = "".join(texts)
            whole = len(text) - ("\ud800" <= text[-1:] <= "\udbff")  # half a pair waits for the other
            texts[:] = [text[whole:]]
            if whole:
                taken[block] = well_formed(text[:whole])
        return taken

    def disarm(self) -> None:
        if self.timer:
            self.timer.cancel()
            self.timer = None


def _not_yet_logged(session: Session, reply: Reply) -> Unsaved:
    """For a reply that began before this row did."""
    from tether_plugins.recovery.streamed import logged_pieces

    unsaved, pieces = Unsaved(), [*logged_pieces(session)]
    for block, part in reply.parts.items():
        if part.kind != "tool-call":
            logged = sum(len(piece.text) for piece in pieces if piece.block == block)
            unsaved.add((block, part.kind), part.text[logged:])
    return unsaved


class Replies:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._open: dict[Reply, Unsaved] = {}

    def on_frame(self, frame: Frame) -> None:
        reply, chunk = frame.reply, frame.chunk
        if frame.phase == "start":
            self._open[reply] = Unsaved()
        elif frame.phase != "chunk":
            if unsaved := self._open.pop(reply, None):
                unsaved.disarm()
        elif isinstance(chunk, Delta) and (kind := reply.parts[chunk.block].kind) != "tool-call":
            if unsaved := self._open.get(reply):
                unsaved.add((chunk.block, kind), chunk.text)
            else:
                unsaved = self._open[reply] = _not_yet_logged(frame.agent.session, reply)
            if unsaved.timer is None:
                loop = asyncio.get_running_loop()
                unsaved.timer = loop.call_later(INTERVAL, self._save, frame.agent.session, unsaved)

    def close(self) -> None:
        for unsaved in self._open.values():
            unsaved.disarm()

    def _save(self, session: Session, unsaved: Unsaved) -> None:
        from tether_plugins.recovery.streamed import log_text

        unsaved.disarm()
        if self._ctx.fiber.active and (texts := unsaved.take()):
            log_text(session, texts)
            self._ctx.spawn(flush_in_passing(session))
