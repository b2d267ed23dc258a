"""The run and kill phases: fork a victim, listen until it says that it is there, and send it SIGKILL."""

from __future__ import annotations

import os
import random
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tether.data import loads
from tether.session import Header, Record
from tether_plugins.drill.job import Job
from tether_plugins.drill.result import Drill
from tether_plugins.drill.traps import Stop
from tether_plugins.drill.victim import Victim

_RANDOM_CHANGES = 10
"""A little fewer than follow the first save of a turn."""
_RANDOM_DELAY_S = 0.008


class Missed(Exception):
    """The drill cannot go on. The message says why, for the user."""


def run_and_kill(job: Job, point: str, drill: Drill) -> Stop:
    """Returns once the victim is dead by our SIGKILL."""
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        ours.close()
        Victim(job, point, theirs).live()
    theirs.close()
    drill.pid, drill.memory = pid, []
    ours.settimeout(job.patience)
    with ours:
        messages = _messages(ours)
        try:
            stop = _listen(messages, drill, point)
        except TimeoutError:
            raise Missed(f"The child hung {_place(drill)}: it was silent for {job.patience:g} s.") from None
        finally:
            os.kill(pid, signal.SIGKILL)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        ours.setblocking(False)
        with suppress(BlockingIOError):
            for message in messages:  # what it said between a random moment and its death
                _take(drill, message)
    if stop is None or code != -signal.SIGKILL:
        how = f"exit status {code}" if code >= 0 else signal.Signals(-code).name
        raise Missed(f"The child died by itself {_place(drill)}, with {how}.")
    return stop


def _listen(messages: Iterator[list[Any]], drill: Drill, point: str) -> Stop | None:
    countdown = random.randint(1, _RANDOM_CHANGES)
    for message in messages:
        _take(drill, message)
        match message:
            case ["there", how, written]:
                return Stop(how, written)
            case ["missed", cause]:
                raise Missed(f"The child never reached {point}: {cause}")
            case ["records", _, saved] if point == "random" and saved and not (countdown := countdown - 1):
                time.sleep(delay := random.uniform(0, _RANDOM_DELAY_S))
                return Stop(f"a timer ran out {delay * 1000:.1f} ms {_place(drill)}")
    return None


def _take(drill: Drill, message: list[Any]) -> None:
    match message:
        case ["header", line]:
            drill.header = Header.model_validate_json(line)
        case ["records", lines, saved]:
            drill.memory += [Record(line.encode()) for line in lines]
            drill.saves.append((len(drill.memory), saved))


def _messages(line: socket.socket) -> Iterator[list[Any]]:
    """A message that the kill cut short is left out."""
    rest = b""
    while data := line.recv(1 << 16):
        *whole, rest = (rest + data).split(b"\n")
        yield from map(loads, whole)


def _place(drill: Drill) -> str:
    return (
        f"after seq {drill.memory[-1].seq}, {drill.memory[-1].type}"
        if drill.memory
        else "before its first record"
    )
