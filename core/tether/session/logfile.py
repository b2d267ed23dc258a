"""Read the bytes of a log. All of it is read or it is refused: a part never passes for the whole."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import zstandard
from pydantic import ValidationError

from tether.data import explain, loads
from tether.session.frames import MAGIC, BadFrame, Frame, unpack
from tether.session.header import FORMAT, Header, SessionRefused
from tether.session.record import InvalidRecord, Record
from tether.session.store import Contents


class LogFile(NamedTuple):
    contents: Contents
    whole_bytes: int
    """Where the torn tail begins."""
    rescued: list[bytes]
    """The whole lines of the torn tail. They are in `contents`, but not safely on disk."""


def read_log(data: bytes) -> LogFile:
    lines: list[bytes] = []
    whole_bytes, rescued = len(data), []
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
        raise SessionRefused(f"the log is damaged {where}: {error}") from None
    if not lines:
        raise SessionRefused("the log has no header" if data else "the log is empty")
    contents = Contents(read_header(lines[0]), read_records(lines[1:]), len(data) - whole_bytes)
    return LogFile(contents, whole_bytes, rescued)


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


def read_records(lines: list[bytes]) -> list[Record]:
    records: list[Record] = []
    try:
        for line in lines:
            record = Record(line)
            if record.seq != len(records):
                raise InvalidRecord(f"seq {record.seq} follows {len(records) - 1}")
            records.append(record)
    except InvalidRecord as error:
        raise SessionRefused(f"the log is damaged at seq {len(records)}: {error}") from None
    return records


def _plain(data: bytes) -> list[Frame]:
    end = data.rfind(b"\n") + 1
    return [Frame(0, data[:end]), *([Frame(end, b"", torn=True)] if end < len(data) else [])]
