"""A drill's files, read and damaged directly. A store under drill is never asked what it holds."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

from tether.host import Host
from tether.session import Record
from tether.session.frames import unpack
from tether.session.layout import LOG_NAME, session_folder
from tether.session.logfile import read_log, read_records
from tether_plugins.drill.result import Tail
from tether_plugins.sqlite import database

_SHOWN_BYTES = 12
_ROWS = "SELECT line FROM records JOIN sessions ON session = key WHERE id = ? ORDER BY seq"


class LogOnDisk:
    def __init__(self, host: Host, session_id: str) -> None:
        self.path = session_folder(host.home.data / "sessions", str(host.cwd), session_id) / LOG_NAME

    def records(self) -> list[Record]:
        return read_log(self.path.read_bytes()).contents.records if self.path.exists() else []

    def image(self) -> bytes:
        return self.path.read_bytes()

    def tail(self, written: int) -> Tail:
        data = self.image()
        edge, frames = read_log(data).whole_bytes, sum(not frame.torn for frame in unpack(data))
        return Tail(edge, data[:edge][-_SHOWN_BYTES:], data[edge:][:_SHOWN_BYTES], frames, len(data) - edge)

    def corrupt(self) -> str:
        data = bytearray(self.image())
        _, first, *later = (frame.offset for frame in unpack(self.image()))
        at = (first + (later[0] if later else len(data))) // 2
        data[at] ^= 0xFF
        self.path.write_bytes(data)
        return f"byte {at} was inverted, in the first frame of records"


class RowsOnDisk:
    def __init__(self, host: Host, session_id: str) -> None:
        self.path = host.home.data / "sessions.db"
        self._id = session_id

    def records(self) -> list[Record]:
        if not self.path.exists():
            return []
        return read_records(
            database.read(self.path, lambda db: [row[0] for row in db.execute(_ROWS, [self._id])])
        )[0]

    def image(self) -> bytes:
        return b"".join(path.read_bytes() for path in (self.path, Path(f"{self.path}-wal")) if path.exists())

    def tail(self, written: int) -> Tail:
        """`written` rows were in the transaction that was open at the kill."""
        return Tail(committed=len(self.records()), rolled_back=written)

    def corrupt(self) -> str:
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("""UPDATE records SET line = replace(line, '"time":', '"time":1') WHERE seq = 1""")
        return "one digit was added to the row of seq 1"


def on_disk(host: Host, session_id: str) -> LogOnDisk | RowsOnDisk:
    return (RowsOnDisk if host.backend == "sqlite" else LogOnDisk)(host, session_id)
