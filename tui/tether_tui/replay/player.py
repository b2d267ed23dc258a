"""The cursor of a replay. Playing moves it at the pace that the log recorded, less the waiting."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tether.llm import ModelConfig, Reply
from tether.llm.chunks import BlockKind, BlockStart, Delta
from tether.session import ASSISTANT_ATTEMPT, ASSISTANT_MESSAGE, Record
from tether.session.seek import Reel
from tether_tui.panes.scene import Live
from tether_tui.widgets.scroller import FRAME

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 64)
IDLE_MS = 600
"""A longer wait is cut to this."""
RECORD_MS = 60
"""Records that were written together are shown this far apart."""
_PROGRESS_S = 0.25
_KINDS: dict[str, BlockKind] = {
    "text-chunks": "text",
    "reasoning-chunks": "reasoning",
    "tool-call-chunks": "tool-call",
}
_NO_MODEL = ModelConfig(provider="replay", model="replay")


class Token(NamedTuple):
    time: int
    block: BlockStart
    text: str


def tokens(record: Record) -> Iterator[Token]:
    """Of the stream that a reply was made from. No rule checks a stream, so what makes no sense is passed over."""
    attempt = ASSISTANT_MESSAGE.match(record) or ASSISTANT_ATTEMPT.match(record)
    stream = attempt.stream.thaw() if attempt else None
    for run in stream if isinstance(stream, list) else ():
        match run:
            case {"type": str(kind), "time0": int(first), "index": int(index), "dt": list(gaps)} if (
                kind in _KINDS and isinstance(texts := run.get("texts", run.get("args")), list)
            ):
                block = BlockStart(index, _KINDS[kind], name=str(run.get("name", "")))
                times = accumulate((gap if isinstance(gap, int) else 0 for gap in gaps), initial=first)
                yield from (Token(at, block, str(text)) for at, text in zip(times, texts, strict=False))


def beats(records: Sequence[Record], after: int) -> Iterator[tuple[int, Token | Record]]:
    """All that follows a seq, each with the milliseconds to wait for it."""
    now = records[after].time
    for seq in range(after + 1, len(records)):
        due: list[Token | Record] = [*tokens(records[seq]), records[seq]]
        for beat in due:
            least = 0 if isinstance(beat, Token) else RECORD_MS
            yield max(min(beat.time - now, IDLE_MS), least), beat
            now = beat.time


class Player:
    def __init__(self, reel: Reel, live: Live, at: int) -> None:
        self.reel = reel
        self.speed: float = 1
        self.playing = False
        self.wanted = 0
        """Where the cursor goes, as soon as the log is indexed that far."""
        self._live = live
        self._beats: Iterator[tuple[int, Token | Record]] = iter(())
        self._next: tuple[int, Token | Record] | None = None
        self._played_ms = 0.0
        self._started = asyncio.Event()
        self._aim(at)

    def seek(self, seq: int) -> None:
        self.playing = False
        self._aim(seq)
        self.settle()

    def settle(self) -> None:
        if (seq := min(self.wanted, self.reel.reach)) != self.reel.at:
            self.reel.seek(seq)

    def toggle(self) -> None:
        """At the end, it starts again."""
        playing = not self.playing
        if playing and self._next is None:
            self.seek(0)
        self.playing = playing
        self._started.set()

    def change_speed(self, by: int) -> None:
        self.speed = SPEEDS[max(min(SPEEDS.index(self.speed) + by, len(SPEEDS) - 1), 0)]

    def elapse(self, ms: float) -> None:
        self._played_ms += ms * self.speed
        while self._next and self._next[0] <= self._played_ms:
            wait, beat = self._next
            self._played_ms -= wait
            self._take(beat)
            self._next = next(self._beats, None)
        self.playing = self.playing and self._next is not None
        self.settle()

    async def run(self, moved: Callable[[], None]) -> None:
        while await self._started.wait():
            self._started.clear()
            while self.playing:
                before = time.monotonic()
                await asyncio.sleep(FRAME)
                if self.playing:
                    self.elapse(min((time.monotonic() - before) * 1000, IDLE_MS))
                    moved()

    async def index(self, moved: Callable[[], None]) -> None:
        """In slices, so that keys are answered meanwhile."""
        told = time.monotonic()
        while self.reel.index():
            await asyncio.sleep(0.001)  # a key passes through several queues, each a turn of the loop
            if time.monotonic() > told + _PROGRESS_S:
                self.settle()
                moved()
                told = time.monotonic()
        self.settle()
        moved()

    def _aim(self, seq: int) -> None:
        self.wanted, self._live.reply = max(min(seq, self.reel.last), 0), None
        self._beats, self._played_ms = beats(self.reel.whole.records, self.wanted), 0
        self._next = next(self._beats, None)

    def _take(self, beat: Token | Record) -> None:
        if isinstance(beat, Record):
            self.wanted, self._live.reply = beat.seq, None
            return
        reply = self._live.reply = self._live.reply or Reply(_NO_MODEL)
        if beat.block.block not in reply.parts:
            reply.add(beat.block, beat.time)
        reply.add(Delta(beat.block.block, beat.text), beat.time)
