"""Close what a crash left open, telling the truth about each call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from tether.llm import Message, Source, Text, new_id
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
_ERROR_NAMES = {OUTCOME_UNKNOWN: "ToolOutcomeUnknownError", NOT_STARTED: "ToolNotStartedError"}


class Closer(NamedTuple):
    kind: RecordType[Any]
    data: BaseModel
    cites: tuple[int, ...] = ()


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


def step_closers(progress: Progress, next_seq: int) -> list[Closer]:
    """A result for each call that has none, then `step/end`."""
    if not progress.in_step:
        return []
    return [*_results(progress, next_seq), Closer(STEP_END, InStep(turn=progress.turn, step=progress.step))]


def repairs(progress: Progress, records: Sequence[Record]) -> list[Record]:
    """What must follow `records`. It carries the time of the last one, so that repair always comes out the same."""
    if not progress.in_turn:
        return []
    end = TurnEnd(turn=progress.turn, reason=EndReason(kind="interrupted"))
    closers = [*step_closers(progress, len(records)), Closer(TURN_END, end)]
    return [
        closer.kind.make(closer.data, seq, records[-1].time, cites=closer.cites)
        for seq, closer in enumerate(closers, len(records))
    ]


def _results(progress: Progress, next_seq: int) -> Iterator[Closer]:
    for seq, call_id in enumerate(progress.unanswered, next_seq):
        cites = (progress.started[call_id],) if call_id in progress.started else ()
        text, code = (UNKNOWN_TEXT, OUTCOME_UNKNOWN) if cites else (NOT_STARTED_TEXT, NOT_STARTED)
        message_id = f"interrupted-tool-result-{call_id}-{seq}"
        yield Closer(
            TOOL_RESULT, tool_end(progress.turn, progress.step, call_id, text, code, message_id), cites
        )
