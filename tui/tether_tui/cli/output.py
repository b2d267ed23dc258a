"""Stdout is UTF-8 in any locale, carries no escape sequence to a terminal, and may be closed by its reader."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from tether.data import dumps
from tether.host import UsageError
from tether.safe import clean, reveal


def write(chunks: Iterable[bytes]) -> bool:
    """False if the reader left, as `head` does."""
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would flush again
        if isinstance(error, BrokenPipeError):
            return False
        raise UsageError(f"The output cannot be written: {error.strerror}.") from None
    return True


def print_lines(lines: Iterable[str]) -> bool:
    return write(f"{clean(line)}\n".encode() for line in lines)


def print_json(values: Iterable[object]) -> bool:
    """One per line. Bytes are JSON already."""
    lines = (value if isinstance(value, bytes) else dumps(value) for value in values)
    if sys.stdout.isatty():
        return print_lines(reveal(line.decode(errors="replace")) for line in lines)
    return write(line + b"\n" for line in lines)
