"""What a replay found, as text and as JSON."""

from __future__ import annotations

import difflib
from typing import NamedTuple

_DIFF_LINES = 20
_LINE_WIDTH = 160


class Difference(NamedTuple):
    kind: str
    what: str
    seq: int
    """In the recorded session."""
    then: str = ""
    now: str = ""
    plugin: str | None = None

    def diff(self) -> list[str]:
        changes = [*difflib.unified_diff(self.then.splitlines(), self.now.splitlines(), n=1, lineterm="")]
        lines = [line for line in changes[2:] if not line.startswith("@@")]
        shown = [
            line if len(line) <= _LINE_WIDTH else f"{line[:_LINE_WIDTH]}…" for line in lines[:_DIFF_LINES]
        ]
        return shown + [f"… and {len(lines) - _DIFF_LINES} more lines"] * (len(lines) > _DIFF_LINES)


class Report:
    def __init__(self, session: str) -> None:
        self.session = session
        self.difference: Difference | None = None
        self.turn = self.step = 0
        """Where the replay stands, and so where it diverged."""
        self.compared = {"turns": 0, "steps": 0, "calls": 0}
        self.notes: list[str] = []
        """What could not be compared."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def json(self) -> dict[str, object]:
        divergence = (found := self.difference) and {
            "kind": found.kind,
            "seq": found.seq,
            "turn": self.turn,
            "step": self.step,
            "plugin": found.plugin,
            "what": found.what,
            "diff": found.diff(),
        }
        return {
            "session": self.session,
            "same": found is None,
            "divergence": divergence,
            "compared": self.compared,
            "notes": self.notes,
        }

    def text(self) -> str:
        if found := self.difference:
            by = f" (plugin {found.plugin})" if found.plugin else ""
            lines = [f"Diverges at seq {found.seq}, turn {self.turn}, step {self.step}: {found.what}{by}."]
            lines += [f"  {line}" for line in found.diff()]
            if found.kind in ("prompt", "tools"):
                lines.append(f'Ignore "{found.kind}" to see what comes next.')
        else:
            counts = (f"{n:,} {name[:-1] if n == 1 else name}" for name, n in self.compared.items())
            lines = [f"No divergence in {', '.join(counts)}."]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])
