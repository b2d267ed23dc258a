"""How a command ends: its exit status, and what it says on stderr."""

import sys

from tether.safe import clean

DONE = 0
FAILED = 1
USAGE = 2
REFUSED = 3
INTERRUPTED = 130


def say(text: str) -> None:
    print(f"tether: {clean(text)}", file=sys.stderr, flush=True)
