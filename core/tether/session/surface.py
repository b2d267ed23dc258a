"""The surface: the messages that the model sees now. Records add to it or replace a span of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tether.llm import History, Message
from tether.session.projection import Projection, grow
from tether.session.record import InvalidRecord, Record
from tether.session.types import (
    ASSISTANT_MESSAGE,
    DEVELOPER_MESSAGE,
    SYSTEM_MESSAGE,
    TOOL_RESULT,
    USER_MESSAGE,
)

_WRAPPED = {kind.name: kind for kind in (SYSTEM_MESSAGE, DEVELOPER_MESSAGE, ASSISTANT_MESSAGE, TOOL_RESULT)}


class Node(NamedTuple):
    seq: int
    message: Message


def message_of(record: Record) -> Message | None:
    """The message of a surface record; None for any other."""
    if kind := _WRAPPED.get(record.type):
        message: Message = kind.read(record).message
        return message
    return USER_MESSAGE.match(record)


class Surface:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.generation = 0
        """Counts replacements. Whatever is cached by position is good for one generation."""
        self._history: list[Message] = []
        self._latest: dict[str, Message] = {}

    @property
    def system(self) -> Node | None:
        """The system prompt, which can only be node 0."""
        return self.nodes[0] if self.nodes and self.nodes[0].message.role == "system" else None

    def history(self) -> History:
        """What follows the system prompt in a request."""
        return History(self._history)

    def latest_from(self, source: str) -> Message | None:
        return self._latest.get(source)

    def add(self, record: Record) -> Sequence[Node]:
        """Returns the nodes that the record hides."""
        if (message := message_of(record)) is None:
            return ()
        node, span = Node(record.seq, message), self._span(record, message)
        if span is None:
            self.nodes.append(node)
            self._show(message)
            return ()
        hidden = self.nodes[span]
        self.nodes[span] = [node]
        self.generation += 1
        self._history, self._latest = [], {}  # a new list: earlier requests still view the old one
        for kept in self.nodes:
            self._show(kept.message)
        return hidden

    def check(self, record: Record) -> None:
        """Raise if `add` would, and change nothing."""
        if message := message_of(record):
            self._span(record, message)

    def _show(self, message: Message) -> None:
        self._latest[message.source.kind] = message
        if message.content and message.role != "system":
            self._history.append(message)

    def _span(self, record: Record, message: Message) -> slice | None:
        placement, cites = record.placement, record.cites
        if placement is None:
            raise InvalidRecord(f"{record.type} has no surfaceOp")
        if record.type not in (f"{message.role}/message", f"{message.role}/result"):
            raise InvalidRecord(f"{record.type} holds a message with the role {message.role}")
        if message.role == "assistant" and cites:
            raise InvalidRecord("an assistant message cites nothing")
        if message.role == "system" and self.nodes and not self.system:
            raise InvalidRecord("a system message needs a surface that began with one")
        if placement == "append":
            return None
        span = slice(self._position(placement[0]), self._position(placement[1]) + 1)
        _check_replacement(message, self.nodes[span], cites, self.system)
        return span

    def _position(self, seq: int) -> int:
        for position in reversed(range(len(self.nodes))):
            if self.nodes[position].seq == seq:
                return position
        raise InvalidRecord(f"seq {seq} is not on the surface")


def _check_replacement(
    message: Message, hidden: list[Node], cites: Sequence[int], system: Node | None
) -> None:
    if not hidden:
        raise InvalidRecord("the replaced span ends before it starts")
    if not {node.seq for node in hidden} <= set(cites):
        raise InvalidRecord("a replacement must cite every node that it hides")
    if hidden[0] is system and (message.role != "system" or len(hidden) > 1):
        raise InvalidRecord("only a system message replaces the system prompt, and nothing else with it")
    if message.role == "tool":
        old = hidden[0].message
        if len(hidden) > 1 or message.model_copy(update={"content": old.content}) != old:
            raise InvalidRecord("a tool result replaces one result, and changes only its content")


SURFACE = Projection("surface", Surface(), grow)
