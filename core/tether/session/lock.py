"""One writer per session, whichever store holds it. The kernel frees the lock when its owner dies."""

from __future__ import annotations

import contextlib
import copy
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from tether.files import make_private_folder
from tether.session.header import SessionRefused
from tether.session.layout import unescape

_INSTEAD = "`tether log show` views it, and `tether log fork` makes a copy to go on with."

_LOCK = "session.lock"  # holds nothing: by the format, a contender may empty it
_PID = "session.pid"


class SessionLock:
    """Taken when it is made. Raises `SessionRefused` if the session is in use, or OSError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pid = folder / _PID
        self._descriptor: int | None = _take(folder)
        with contextlib.suppress(OSError):  # only a courtesy, and a full disk must not stop a resume
            self._pid.touch(0o600)
            self._pid.write_text(str(os.getpid()))

    def handed_on(self) -> SessionLock:
        """The same lock for a new holder. Closing this one then does nothing."""
        heir = copy.copy(self)
        self._descriptor = None
        return heir

    def close(self) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(OSError):
                self._pid.unlink()
            os.close(self._descriptor)
            self._descriptor = None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[SessionLock]:
    """For work on a stored session. A file that cannot be read or written refuses it, with the cause."""
    try:
        with contextlib.closing(SessionLock(folder)) as lock:
            yield lock
    except OSError as error:
        where = error.filename or unescape(folder.name)
        raise SessionRefused(f"{where} cannot be opened for writing: {error.strerror or error}") from None


def owner_of(folder: Path | str) -> str | None:
    try:
        descriptor = os.open(f"{folder}/{_LOCK}", os.O_RDONLY)
    except OSError:
        return None
    try:
        return None if _try(descriptor, fcntl.LOCK_SH) else _name_owner(folder)
    finally:
        os.close(descriptor)


def _take(folder: Path) -> int:
    path = folder / _LOCK
    while True:
        make_private_folder(folder)
        with contextlib.ExitStack() as undo:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            undo.callback(os.close, descriptor)
            if _try(descriptor, fcntl.LOCK_EX):
                if path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor)):
                    undo.pop_all()
                    return descriptor
            elif not _try(descriptor, fcntl.LOCK_SH):  # a shared holder is only asking, and soon gone
                raise SessionRefused(
                    f"{unescape(folder.name)} is in use by {_name_owner(folder)}. {_INSTEAD}"
                )


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _name_owner(folder: Path | str) -> str:
    try:
        return f"pid {int(Path(folder, _PID).read_bytes())}"
    except (OSError, ValueError):
        return "another program"
