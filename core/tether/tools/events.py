"""The live events of a tool call, in the order they happen. Each is aimed at the session's scope."""

from __future__ import annotations

from typing import Literal, NamedTuple, Protocol

from tether.kernel import Emit, Service, Waterfall
from tether.session import Stage
from tether.tools.call import Allow, Ask, Decision, Deny, ToolCall, ToolResult


class Question(NamedTuple):
    call: ToolCall
    ask: Ask


class Answer(NamedTuple):
    outcome: Literal["allowed-once", "rejected", "unavailable"]
    remember: Literal["session", "project"] | None = None
    message: str = ""
    """What the user tells the model with a rejection."""


class Approver(Protocol):
    async def decide(self, question: Question) -> Allow | Deny: ...


class Outcome(NamedTuple):
    call: ToolCall
    result: ToolResult


class StageReached(NamedTuple):
    call: ToolCall
    stage: Stage


class Output(NamedTuple):
    call: ToolCall
    text: str


APPROVAL: Service[Approver] = Service("approval")
"""Settles a call that needs the user's consent."""

PRE_EXECUTE: Waterfall[ToolCall, Decision] = Waterfall("tools/pre-execute")
"""Decides whether a call with valid arguments runs, is denied, or goes to the user."""
APPROVAL_REQUEST: Waterfall[Question, Answer] = Waterfall("approval/request")
"""Puts a question to the user. With no answer, the call is refused."""
EXECUTE: Waterfall[ToolCall, ToolResult] = Waterfall("tools/execute")
"""Wraps the tool's body."""
POST_EXECUTE: Waterfall[Outcome, ToolResult] = Waterfall("tools/post-execute")
"""May change a result before the log and the model get it."""
TOOLS_RESULT: Emit[Outcome] = Emit("tools/result", contained=True)
"""A call has its final result."""

TOOLS_STAGE: Emit[StageReached] = Emit("tools/stage", contained=True)
"""A call reached a stage of the pipeline."""
TOOLS_OUTPUT: Emit[Output] = Emit("tools/output", contained=True)
"""A running tool has more output to show."""
TOOLS_CHANGE: Emit[None] = Emit("tools/change", contained=True)
"""A tool came or went."""
