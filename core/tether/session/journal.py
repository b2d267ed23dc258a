"""Write-behind: records reach the store within a moment, or at once on a flush, always in order."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tether.kernel import Context, Waterfall
from tether.session.record import Record
from tether.session.session import NotSaved, Session, Watermark
from tether.session.store import Pause, Store, Writer
from tether.session.types import INBOX_SPLICED, TURN_START

RETRY_S = 2.0


@dataclass
class Write:
    session: Session
    records: Sequence[Record]
    """A listener may cut it short, to one record or more. The rest go in the next write."""
    pause: Pause | None = None
    """A listener may set it, to act in the middle of the write."""


SESSION_WRITE: Waterfall[Write, None] = Waterfall("session/write", optional=True)
"""Wraps each write of a live session to its store. A listener that raises fails the write."""


class Journal:
    def __init__(
        self, ctx: Context, session: Session, store: str, writer: Writer, delay: float | None
    ) -> None:
        self._ctx = ctx
        self.store = store
        self._session = session
        self._writer = writer
        self._delay = delay
        self._timer: asyncio.TimerHandle | None = None
        self._writing: asyncio.Task[None] | None = None
        self._heir: tuple[Store, Callable[[Exception], None]] | None = None

    def pass_to(self, store: Store, report: Callable[[Exception], None]) -> None:
        """A reloaded store takes over at the next write. Until it has, the old writer keeps the lock."""
        self._heir = store, report

    def schedule(self, delay: float | None = None) -> None:
        if self._timer is None and self._delay is not None and self._worth_keeping():
            self._timer = asyncio.get_running_loop().call_later(delay or self._delay, self._write_behind)

    async def flush(self) -> None:
        """Flushes that overlap share one write. A caller that is cancelled leaves the write running."""
        target = len(self._session.records) - 1
        while self._session.saved.seq < target:
            await asyncio.shield(self._begin_write())
            if error := self._session.saved.error:
                raise NotSaved(f"the session is not saved: {error}")

    async def close(self) -> None:
        try:
            if self._worth_keeping():
                await self.flush()
        finally:
            self._delay = None
            self._disarm()
            if self._writing:
                await asyncio.wait([self._writing])
            with contextlib.suppress(OSError):
                self._writer.close()

    def _worth_keeping(self) -> bool:
        """Opening the app and leaving again must not make a session for `--continue` to find."""
        session = self._session
        return max(session.saved.seq, session.latest_seq(INBOX_SPLICED), session.latest_seq(TURN_START)) >= 0

    def _write_behind(self) -> None:
        self._timer = None
        self._begin_write()

    def _begin_write(self) -> asyncio.Task[None]:
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write(), name="write the log")
        return self._writing

    async def _write(self) -> None:
        self._disarm()
        saved = self._session.saved.seq
        if saved == len(self._session.records) - 1:
            return
        start = await self._take_over(saved + 1)
        write, stored = Write(self._session, self._session.records[start:]), saved

        async def store() -> None:
            nonlocal stored
            lines = [record.line for record in write.records]
            await asyncio.get_running_loop().run_in_executor(None, self._writer.write, lines, write.pause)
            stored = start + len(lines) - 1

        try:
            await self._ctx.waterfall(SESSION_WRITE, write, store, self._session.scope)
            if stored == saved:
                raise NotSaved("a session/write listener let no record through")
        except Exception as error:
            self._session.mark_saved(Watermark(stored, getattr(error, "strerror", None) or str(error)))
            self.schedule(RETRY_S)
        else:
            self._session.mark_saved(Watermark(stored))
            if self._session.saved.seq < len(self._session.records) - 1:
                self.schedule()

    async def _take_over(self, start: int) -> int:
        """Returns the seq to write from. If the new store fails, the old writer goes on."""
        if self._heir:
            (store, report), self._heir = self._heir, None
            try:
                start = await asyncio.to_thread(self._change_writer, store)
            except Exception as error:
                report(error)
        return start

    def _change_writer(self, store: Store) -> int:
        old, header = self._writer, self._session.header
        stored, self._writer = store.adopt(header, old.lock) if old.lock else (0, store.create(header))
        with contextlib.suppress(OSError):
            old.close()
        return stored

    def _disarm(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
