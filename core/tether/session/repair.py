"""Close what a crash left open, telling the truth about each call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from pydantic import BaseModel

from tether.data import FrozenJson
from tether.kernel import Waterfall
from tether.llm import Message, Source, Text, new_id
from tether.session.log import Log
from tether.session.progress import Progress
from tether.session.record import Record, RecordType
from tether.session.types import (
    STEP_END,
    TOOL_RESULT,
    TURN_END,
    EndReason,
    InStep,
    ToolEnd,
    ToolFault,
    TurnEnd,
)

OUTCOME_UNKNOWN = "TOOL_OUTCOME_UNKNOWN"
NOT_STARTED = "TOOL_NOT_STARTED"

# Readers of the format compare this text, so it is a constant of the format.
NOT_STARTED_TEXT = (
    "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed."
)
UNKNOWN_TEXT = (
    "tether stopped after this call began and before its result was saved. It may have run in full, in part "
    "or not at all, and it is not running now. Check what it changed before you repeat it."
)
_NONE: Mapping[str, Any] = MappingProxyType({})
_ERROR_NAMES = {OUTCOME_UNKNOWN: "ToolOutcomeUnknownError", NOT_STARTED: "ToolNotStartedError"}


class Closer(NamedTuple):
    kind: RecordType[Any]
    data: BaseModel
    cites: tuple[int, ...] = ()


class Crash(NamedTuple):
    """A stored log that ends inside a turn."""

    log: Log
    progress: Progress
    cwd: Path
    folder: Path
    """Its side files."""


class Verdict(NamedTuple):
    """What is known of a call that began and has no result."""

    text: str
    meta: Mapping[str, object] | None = None


class Mending(NamedTuple):
    first: tuple[Closer, ...] = ()
    """Records that go ahead of the closers, such as a reply that was cut off. They open no call."""
    verdicts: Mapping[str, Verdict] = _NONE
    """By call id."""


SESSION_REPAIR: Waterfall[Crash, Mending] = Waterfall("session/repair")
"""Sent for an inspection as for a load, so a listener only reads."""


def tool_end(
    turn: int, step: int, call_id: str, text: str, error: str | None = None, message_id: str | None = None
) -> ToolEnd:
    message = Message(
        id=message_id or new_id(),
        role="tool",
        content=(Text(text=text),),
        source=Source(kind="tool", call_id=call_id),
        tool_call_id=call_id,
        is_error=error is not None,
    )
    fault = ToolFault(name=_ERROR_NAMES.get(error, "ToolError"), code=error) if error else None
    return ToolEnd(turn=turn, step=step, message=message, error=fault)


def step_closers(progress: Progress, next_seq: int, verdicts: Mapping[str, Verdict] = _NONE) -> list[Closer]:
    """A result for each call that has none, then `step/end`."""
    if not progress.in_step:
        return []
    results = (
        _result(progress, call_id, seq, verdicts) for seq, call_id in enumerate(progress.unanswered, next_seq)
    )
    return [*results, Closer(STEP_END, InStep(turn=progress.turn, step=progress.step))]


def repairs(progress: Progress, records: Sequence[Record], mending: Mending) -> list[Record]:
    """What closes the open turn. It carries the time of the last record, so it always comes out the same."""
    end = Closer(TURN_END, TurnEnd(turn=progress.turn, reason=EndReason(kind="interrupted")))
    closers = [
        *mending.first,
        *step_closers(progress, len(records) + len(mending.first), mending.verdicts),
        end,
    ]
    return [
        closer.kind.make(closer.data, seq, records[-1].time, cites=closer.cites)
        for seq, closer in enumerate(closers, len(records))
    ]


def _result(progress: Progress, call_id: str, seq: int, verdicts: Mapping[str, Verdict]) -> Closer:
    place, message_id = (progress.turn, progress.step, call_id), f"interrupted-tool-result-{call_id}-{seq}"
    if call_id not in progress.started:
        return Closer(TOOL_RESULT, tool_end(*place, NOT_STARTED_TEXT, NOT_STARTED, message_id))
    text, meta = verdicts.get(call_id, Verdict(UNKNOWN_TEXT))
    end = tool_end(*place, text, OUTCOME_UNKNOWN, message_id)
    shown = FrozenJson(dict(meta)) if meta else None
    return Closer(TOOL_RESULT, end.model_copy(update={"meta": shown}), (progress.started[call_id],))
