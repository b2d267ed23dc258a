"""The JSONL store: one folder per session, holding a compressed log that `zstdcat` reads."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tether.data import dumps
from tether.files import make_private_folder, sync_folder, write_private
from tether.host import HOST
from tether.kernel import Context
from tether.session import STORES, Contents, Header, Listed, SessionRefused, Store
from tether.session.frames import pack
from tether.session.layout import LOG_NAME, session_folder, unescape
from tether.session.logfile import LogFile, LogFiles, read_log

inject = (HOST, STORES)


class JsonlStore(LogFiles, Store):
    def create(self, header: Header) -> JsonlWriter:
        return JsonlWriter(session_folder(self.root, header.cwd, header.id) / LOG_NAME, header)

    def open(self, session: Listed) -> tuple[Contents, JsonlWriter]:
        with contextlib.ExitStack() as undo:
            try:
                lock = _lock(session.path.parent)
                undo.callback(os.close, lock)
                found = read_log(session.path.read_bytes())
            except OSError as error:
                raise SessionRefused(f"{error.filename} cannot be opened: {error.strerror}") from None
            undo.pop_all()
        return found.contents, JsonlWriter(session.path, found.contents.header, lock, found)

    def rewrite(self, session: Listed, lines: Sequence[bytes]) -> Path:
        with self._locked(session):
            if self.revision(session) != session.revision:
                raise SessionRefused(f"{session.id} changed meanwhile")
            old = session.path.read_bytes()
            kept = session.path.with_name(f"original-{session.revision}.bin")
            write_private(kept, old)
            header = pack(dumps(read_log(old).contents.header) + b"\n")
            write_private(session.path, header + (pack(b"\n".join([*lines, b""])) if lines else b""))
        return kept

    def remove(self, session: Listed) -> None:
        with self._locked(session):
            shutil.rmtree(session.path.parent)

    @contextlib.contextmanager
    def _locked(self, session: Listed) -> Iterator[None]:
        lock = _lock(session.path.parent)
        try:
            yield
        finally:
            os.close(lock)


class JsonlWriter:
    def __init__(
        self, path: Path, header: Header, lock: int | None = None, found: LogFile | None = None
    ) -> None:
        self._path = path
        self._header = header
        self._lock = lock
        self._file: int | None = None
        self._length = found.whole_bytes if found else 0
        self._torn = bool(found and found.contents.torn_bytes)
        self._rescued = found.rescued if found else []

    def write(self, lines: Sequence[bytes]) -> None:
        frame = pack(b"\n".join([*self._rescued, *lines, b""]))
        if not self._length:
            self._create(frame)
        elif self._torn:
            self._replace_tail(frame)
        else:
            self._append(frame)

    def close(self) -> None:
        for descriptor in (self._file, self._lock):
            if descriptor is not None:
                os.close(descriptor)
        self._file = self._lock = None

    def _create(self, frame: bytes) -> None:
        folder = self._path.parent
        make_private_folder(folder)
        if self._lock is None:
            self._lock = _lock(folder)
        data = pack(dumps(self._header) + b"\n") + frame
        write_private(self._path, data)
        for parent in folder.parents[:3]:
            sync_folder(parent)
        self._length = len(data)

    def _replace_tail(self, frame: bytes) -> None:
        """The torn bytes are kept aside. The log is swapped whole, so a second crash loses no rescued line."""
        old = self._path.read_bytes()
        write_private(self._path.with_name(f"torn-at-{self._length}.bin"), old[self._length :])
        write_private(self._path, old[: self._length] + frame)
        self._length, self._torn, self._rescued = self._length + len(frame), False, []

    def _append(self, frame: bytes) -> None:
        if self._file is None:
            self._file = os.open(self._path, os.O_WRONLY)
        try:
            written = 0
            while written < len(frame):
                written += os.pwrite(self._file, frame[written:], self._length + written)
            _sync(self._file)
        except OSError:
            os.ftruncate(self._file, self._length)
            raise
        self._length += len(frame)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # its fsync stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def _lock(folder: Path) -> int:
    """The kernel frees the lock when its owner dies. The lock file holds nothing: a contender may empty it."""
    path, owner = folder / "session.lock", folder / "session.pid"
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            who = f"pid {owner.read_text()}" if owner.exists() else "another program"
            raise SessionRefused(f"{unescape(folder.name)} is in use by {who}") from None
        if path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor)):
            break
        os.close(descriptor)
    with contextlib.suppress(OSError):  # only a courtesy, and a full disk must not stop a resume
        owner.touch(0o600)
        owner.write_text(str(os.getpid()))
    return descriptor


def apply(ctx: Context, config: object) -> None:
    ctx.use(STORES).register(JsonlStore("jsonl", ctx.use(HOST).home.data / "sessions"))
