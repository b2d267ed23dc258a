"""On Linux a process can inherit all that its children leave behind, so that no orphan can hide."""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> bool:
    """False where the system cannot."""
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_orphans(grace: float) -> list[str]:
    """Wait for every descendant to end. Those that outlast the grace are killed; returns their commands."""
    deadline, found = time.monotonic() + grace, dict[int, str]()
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if time.monotonic() > deadline:
                for pid, command in _children().items():
                    found.setdefault(pid, command)
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.002)
    return [*found.values()]


def _children() -> dict[int, str]:
    children = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                command = (folder / "cmdline").read_bytes().replace(b"\0", b" ")
                children[int(folder.name)] = command.decode(errors="replace").strip()[-200:]
    return children
