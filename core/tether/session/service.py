"""The `sessions` row: make, find, resume and close live sessions, on whichever stores are registered."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from tether.data import Strict
from tether.host import HOST, UsageError
from tether.kernel import Cleanup, Context, Disposer, PerCaller, Registry, Service
from tether.llm import new_id
from tether.session.header import Header, SessionRefused
from tether.session.journal import Journal
from tether.session.layout import session_folder
from tether.session.logfile import read_log
from tether.session.repair import repairs
from tether.session.rules import verify
from tether.session.session import (
    SESSION_CREATED,
    SESSION_DISPOSED,
    SESSION_EVENT,
    SESSION_FLUSH,
    Appended,
    Session,
    Watermark,
)
from tether.session.store import Contents, Listed, Store, Writer
from tether.session.types import END_SEED, NOTICE, EndSeed, Notice

SESSIONS: Service[Sessions] = Service("sessions")
STORES: Service[Stores] = Service("stores")

inject = (HOST,)


class Config(Strict, frozen=True):
    backend: str = "jsonl"
    """The store that new sessions go to."""
    write_behind_ms: float | None = Field(default=200, gt=0)
    """How long a record may wait in memory. With null, only a flush saves."""


class Stores:
    def __init__(self, ctx: Context, stores: Registry[Store]) -> None:
        self._ctx = ctx
        self._stores = stores

    def register(self, name: str, store: Store) -> Disposer:
        return self._stores.add(self._ctx, name, store)


class Sessions:
    def __init__(self, ctx: Context, config: Config, stores: Registry[Store]) -> None:
        self._ctx = ctx
        self._host = ctx.use(HOST)
        self._backend = self._host.backend or config.backend
        self._delay = config.write_behind_ms and config.write_behind_ms / 1000
        self._stores = stores
        self._journals: dict[str, Journal] = {}
        self.live: dict[str, Session] = {}

    def list(self, cwd: Path | None = None) -> list[tuple[Store, Listed]]:
        """Newest first."""
        found = [(store, entry) for store in self._stores.visible().values() for entry in store.list(cwd)]
        return sorted(found, key=lambda pair: pair[1].modified, reverse=True)

    def create(self, cwd: Path | None = None) -> Session:
        cwd = (cwd or self._host.cwd).resolve()
        header = Header.new(str(cwd))
        return self._go_live(self._session(Contents(header, []), cwd), self._create(header))

    async def resume(self, reference: str | None = None) -> Session:
        """By id, id prefix or path; with none, this folder's newest. An open turn is closed as interrupted."""
        contents, writer, saved = await asyncio.to_thread(self._open, reference)
        stored = len(contents.records)
        try:
            contents.records.extend(
                repairs(await asyncio.to_thread(verify, contents.records), contents.records)
            )
        except BaseException:
            if writer:
                writer.close()
            raise
        recorded = contents.header.cwd or ""
        gone = not os.path.isdir(recorded)
        session = self._session(contents, self._host.cwd.resolve() if gone else Path(recorded))
        session.saved, session.first_new_seq = saved, stored
        self._go_live(session, writer)
        if session.latest_seq(END_SEED) < len(session.records) - 1:
            session.append(END_SEED, EndSeed())
        if gone:
            text = f"This session's folder {recorded} is gone, so it goes on in {session.cwd}."
            session.append(NOTICE, Notice(text=text, level="warning"))
        return session

    async def close(self, session: Session) -> None:
        """Raises `NotSaved` if its last records could not be written."""
        if self.live.pop(session.id, None) is None:
            return
        session.seal()
        try:
            if journal := self._journals.pop(session.id, None):
                await journal.close()
        finally:
            self._ctx.emit(SESSION_DISPOSED, session, scope=session.scope)

    async def close_all(self) -> None:
        await asyncio.gather(*map(self.close, [*self.live.values()]))

    def on_record(self, event: Appended) -> None:
        if journal := self._journals.get(event.session.id):
            journal.schedule()

    async def on_flush(self, session: Session) -> None:
        if journal := self._journals.get(session.id):
            await journal.flush()

    def _session(self, contents: Contents, cwd: Path) -> Session:
        header = contents.header
        folder = session_folder(self._host.home.data / "sessions", header.cwd, header.id)
        return Session(self._ctx, header, contents.records, cwd=cwd, folder=folder)

    def _go_live(self, session: Session, writer: Writer | None) -> Session:
        self.live[session.id] = session
        if writer:
            self._journals[session.id] = Journal(session, writer, self._delay)
            self._journals[session.id].schedule()
        try:
            self._ctx.emit(SESSION_CREATED, session, scope=session.scope)
        except BaseException:
            self._ctx.spawn(self.close(session))
            raise
        return session

    def _create(self, header: Header) -> Writer | None:
        """With every store disabled, sessions live in memory."""
        stores = self._stores.visible()
        if self._backend in stores:
            return stores[self._backend].create(header)
        if stores or self._host.backend:
            raise UsageError(f"There is no store {self._backend}. Stores: {', '.join(stores) or 'none'}.")
        return None

    def _open(self, reference: str | None) -> tuple[Contents, Writer | None, Watermark]:
        found = self._find(reference)
        if isinstance(found, Path):
            contents = self._copy_of(found)
            return contents, self._create(contents.header), Watermark()
        store, entry = found
        if entry.id in self.live:
            raise SessionRefused(f"{entry.id} is already open here")
        contents, writer = store.open(entry)
        return contents, writer, Watermark(len(contents.records) - 1)

    def _find(self, reference: str | None) -> tuple[Store, Listed] | Path:
        if reference is None:
            if newest := self.list(self._host.cwd.resolve()):
                return newest[0]
            raise UsageError(f"There is no session to continue in {self._host.cwd}.")
        known = self.list()
        if (path := self._host.cwd / reference).is_file():
            return next((pair for pair in known if pair[1].path.samefile(path)), path)
        matches = [pair for pair in known if pair[1].id == reference] or [
            pair for pair in known if reference and pair[1].id.startswith((reference, f"session-{reference}"))
        ]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UsageError(f"{reference} matches {len(matches)} sessions: give more of the id.")
        raise UsageError(f"{reference} is neither a session's id nor the path of a log.")

    def _copy_of(self, path: Path) -> Contents:
        """A log from outside the home is never written to."""
        try:
            contents = read_log(path.read_bytes()).contents
        except OSError as error:
            raise SessionRefused(f"{path} cannot be read: {error.strerror}") from None
        if any(entry.id == contents.header.id for _, entry in self.list()):
            return contents._replace(header=contents.header.model_copy(update={"id": f"session-{new_id()}"}))
        return contents


def apply(ctx: Context, config: Config) -> None:
    stores: Registry[Store] = Registry("store")
    sessions = Sessions(ctx, config, stores)
    ctx.on(SESSION_EVENT, sessions.on_record)
    ctx.on(SESSION_FLUSH, sessions.on_flush)
    ctx.provide(STORES, PerCaller(lambda caller: Stores(caller, stores)))

    @ctx.effect
    def serve() -> Iterator[Cleanup]:
        """One effect, so that the agents end their turns before any session is closed under them."""
        yield sessions.close_all
        yield ctx.provide(SESSIONS, sessions)
