"""A recorded reply as a stream again, and a provider that asks no server and waits for nothing."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterator

from tether.llm import (
    BlockEnd,
    BlockStart,
    Chunk,
    Delta,
    Failure,
    Finish,
    ModelInfo,
    Request,
    RetryPolicy,
)
from tether.session import ASSISTANT_ATTEMPT, ASSISTANT_MESSAGE, Record

PROVIDER = "replay"


class NoModel:
    def __init__(self, window: int | None) -> None:
        self.retry = RetryPolicy(first_delay_ms=0)
        self._window = window

    async def describe(self, model: str) -> ModelInfo:
        return ModelInfo(context_window=self._window)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        yield Finish("error", Failure(code="INVALID_REQUEST", message="A replay calls no model."))


def content(record: Record, relocate: Callable[[str], str]) -> Iterator[Chunk]:
    if (reply := ASSISTANT_MESSAGE.match(record)) is None:
        return
    for index, block in enumerate(reply.message.content):
        if block.type == "tool-call":
            yield BlockStart(index, block.type, block.id, block.name)
            yield Delta(index, relocate(block.arguments))
        elif block.type == "text" or block.type == "reasoning":
            yield BlockStart(index, block.type)
            yield Delta(index, block.text)
        else:
            continue
        yield BlockEnd(index)
    if reply.usage:
        yield reply.usage


def finish(record: Record, policy: RetryPolicy) -> Finish | None:
    """None if the reply was cut off."""
    reply = ASSISTANT_MESSAGE.match(record)
    if reply and reply.interrupted:
        return None
    match (reply or ASSISTANT_ATTEMPT.read(record)).stream.thaw():
        case [*_, {"chunk": {"reason": {"kind": "error", "failure": logged}}}]:
            failure = Failure.model_validate(logged)
            # A wait that the policy refuses is kept: it is why the turn failed.
            if policy.mode == "always" or (failure.provider_retry_after_ms or 0) <= policy.max_delay_ms:
                failure = failure.model_copy(update={"provider_retry_after_ms": None})
            return Finish("error", failure)
        case [*_, {"chunk": {"reason": {"kind": "max-tokens"}}}]:
            return Finish("max-tokens")
    return Finish("tool-calls" if reply.message.calls else "stop") if reply else None
