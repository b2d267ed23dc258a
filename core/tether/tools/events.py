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

PRE_EXECUTE: Waterfall[ToolCall, Decision] = Waterfall("tools/pre-execute")
APPROVAL_REQUEST: Waterfall[Question, Answer] = Waterfall("approval/request")
EXECUTE: Waterfall[ToolCall, ToolResult] = Waterfall("tools/execute")
POST_EXECUTE: Waterfall[Outcome, ToolResult] = Waterfall("tools/post-execute")
TOOLS_RESULT: Emit[Outcome] = Emit("tools/result", contained=True)

TOOLS_STAGE: Emit[StageReached] = Emit("tools/stage", contained=True)
TOOLS_OUTPUT: Emit[Output] = Emit("tools/output", contained=True)
TOOLS_CHANGE: Emit[None] = Emit("tools/change", contained=True)
