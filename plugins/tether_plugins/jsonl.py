"""The JSONL store: one folder per session, holding a compressed log that `zstdcat` reads."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from tether.data import dumps
from tether.files import sync_folder, write_private
from tether.host import HOST
from tether.kernel import Context
from tether.session import STORES, Contents, Header, Listed, Pause, SessionRefused, Store
from tether.session.digest import Digest
from tether.session.frames import MAGIC, pack, pack_lines, unpack
from tether.session.layout import LOG_NAME, session_folder
from tether.session.lock import SessionLock, locked
from tether.session.logfile import LogFile, LogFiles, is_current, read_log, revision_of
from tether.session.skim import Note

inject = (HOST, STORES)


class JsonlStore(LogFiles, Store):
    def create(self, header: Header) -> JsonlWriter:
        return JsonlWriter(session_folder(self.root, header.cwd, header.id), header)

    def open(self, session: Listed) -> tuple[Contents, JsonlWriter]:
        folder = session.path.parent
        with locked(folder) as lock:
            path = folder / LOG_NAME  # another process may have migrated it since it was listed
            data = (path if path.exists() else session.path).read_bytes()
            found = read_log(data)
            writer = JsonlWriter(folder, found.contents.header, lock.handed_on())
            writer.go_on_from(found, in_place=path.exists() and _can_append_to(data))
        return found.contents, writer

    def adopt(self, header: Header, lock: SessionLock) -> tuple[int, JsonlWriter]:
        folder = lock.folder
        if not (folder / LOG_NAME).exists():
            return 0, JsonlWriter(folder, header, lock.handed_on())
        data = (folder / LOG_NAME).read_bytes()
        found = read_log(data)
        if found.contents.damage:
            raise SessionRefused(found.contents.damage)
        writer = JsonlWriter(folder, header)
        writer.go_on_from(found, in_place=_can_append_to(data))
        writer.lock = lock.handed_on()
        return len(found.contents.records), writer

    def rewrite(self, session: Listed, lines: Sequence[bytes]) -> Path:
        folder = session.path.parent
        with locked(folder):
            if self.revision(session) != session.revision:
                raise SessionRefused(f"{session.id} changed meanwhile")
            header = dumps(self.scraps(session)[0])
            kept = _keep_original(session.path)
            write_private(folder / LOG_NAME, pack(header + b"\n") + pack_lines(lines))
            _leave_note(folder, header, Digest().after(b"\n".join(lines)))
        return kept

    def remove(self, session: Listed) -> None:
        with locked(session.path.parent):
            shutil.rmtree(session.path.parent)


class JsonlWriter:
    def __init__(self, folder: Path, header: Header, lock: SessionLock | None = None) -> None:
        self._path = folder / LOG_NAME
        self._header = dumps(header)
        self._id = header.id
        self.lock = lock
        self._file: int | None = None
        self._length = 0
        self._torn = False
        self._displaces = False
        self._owed: Sequence[bytes] = ()
        """Lines that were read but are not safely in this file. They go ahead of the first batch."""
        self._digest = Digest()
        self._wrote = False

    def go_on_from(self, found: LogFile, *, in_place: bool) -> None:
        self._digest = Digest.of(found.contents.records)
        if in_place:
            self._length, self._owed = found.whole_bytes, found.rescued
            self._torn = bool(found.contents.torn_bytes)
        else:
            self._owed = [record.line for record in found.contents.records]
            self._displaces = self._path.exists()

    def write(self, lines: Sequence[bytes], pause: Pause | None = None) -> None:
        frames = pack_lines([*self._owed, *lines])
        if not self._length:
            self._create(frames)
        elif self._torn:
            self._replace_tail(frames)
        else:
            self._append(frames, pause)
        before, self._digest = self._digest, self._digest.after(b"\n".join(lines))
        if not self._wrote or before.title != self._digest.title:
            _leave_note(self._path.parent, self._header, self._digest)
        self._owed, self._wrote = (), True

    def close(self) -> None:
        if self._wrote:
            _leave_note(self._path.parent, self._header, self._digest)
        if self._file is not None:
            os.close(self._file)
        if self.lock:
            self.lock.close()
        self._file, self._wrote = None, False

    def _create(self, frames: bytes) -> None:
        folder = self._path.parent
        if self.lock is None:
            with contextlib.closing(SessionLock(folder)) as lock:
                if self._path.exists():
                    raise SessionRefused(f"{self._id} is already stored")
                self.lock = lock.handed_on()
        if self._displaces:
            _keep_original(self._path)
            self._displaces = False
        data = pack(self._header + b"\n") + frames
        write_private(self._path, data)
        for parent in folder.parents[:3]:
            sync_folder(parent)
        self._length = len(data)

    def _replace_tail(self, frames: bytes) -> None:
        """The torn bytes are kept aside. The log is swapped whole, so a second crash loses no rescued line."""
        old = self._path.read_bytes()
        write_private(self._path.with_name(f"torn-at-{self._length}.bin"), old[self._length :])
        write_private(self._path, old[: self._length] + frames)
        self._length, self._torn = self._length + len(frames), False

    def _append(self, frames: bytes, pause: Pause | None) -> None:
        if self._file is None:
            self._file = os.open(self._path, os.O_WRONLY)
        try:
            first = frames[: pause.after(len(frames))] if pause else frames
            _write_at(self._file, first, self._length)
            if pause:
                pause.then()
                _write_at(self._file, frames[len(first) :], self._length + len(first))
            _sync(self._file)
        except OSError:
            os.ftruncate(self._file, self._length)
            raise
        self._length += len(frames)


def _can_append_to(data: bytes) -> bool:
    """Not if it is uncompressed, in an older format, or recompressed so that the header has no frame of its own."""
    first = next(unpack(data)) if data.startswith(MAGIC) else None
    return first is not None and not first.torn and is_current(first.text)


def _keep_original(path: Path) -> Path:
    kept = path.with_name(f"original-{revision_of(path.stat())}.bin")
    write_private(kept, path.read_bytes())
    return kept


def _leave_note(folder: Path, header: bytes, digest: Digest) -> None:
    with contextlib.suppress(OSError):
        Note(revision_of((folder / LOG_NAME).stat()), header, digest).write(folder)


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, data[written:], offset + written)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # its fsync stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def apply(ctx: Context, config: object) -> None:
    ctx.use(STORES).register(JsonlStore("jsonl", ctx.use(HOST).home.data / "sessions"))
