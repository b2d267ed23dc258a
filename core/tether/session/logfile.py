"""Logs as files. What precedes any damage is read, and the damage is named: a part never passes for the whole."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard
from pydantic import ValidationError

from tether.data import explain, loads
from tether.session.frames import MAGIC, BadFrame, Frame, unpack
from tether.session.header import FORMAT, Header, SessionRefused
from tether.session.layout import LOG_NAME, project_folder, unescape
from tether.session.record import InvalidRecord, Record
from tether.session.store import Contents, Listed


class LogFile(NamedTuple):
    contents: Contents
    whole_bytes: int
    """Where the torn tail begins."""
    rescued: list[bytes]
    """The whole lines of the torn tail. They are in `contents`, but not safely on disk."""


class LogFiles:
    """Reads the logs under a root that is laid out as format 4 says."""

    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self.root = root

    @classmethod
    def single(cls, path: Path) -> Listed:
        """A log that belongs to no store."""
        return cls("file", path.parent)._listed(path)._replace(id=str(path))

    def list(self, cwd: Path | None = None) -> Sequence[Listed]:
        projects = [project_folder(self.root, str(cwd))] if cwd else self.root.glob("*")
        found = [self._listed(path) for project in projects for path in project.glob(f"*/{LOG_NAME}")]
        # `/a/b` and `/a-b` share a project folder.
        return [entry for entry in found if cwd is None or _cwd_of(entry.path) in (None, str(cwd))]

    def read(self, session: Listed, start: int = 0) -> Contents:
        try:
            contents = read_log(session.path.read_bytes()).contents
        except OSError as error:
            raise SessionRefused(f"{session.path} cannot be read: {error.strerror}") from None
        return contents._replace(records=contents.records[start:])

    def revision(self, session: Listed) -> str:
        return self._listed(session.path).revision

    def _listed(self, path: Path) -> Listed:
        stat = path.stat()
        revision = f"{stat.st_ino:x}-{stat.st_size:x}-{stat.st_mtime_ns:x}"
        return Listed(unescape(path.parent.name), path, stat.st_mtime, revision, self)


def _cwd_of(path: Path) -> str | None:
    """None if the header cannot be read: opening the log will say why."""
    try:
        return peek_header(path).cwd
    except (OSError, SessionRefused):
        return None


def read_log(data: bytes) -> LogFile:
    lines: list[bytes] = []
    whole_bytes, rescued, damage = len(data), [], None
    try:
        for frame in unpack(data) if data.startswith(MAGIC) else _plain(data):
            *found, rest = frame.text.split(b"\n")
            if rest:
                raise BadFrame(frame.offset, "ends in the middle of a line")
            lines += found
            if frame.torn:
                whole_bytes, rescued = frame.offset, found
    except BadFrame as error:
        where = f"after seq {len(lines) - 2}" if len(lines) > 1 else "at its start"
        damage = f"the log is damaged {where}: {error}"
    if not lines:
        raise SessionRefused(damage or ("the log has no header" if data else "the log is empty"))
    header = read_header(lines[0])
    records, fault = read_records(lines[1:])
    return LogFile(Contents(header, records, len(data) - whole_bytes, fault or damage), whole_bytes, rescued)


def peek_header(path: Path) -> Header:
    """Read no more of a compressed log than its first line."""
    try:
        with zstandard.open(path) as file:
            return read_header(file.read(1 << 14).partition(b"\n")[0])
    except zstandard.ZstdError as error:
        raise SessionRefused(f"the log is damaged at its start: {error}") from None


def read_header(line: bytes) -> Header:
    try:
        fields = loads(line)
        version = fields["version"] if fields["type"] == "session" else None
    except (ValueError, KeyError, TypeError):
        version = None
    if not isinstance(version, int):
        raise SessionRefused("this is not a session log: its first line is no header")
    if version != FORMAT:
        remedy = (
            "needs a newer tether" if version > FORMAT else f"is not supported: tether reads format {FORMAT}"
        )
        raise SessionRefused(f"unsupported version: log format {version} {remedy}")
    try:
        return Header.model_validate(fields)
    except ValidationError as error:
        raise SessionRefused(f"the log's header is damaged: {explain(error)}") from None


def read_records(lines: Sequence[bytes], start: int = 0) -> tuple[list[Record], str | None]:
    """The records up to the first that is malformed or out of order, and what is wrong with that one."""
    records: list[Record] = []
    for seq, line in enumerate(lines, start):
        try:
            record = Record(line)
            if record.seq != seq:
                raise InvalidRecord(f"seq {record.seq} follows {seq - 1}")
        except InvalidRecord as error:
            return records, f"the log is damaged at seq {seq}: {error}"
        records.append(record)
    return records, None


def _plain(data: bytes) -> list[Frame]:
    end = data.rfind(b"\n") + 1
    return [Frame(0, data[:end]), *([Frame(end, b"", torn=True)] if end < len(data) else [])]
