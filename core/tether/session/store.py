"""What a store must offer. Its methods block, and are called from worker threads.

Only writers, `rewrite` and `remove` may change anything. A session that cannot be read at all raises
`SessionRefused`; one that is damaged partway gives what precedes the damage, and says so.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from tether.session.digest import Digest
from tether.session.header import Header
from tether.session.lock import SessionLock
from tether.session.record import Record


class Listed(NamedTuple):
    id: str
    path: Path
    modified: float
    revision: str
    store: Reader


class Contents(NamedTuple):
    header: Header
    records: list[Record]
    torn_bytes: int = 0
    """Bytes at the end that a crash left unfinished."""
    damage: str | None = None
    """Why there is more that cannot be read, with its position."""


class Glance(NamedTuple):
    header: Header | None
    digest: Digest = Digest()
    fault: str | None = None
    """Why it will be refused, as far as a glance can tell."""
    owner: str | None = None


class Pause(NamedTuple):
    """A stop inside one write, before it is durable. Both parts are called on the writer's thread."""

    after: Callable[[int], int]
    """Given the write's size in the store's unit, bytes or rows, how much of it goes first."""
    then: Callable[[], None]
    """The rest is written when this returns. If it raises OSError, the write fails."""


class Writer(Protocol):
    """The one writer of a session. It changes nothing until its first `write`."""

    lock: SessionLock | None
    """A new session has none until its first write."""

    def write(self, lines: Sequence[bytes], pause: Pause | None = None) -> None:
        """Make the lines durable, all or none. Raises OSError. A file that is swapped in whole has no pause."""

    def close(self) -> None: ...


class Reader(Protocol):
    """Sessions that tether can read. Unless it is also a `Store`, they are resumed as copies."""

    name: str

    def list(self, cwd: Path | None = None) -> Sequence[Listed]:
        """The sessions of one folder, or all. It decodes no records."""

    def glance(self, sessions: Sequence[Listed]) -> Sequence[Glance]:
        """One for each, at a cost that does not grow with its length. It never raises."""

    def read(self, session: Listed, start: int = 0) -> Contents:
        """The records from seq `start` on."""

    def tail(self, session: Listed, count: int) -> Contents:
        """At least the last `count` records, if there are that many, without decoding the rest."""

    def scraps(self, session: Listed) -> tuple[Header, Sequence[bytes | None]]:
        """Every line that can still be read, past any damage too, in stored order. None marks a gap."""

    def revision(self, session: Listed) -> str:
        """Changes with every commit."""

    def owner(self, session: Listed) -> str | None:
        """Who is writing it now, such as `pid 4121`. Asking never keeps a writer out."""


class Store(Reader):
    """A store derives from this, which is how it is told from a reader."""

    @abstractmethod
    def create(self, header: Header) -> Writer: ...

    @abstractmethod
    def open(self, session: Listed) -> tuple[Contents, Writer]:
        """Take the session's lock and read it. Raises `SessionRefused` if it is in use."""

    @abstractmethod
    def adopt(self, header: Header, lock: SessionLock) -> tuple[int, Writer]:
        """Take over a live session from an earlier version of this store: how many records are stored, and
        the new writer. The lock is handed on last, so a failure leaves it with the old writer."""

    @abstractmethod
    def rewrite(self, session: Listed, lines: Sequence[bytes]) -> Path:
        """Put these records in place of all, if the revision is still the listed one and nobody is writing.

        Returns where the original is kept.
        """

    @abstractmethod
    def remove(self, session: Listed) -> None:
        """Delete a session. Raises `SessionRefused` if it is in use."""
