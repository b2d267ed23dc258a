"""What panes draw: a log, and over it whatever is not a record yet."""

from __future__ import annotations

import time
from pathlib import Path
from typing import NamedTuple

from tether.llm import Reply
from tether.llm.reply import Part
from tether.session import Log, Stage
from tether.session.views import TRANSCRIPT, Call
from tether_tui.paint import Line

KEPT_OUTPUT = 16_000
KEPT_NOTES = 50
"""In a row. They are drawn as one block, and an afternoon of saves must not make it slow."""


class Progress:
    """A call that has no result yet."""

    def __init__(self) -> None:
        self.stage: Stage = "pre"
        self.output = ""
        """The end of it."""
        self.writes = 0

    def write(self, text: str) -> None:
        self.output = (self.output + text[-KEPT_OUTPUT:])[-KEPT_OUTPUT:]
        self.writes += 1


class Live:
    def __init__(self, *, stored: bool = False) -> None:
        self.stored = stored
        """No agent here runs the log, so a call with no result is not known to be running."""
        self.reply: Reply | None = None
        self.progress: dict[str, Progress] = {}
        """By call id."""
        self.notes: dict[int, list[Line]] = {}
        """What the screen alone has said, by the number of items that came before it."""
        self.refreshes = 0
        """How often a plugin has said that something outside the log has changed."""

    @property
    def parts(self) -> list[Part]:
        """Those of the streaming reply, in the order that the transcript will have them."""
        parts = self.reply.parts.values() if self.reply else ()
        said = [part for part in parts if part.kind != "tool-call" and any(map(str.strip, part.pieces))]
        return said + [part for part in parts if part.kind == "tool-call"]

    def progress_of(self, call: Call) -> Progress | None:
        """Some servers use a call's id again in a later step."""
        return None if call.end else self.progress.get(call.use.id)

    def elapsed_ms(self, call: Call) -> int | None:
        """In whole seconds while the call runs."""
        if call.state == "running" and call.started is not None and self.progress_of(call):
            return max(int(time.time() - call.started / 1000), 0) * 1000
        return call.duration_ms

    def version_of(self, call: Call) -> tuple[object, ...]:
        progress = self.progress_of(call)
        return call.state, call.approval, self.elapsed_ms(call), progress and progress.stage


class Scene(NamedTuple):
    log: Log
    cwd: Path
    live: Live

    def widened(self, whole: Log) -> Scene:
        """From the end of a log to all of it. Notes stay beside their items."""
        wider = self._replace(log=whole)
        wider.inherit(self)
        return wider

    def inherit(self, earlier: Scene) -> None:
        """Take over the notes of the scene that showed this session before."""
        shift = len(self.log.view(TRANSCRIPT)) - len(earlier.log.view(TRANSCRIPT))
        self.live.notes = {at + shift: notes for at, notes in earlier.live.notes.items()}

    def note(self, line: Line) -> None:
        notes = self.live.notes.setdefault(len(self.log.view(TRANSCRIPT)) + len(self.live.parts), [])
        notes[:] = [*notes, line][-KEPT_NOTES:]
