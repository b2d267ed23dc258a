"""The live events of an agent, in the order they happen. Each is aimed at that agent's scope.

There is no abort signal to pass around: cancelling a turn cancels whatever its listeners are awaiting.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from tether.kernel import Emit, Serial, Waterfall
from tether.llm import Chunk, Failure, Message, ModelConfig, Reply

if TYPE_CHECKING:
    from tether.agent.agent import Agent

Origin = Literal["startup", "resume", "clear", "compact"]


class Created(NamedTuple):
    agent: Agent
    source: Origin


class Posted(NamedTuple):
    agent: Agent
    message: Message


class Step(NamedTuple):
    agent: Agent
    turn: int
    step: int


class PreStep(NamedTuple):
    agent: Agent
    turn: int
    step: int
    messages: tuple[Message, ...]


class Enter(NamedTuple):
    messages: tuple[Message, ...]
    starts_series: bool = False
    """The next request does not extend the one before."""


class Reject(NamedTuple):
    reason: str = ""


class Frame(NamedTuple):
    agent: Agent
    phase: Literal["start", "chunk", "committed", "abandoned"]
    """`committed` and `abandoned` follow the record that ends the reply."""
    reply: Reply
    """All that has arrived so far."""
    chunk: Chunk | None = None


class RequestFailed(NamedTuple):
    agent: Agent
    turn: int
    step: int
    provider: str
    failure: Failure


class TurnFailed(NamedTuple):
    agent: Agent
    turn: int
    step: int
    failure: Failure


class Stopping(NamedTuple):
    agent: Agent
    turn: int


AGENT_CREATED: Serial[Created, None] = Serial("agent/created")
INBOX_INSERTED: Emit[Posted] = Emit("agent/inbox/inserted", contained=True)
INBOX_DISCARDED: Emit[Posted] = Emit("agent/inbox/discarded", contained=True)
AGENT_STATUS: Emit[Agent] = Emit("agent/status", contained=True)
INBOX_CLAIMED: Emit[Posted] = Emit("agent/inbox/claimed", contained=True)
PRE_STEP: Waterfall[PreStep, Enter | Reject] = Waterfall("agent/pre-step")
AGENT_REQUEST: Waterfall[Step, ModelConfig] = Waterfall("agent/request")
ASSISTANT_STREAM: Emit[Frame] = Emit("agent/assistant-stream", contained=True)
REQUEST_ERROR: Waterfall[RequestFailed, Literal["retry"] | None] = Waterfall("agent/request-error")
TURN_STOPPING: Serial[Stopping, None] = Serial("agent/turn-stopping")
AGENT_ERROR: Emit[TurnFailed] = Emit("agent/error", contained=True)
AGENT_DISPOSED: Emit[Agent] = Emit("agent/disposed", contained=True)
