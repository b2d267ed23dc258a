"""A log file is a run of checksummed zstd frames, each holding whole lines.

Frames are found by their structure, never by searching for magic bytes. A crash can only cut the last
frame short, or leave zeros after it. Anything else is damage.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import zstandard

MAGIC = b"\x28\xb5\x2f\xfd"
MAX_FRAME_BYTES = 1 << 30
_ONE_SHOT_BYTES = 1 << 24


class BadFrame(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(f"the frame at byte {offset} {cause}")


class Frame(NamedTuple):
    offset: int
    text: bytes
    torn: bool = False
    """It is the last, and unfinished. `text` is the whole lines that still decode."""


def pack(text: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(text)


def unpack(data: bytes) -> Iterator[Frame]:
    decoder, view, offset = zstandard.ZstdDecompressor(), memoryview(data), 0
    while offset < len(data):
        try:
            end = _frame_end(data, offset)
            text = None if end is None else _decode(decoder, view[offset:end], offset)
        except BadFrame:
            if not _cut_by_zeros(data, offset):
                raise
            end = text = None
        if end is None or text is None:
            yield _torn(data, offset)
            return
        yield Frame(offset, text)
        offset = end


def _frame_end(data: bytes, offset: int) -> int | None:
    """None if the frame runs past the end of the data."""
    if not data.startswith(MAGIC, offset):
        if len(data) - offset < len(MAGIC) and MAGIC.startswith(data[offset:]):
            return None
        raise BadFrame(offset, "is not a zstd frame")
    if offset + 5 > len(data):
        return None
    at = offset + zstandard.frame_header_size(data[offset : offset + 5])
    while at + 3 <= len(data):
        block = int.from_bytes(data[at : at + 3], "little")
        at += 3 + (1 if block >> 1 & 3 == 1 else block >> 3)
        if block & 1:
            at += 4 if data[offset + 4] & 4 else 0  # the checksum
            return at if at <= len(data) else None
    return None


def _decode(decoder: zstandard.ZstdDecompressor, frame: memoryview, offset: int) -> bytes:
    try:
        if 0 <= zstandard.frame_content_size(frame) <= _ONE_SHOT_BYTES:
            return decoder.decompress(frame)
        return b"".join(_bounded(decoder, frame, offset))
    except zstandard.ZstdError as error:
        raise BadFrame(offset, f"is damaged ({str(error).rpartition(': ')[2]})") from None


def _bounded(decoder: zstandard.ZstdDecompressor, frame: memoryview | bytes, offset: int) -> Iterator[bytes]:
    """Fed in small slices, since a few bytes can stand for gigabytes."""
    stream, size = decoder.decompressobj(), 0
    for at in range(0, len(frame), 4096):
        text = stream.decompress(frame[at : at + 4096])
        if (size := size + len(text)) > MAX_FRAME_BYTES:
            raise BadFrame(offset, f"is over the limit of {MAX_FRAME_BYTES >> 30} GB")
        yield text
        if stream.eof:
            return


def _cut_by_zeros(data: bytes, offset: int) -> bool:
    """A power cut can leave the file at its new length, with zeros where the last write did not land."""
    written = data.rstrip(b"\0")
    try:
        return len(written) <= offset or (
            len(data) - len(written) >= 4 and _frame_end(written, offset) is None
        )
    except BadFrame:
        return False


def _torn(data: bytes, offset: int) -> Frame:
    if _whole_frame_follows(data, offset):
        raise BadFrame(offset, "is damaged: it claims to run past the whole frames that follow it")
    text = b""
    try:
        for piece in _bounded(zstandard.ZstdDecompressor(), data[offset:].rstrip(b"\0"), offset):
            text += piece
    except zstandard.ZstdError:
        pass  # what decoded so far is what there is
    return Frame(offset, text[: text.rfind(b"\n") + 1], torn=True)


def _whole_frame_follows(data: bytes, offset: int) -> bool:
    """One flipped bit in a length looks just like a torn tail, and would hide all that follows."""
    while (offset := data.find(MAGIC, offset + 1)) >= 0:
        try:
            if end := _frame_end(data, offset):
                _decode(zstandard.ZstdDecompressor(), memoryview(data)[offset:end], offset)
                return True
        except BadFrame:
            continue
    return False
