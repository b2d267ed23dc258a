"""Learn about a log file from its two ends, and from the note that its writer leaves beside it.

The note is a cache. While its revision is the log's, it stands in for the log. After a crash it still knows a
title from the middle, which neither end would show.
"""

from __future__ import annotations

import codecs
import contextlib
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import zstandard

from tether.data import dumps, loads
from tether.session.digest import Digest, places_a_turn
from tether.session.frames import MAGIC, BadFrame, unpack_end, unpack_start

_NOTE = "digest.json"
_WINDOW = 1 << 15
_FIRST_FRAMES = 7
"""A session's first titles come within so many."""


class Note(NamedTuple):
    revision: str
    header: bytes
    digest: Digest

    @classmethod
    def read(cls, folder: str) -> Note | None:
        try:
            revision, header, digest = loads(read_part(f"{folder}/{_NOTE}", _WINDOW))
            return cls(revision, header.encode(), parsed) if (parsed := Digest.parse(digest)) else None
        except (OSError, ValueError, TypeError, AttributeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / _NOTE).touch(0o600)
        (folder / _NOTE).write_bytes(dumps([self.revision, self.header.decode(), [*self.digest]]))


def read_part(path: Path | str, size: int, offset: int = 0) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.pread(descriptor, size, offset)
    finally:
        os.close(descriptor)


def first_line(path: Path | str) -> bytes:
    """Empty if there is none that can be read."""
    data = read_part(path, 1 << 10)
    with contextlib.suppress(BadFrame, zstandard.ZstdError):
        if not data.startswith(MAGIC):
            return read_part(path, _WINDOW).removeprefix(codecs.BOM_UTF8).partition(b"\n")[0]
        if text := next(unpack_start(data), None):
            return text.partition(b"\n")[0]
        with zstandard.open(path) as file:
            return bytes(file.read(_WINDOW).partition(b"\n")[0])
    return b""


def last_lines(path: Path | str, size: int, enough: Callable[[bytes], bool]) -> bytes | None:
    """The last frames, up to the first of which `enough` holds. None if it takes the whole log to tell."""
    window = 1 << 12
    texts: list[bytes] = []
    while True:
        frames = unpack_end(read_part(path, min(window, size), max(size - window, 0)))
        for text in itertools.islice(frames, len(texts), None):
            texts.append(text)
            if enough(text):
                return b"".join(reversed(texts))
        if window >= size:
            return None
        window *= 8


def skim(path: str, note: Note | None) -> tuple[bytes, Digest] | None:
    """The header line and the digest. None unless both ends are sound frames."""
    data = read_part(path, _WINDOW)
    try:
        texts = [*itertools.islice(unpack_start(data), _FIRST_FRAMES)]
    except BadFrame:
        return None
    header, _, start = b"".join(texts).partition(b"\n")
    size = len(data) if len(data) < _WINDOW else os.stat(path).st_size
    end = last_lines(path, size, places_a_turn)
    if not header or end is None:
        return None
    digest = Digest().after(start)
    if note and note.header == header:
        digest = digest._replace(title=note.digest.title, fork_turn=note.digest.fork_turn)
    return header, digest.after(end)
