"""Logs as files. What precedes any damage is read, and the damage is named: a part never passes for the whole."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from tether.data import explain, loads
from tether.session.digest import Digest
from tether.session.frames import MAGIC, BadFrame, unpack, unpack_past_damage
from tether.session.header import FORMAT, Header, NotALog, SessionRefused
from tether.session.layout import newest_log, project_folder, unescape
from tether.session.lock import owner_of
from tether.session.plain import plain_frames
from tether.session.record import InvalidRecord, Record
from tether.session.skim import Note, first_line, last_lines, skim
from tether.session.store import Contents, Glance, Listed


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
        return cls("file", path.parent)._listed(path, path.stat())._replace(id=str(path))

    def list(self, cwd: Path | None = None) -> Sequence[Listed]:
        projects = [project_folder(self.root, str(cwd))] if cwd else _children(self.root)
        found = [entry for project in projects for entry in map(self._find_log, _children(project)) if entry]
        # `/a/b` and `/a-b` share a project folder.
        return [entry for entry in found if cwd is None or _cwd_of(entry.path) in (None, str(cwd))]

    def glance(self, sessions: Sequence[Listed]) -> Sequence[Glance]:
        return [self._glance(session) for session in sessions]

    def read(self, session: Listed, start: int = 0) -> Contents:
        contents = read_log(self._snapshot(session)).contents
        return contents._replace(records=contents.records[start:]) if start else contents

    def tail(self, session: Listed, count: int) -> Contents:
        missing = count

        def enough(text: bytes) -> bool:
            nonlocal missing
            missing -= text.count(b"\n")
            return missing <= 0

        with contextlib.suppress(OSError, InvalidRecord):
            head = first_line(session.path)
            if is_current(head) and (text := last_lines(session.path, session.path.stat().st_size, enough)):
                lines = text.split(b"\n")[:-1] or [text]
                records, fault = read_records(lines, Record(lines[0]).seq)
                return Contents(read_header(head), records, damage=fault)
        return self.read(session)  # it is short, torn, or in another format

    def scraps(self, session: Listed) -> tuple[Header, Sequence[bytes | None]]:
        data = self._snapshot(session)
        lines: list[bytes | None] = []
        for text in unpack_past_damage(data) if data.startswith(MAGIC) else [plain_frames(data)[0].text]:
            lines += [None] if text is None else filter(None, text.split(b"\n"))
        if lines and lines[0] and is_current(lines[0]):
            return read_header(lines[0]), lines[1:]
        contents = read_log(data).contents  # an older format can be migrated only in order
        return contents.header, [
            *(record.line for record in contents.records),
            *[None] * bool(contents.damage),
        ]

    def revision(self, session: Listed) -> str:
        with _reading(session):
            return revision_of(session.path.stat())

    def owner(self, session: Listed) -> str | None:
        return owner_of(os.path.dirname(session.path))

    def _find_log(self, folder: Path) -> Listed | None:
        """None for a folder that holds no log, or that another process has just removed."""
        with contextlib.suppress(OSError):
            if name := newest_log(os.listdir(folder)):
                path = folder / name
                return self._listed(path, path.stat(), folder.name)
        return None

    def _listed(self, path: Path, stat: os.stat_result, folder: str = "") -> Listed:
        return Listed(unescape(folder), path, stat.st_mtime, revision_of(stat), self)

    def _snapshot(self, session: Listed) -> bytes:
        for _ in range(3):
            before = self.revision(session)
            with _reading(session):
                data = session.path.read_bytes()
            if self.revision(session) == before:
                return data
        if self.owner(session):  # a writer only appends, so what was read is a prefix
            return data
        raise SessionRefused(f"{session.path} keeps changing while it is read")

    def _glance(self, session: Listed) -> Glance:
        path = str(session.path)
        folder = os.path.dirname(path)
        owner, note = owner_of(folder), Note.read(folder)
        try:
            with _reading(session):
                fresh = note and note.revision == session.revision
                found = (note.header, note.digest) if note and fresh else skim(path, note)
            if found:
                return Glance(read_header(found[0]), found[1], None, owner)
            contents = self.read(session)
        except SessionRefused as refusal:
            return Glance(None, fault=str(refusal), owner=owner)
        return Glance(contents.header, Digest.of(contents.records), contents.damage, owner)


def revision_of(stat: os.stat_result) -> str:
    return f"{stat.st_ino:x}-{stat.st_size:x}-{stat.st_mtime_ns:x}"


def is_current(header: bytes) -> bool:
    """Whether the line is a header of the format that tether writes."""
    return bool(_header_field(header, "version") == FORMAT)


@contextlib.contextmanager
def _reading(session: Listed) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SessionRefused(f"{session.path} cannot be read: {error.strerror}") from None


def _children(folder: Path) -> list[Path]:
    try:
        return [*folder.iterdir()]
    except OSError:
        return []


def _cwd_of(path: Path) -> object:
    """None if the header cannot be read: opening the log will say why."""
    try:
        return _header_field(first_line(path), "cwd")
    except OSError:
        return None


def _header_field(header: bytes, name: str) -> object:
    try:
        return loads(header)[name]
    except (ValueError, KeyError, TypeError):
        return None


def read_log(data: bytes) -> LogFile:
    lines: list[bytes] = []
    whole_bytes, rescued, damage = len(data), [], None
    try:
        for frame in unpack(data) if data.startswith(MAGIC) else plain_frames(data):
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
        raise (
            SessionRefused(damage)
            if damage
            else NotALog(f"the log {'has no header' if data else 'is empty'}")
        )
    header = read_header(lines[0])
    if not is_current(lines[0]):
        from tether.session.formats import upgrade_records

        lines[1:], fault = upgrade_records(loads(lines[0]), lines[1:])
        damage = fault or damage
    records, fault = read_records(lines[1:])
    return LogFile(Contents(header, records, len(data) - whole_bytes, fault or damage), whole_bytes, rescued)


def read_header(line: bytes) -> Header:
    try:
        fields = loads(line)
        version = fields["version"] if fields["type"] == "session" else None
    except (ValueError, KeyError, TypeError):
        version = None
    if not isinstance(version, int):
        raise NotALog("this is not a session log: its first line is no header")
    if version > FORMAT:
        raise SessionRefused(f"unsupported version: log format {version} needs a newer tether")
    if 0 <= version < FORMAT:
        from tether.session.formats import upgrade_header

        fields = upgrade_header(fields)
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
