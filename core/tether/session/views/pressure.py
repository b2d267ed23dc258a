"""Token pressure: how full the model's window is.

The last reply's reported usage anchors the figure, and what came or went since is estimated from its length.
"""

from __future__ import annotations

from collections import Counter

from tether.data import dumps
from tether.llm import Block, Message, Usage
from tether.session.projection import Projection, grow
from tether.session.record import Record
from tether.session.surface import Surface, message_of
from tether.session.types import ASSISTANT_MESSAGE, REQUEST_CONTEXT, REQUEST_HEADER, RequestShape

_OVERHEAD = 4
_PARTS = {"system": "system", "developer": "system", "assistant": "replies", "tool": "results"}


def text_tokens(text: str) -> int:
    units = len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
    return -(-units // 4)


def message_tokens(message: Message) -> int:
    if message.role == "system":
        return text_tokens(message.text) + _OVERHEAD
    return sum(map(_block_tokens, message.content)) + _OVERHEAD


def _block_tokens(block: Block) -> int:
    if block.type == "text" or block.type == "reasoning":
        return text_tokens(block.text) + _OVERHEAD
    if block.type == "tool-call":
        return text_tokens(block.name) + text_tokens(block.arguments) + _OVERHEAD
    return text_tokens(dumps(block).decode()) + _OVERHEAD


class Pressure:
    def __init__(self) -> None:
        self.window: int | None = None
        self.parts: Counter[str] = Counter()
        """Estimates for `system`, `tools`, `you`, `context`, `replies` and `results`."""
        self.usage: Usage | None = None
        """Of the last reply."""
        self.estimated = True
        """False while `total` is just what the provider counted."""
        self._surface = Surface()
        self._shape: RequestShape | None = None
        self._correction = 0

    @property
    def total(self) -> int:
        return max(0, self.parts.total() + self._correction)

    @property
    def cache_share(self) -> float | None:
        """Of the last request's input, if the provider reported it."""
        usage = self.usage
        if usage is None or usage.cache_read_tokens is None or not usage.prompt_tokens:
            return None
        return usage.cache_read_tokens / usage.prompt_tokens

    def add(self, record: Record) -> None:
        if message := message_of(record):
            for node in self._surface.add(record):
                self.parts[_part(node.message)] -= message_tokens(node.message)
            self.parts[_part(message)] += message_tokens(message)
            self.estimated = True
            if (reply := ASSISTANT_MESSAGE.match(record)) and reply.usage:
                self._anchor(reply.usage)
        elif (header := REQUEST_HEADER.match(record)) and header.header != self._shape:
            self._shape, self._correction, self.estimated = header.header, 0, True
            tools = header.header.tools
            self.parts["tools"] = text_tokens(dumps(tools).decode()) + _OVERHEAD if tools else 0
        elif context := REQUEST_CONTEXT.match(record):
            self.window = context.context_window

    def _anchor(self, usage: Usage) -> None:
        """A count below the estimate is not trusted: some servers cut the prompt and report what is left."""
        counted, guessed = usage.prompt_tokens + usage.output_tokens, self.parts.total()
        self.usage, self._correction, self.estimated = usage, max(0, counted - guessed), counted < guessed


def _part(message: Message) -> str:
    return _PARTS.get(message.role) or ("you" if message.is_human else "context")


PRESSURE = Projection("token-pressure", Pressure(), grow)
