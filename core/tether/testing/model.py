"""A model that says what it is told to, through the same seam as a real one."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tether.data import dumps
from tether.llm import (
    BlockEnd,
    BlockStart,
    Chunk,
    Delta,
    Failure,
    Finish,
    ModelError,
    ModelInfo,
    Request,
    RetryPolicy,
    Usage,
    new_id,
)


class Say(NamedTuple):
    """One scripted reply."""

    text: str = ""
    calls: Sequence[tuple[str, Mapping[str, object] | str]] = ()
    """Tool names and arguments. A string is sent as the raw argument text."""
    reasoning: str = ""
    usage: Usage | None = None
    truncated: bool = False
    then: Callable[[], Awaitable[object]] | None = None
    """Awaited once the content is out and before the reply ends: a test can hold a stream open with it."""
    fail: Failure | None = None
    """The reply ends with this failure."""


def use(tool: str, /, **args: object) -> Say:
    """A reply that only calls one tool."""
    return Say(calls=[(tool, args)])


Script = Iterable[Say | str] | Callable[[Request], Say | str]


class ScriptedModel:
    def __init__(self, script: Script = (), *, window: int = 128_000, pause: float = 0) -> None:
        """`pause` is the seconds between deltas."""
        self.retry = RetryPolicy(first_delay_ms=0)
        self.requests: list[Request] = []
        self.title: Say | str = _ENDED
        """The answer to a request for a title, which takes no reply from the script."""
        self.title_requests: list[Request] = []
        self._window = window
        self._pause = pause
        self.play(script)

    def play(self, script: Script) -> None:
        """Answer from this script from now on."""
        if callable(script):
            self._answer = script
        else:
            replies = iter(script)
            self._answer = lambda _: next(replies, _ENDED)

    async def describe(self, model: str) -> ModelInfo:
        return ModelInfo(context_window=self._window)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        for_title = request.purpose == "title"
        (self.title_requests if for_title else self.requests).append(request)
        answer = self.title if for_title else self._answer(request)
        say = Say(answer) if isinstance(answer, str) else answer
        for chunk in _content(say):
            await asyncio.sleep(self._pause)
            yield chunk
        if say.then:
            await say.then()
        if say.fail:
            raise ModelError(say.fail)
        if say.usage:
            yield say.usage
        yield Finish("max-tokens" if say.truncated else "tool-calls" if say.calls else "stop")


_ENDED = Say(fail=Failure(code="INVALID_REQUEST", message="The script has no more replies"))


def _content(say: Say) -> Iterator[Chunk]:
    blocks = [(BlockStart(0, "reasoning"), say.reasoning), (BlockStart(1, "text"), say.text)]
    blocks = [(start, text) for start, text in blocks if text]
    for index, (name, args) in enumerate(say.calls, 2):
        start = BlockStart(index, "tool-call", f"call_{new_id()[-12:]}", name)
        blocks.append((start, args if isinstance(args, str) else dumps(dict(args)).decode()))
    for start, text in blocks:
        yield start
        size = max(8, len(text) // 200)
        yield from (Delta(start.block, text[at : at + size]) for at in range(0, len(text), size))
        yield BlockEnd(start.block)
