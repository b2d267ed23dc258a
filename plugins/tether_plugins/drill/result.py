"""A drill as far as it has got: plain data, which outlives its processes and its scratch folder."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tether.files import write_private
from tether.safe import clean

if TYPE_CHECKING:
    from tether.session import Header, Log, Record

PHASES = ("run", "kill", "tail", "inspect", "load", "resume", "fork")
FIELDS = {
    "session": "session, backend",
    "crash_point": "crash point",
    "watermark": "watermark",
    "physical_tail": "physical tail",
    "inspect": "inspect",
    "load": "load",
    "tool_uncertainty": "tool uncertainty",
    "resume": "resume",
    "fork": "fork",
    "unrecovered": "not recovered",
}
"""The report's keys, with their titles."""


class Check(NamedTuple):
    text: str
    """What was found, in words that fit `ok`."""
    ok: bool


class Phase(NamedTuple):
    name: str
    sentence: str
    checks: list[Check]


class Tail(NamedTuple):
    """How the store ended after the kill. The first five are for JSONL, the last two for SQLite."""

    offset: int = 0
    """Where the last whole frame ends."""
    before: bytes = b""
    after: bytes = b""
    """The first few of the torn bytes."""
    frames: int = 0
    torn_bytes: int = 0
    committed: int = 0
    rolled_back: int = 0


@dataclass
class Drill:
    point: str
    backend: str
    pid: int | None = None
    phases: list[Phase] = field(default_factory=list)
    header: Header | None = None
    memory: list[Record] = field(default_factory=list)
    disk: list[Record] = field(default_factory=list)
    inspected: list[Record] = field(default_factory=list)
    loaded: list[Record] = field(default_factory=list)
    resumed: list[Record] = field(default_factory=list)
    saves: list[tuple[int, int]] = field(default_factory=list)
    """How many records were in memory and on disk, after each change during the run."""
    tail: Tail = field(default_factory=Tail)
    told: list[str] = field(default_factory=list)
    """What the model is told next."""
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Those of the report that have been measured. Each has a `summary`, and `ok` if it was checked."""
    finished: bool = False

    @property
    def failures(self) -> list[str]:
        return [check.text for phase in self.phases for check in phase.checks if not check.ok]

    @property
    def passed(self) -> bool:
        return self.finished and not self.failures

    def begin(self, name: str, sentence: str) -> None:
        self.phases.append(Phase(name, sentence, []))

    def check(self, ok: object, good: str, bad: str) -> bool:
        self.phases[-1].checks.append(Check(good if ok else bad, bool(ok)))
        return bool(ok)

    def fail(self, cause: str) -> None:
        if not self.phases:
            self.begin("run", "The drill could not begin.")
        self.phases[-1].checks.append(Check(cause, False))

    def note(self, key: str, summary: str, **facts: object) -> None:
        self.fields[key] = {"summary": summary, **facts}

    def conclude(self, key: str, summary: str, **facts: object) -> None:
        """Note a field that stands or falls with this phase's checks."""
        self.note(key, summary, ok=all(check.ok for check in self.phases[-1].checks), **facts)

    def report(self) -> dict[str, Any]:
        return {
            "point": self.point,
            "backend": self.backend,
            "passed": self.passed,
            "failures": self.failures,
            **{key: self.fields.get(key, {"summary": "not reached"}) for key in FIELDS},
            "checks": [{"phase": p.name, **check._asdict()} for p in self.phases for check in p.checks],
        }

    def report_lines(self) -> list[tuple[str, bool | None, str]]:
        missing: dict[str, Any] = {"summary": "not reached" if self.finished else ""}
        found = ((title, self.fields.get(key, missing)) for key, title in FIELDS.items())
        return [(title, facts.get("ok"), facts["summary"]) for title, facts in found]

    def markdown(self) -> str:
        marks = {True: "✓ ", False: "✗ ", None: ""}
        lines = [
            f"# Crash drill: {self.point} on {self.backend}",
            "",
            "Passed." if self.passed else "Failed.",
            "",
        ]
        for number, (title, ok, text) in enumerate(self.report_lines(), 1):
            lines.append(f"{number}. **{title}**: {marks[ok]}{_literal(text)}")
        for phase in self.phases:
            lines += ["", f"## {phase.name}", "", phase.sentence, ""]
            lines += [f"- {marks[check.ok]}{_literal(check.text)}" for check in phase.checks]
        if self.told:
            lines += [
                "",
                "## What the model is told next",
                "",
                *(f"- {_literal(text)}" for text in self.told),
            ]
        return "\n".join([*lines, ""])

    def log(self) -> Log:
        """The session as far as the drill took it. If the drill damaged it, as it was before that."""
        from tether.session import Header, Log

        records = self.resumed or self.loaded or max(self.inspected, self.disk, key=len)
        return Log(self.header or Header.new(""), records)

    def save(self, folder: Path) -> Path:
        """Write the report in both forms, and the log, into `folder`, and return it. Raises OSError."""
        from tether.data import dumps

        log = self.log()
        write_private(folder / "report.json", json.dumps(self.report(), indent=2).encode() + b"\n")
        write_private(folder / "report.md", self.markdown().encode(errors="replace"))
        write_private(
            folder / "session.jsonl", b"\n".join([dumps(log.header), *(r.line for r in log.records), b""])
        )
        return folder


def _literal(text: str) -> str:
    """One line of Markdown in which a tool's output or a plugin's error stays text."""
    return "".join(f"\\{char}" if char in "\\`*[]<>&" else char for char in " ".join(clean(text).split()))
