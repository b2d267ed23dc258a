"""The call that a drill makes. Its effects are counted outside the log, since the log is what is on trial."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from tether.kernel import Bail, Context
from tether_plugins.drill.points import TOOL_POINTS

PROMPT = "Leave one mark, and tell me when it is done."
OPENING = "I will leave the mark now."


class Scenario(NamedTuple):
    tool: str
    args: Mapping[str, object]
    effects: Callable[[], int]
    """How many times the call has taken effect. It is asked in a new process too."""
    how: str = "the plugin's own count"
    """How `effects` finds out, for the report."""


DRILL_SCENARIO: Bail[Path, Scenario] = Bail("drill/scenario")
"""A drill asks, with its scratch workspace, which call to make at the tool points. The default is `bash`."""


def scenario_for(ctx: Context, point: str, workspace: Path) -> Scenario:
    if point in TOOL_POINTS and (own := ctx.bail(DRILL_SCENARIO, workspace)):
        if not isinstance(own, Scenario):
            raise TypeError(f"a drill/scenario listener returned {own!r}, which is no Scenario")
        return own
    marks, command = workspace / "marks.txt", "echo mark >> marks.txt"
    if point == "mid-tool":  # with a process in the background, which a careless kill would leave behind
        command = f"sleep 600 & {command}; wait"
    return Scenario(
        "bash",
        {"command": command, "description": "Leave a mark"},
        lambda: len(marks.read_text().splitlines()) if marks.exists() else 0,
        f"counting the lines of {marks.name}",
    )
