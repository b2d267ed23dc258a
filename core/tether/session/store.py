"""What a store must offer. Its methods block, and are called from worker threads."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from tether.session.header import Header
from tether.session.record import Record


class Listed(NamedTuple):
    id: str
    path: Path
    modified: float


class Contents(NamedTuple):
    header: Header
    records: list[Record]
    torn_bytes: int = 0
    """Bytes at the end that a crash left unfinished."""


class Writer(Protocol):
    """The one writer of a session. It changes nothing until its first `write`."""

    def write(self, lines: Sequence[bytes]) -> None:
        """Make the lines durable, all or none. Raises OSError."""

    def close(self) -> None: ...


class Store(Protocol):
    def list(self, cwd: Path | None = None) -> Sequence[Listed]:
        """The sessions of one folder, or all. It reads no log."""

    def create(self, header: Header) -> Writer: ...

    def open(self, session: Listed) -> tuple[Contents, Writer]:
        """Take the session's lock and read it. Raises `SessionRefused`."""
