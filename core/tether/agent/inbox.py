"""Two queues of messages that wait for the model. Every change is a record, so they outlast a crash."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from tether.agent.events import INBOX_CLAIMED, INBOX_DISCARDED, INBOX_INSERTED, Posted
from tether.kernel import Emit
from tether.llm import Message
from tether.session import INBOX_SPLICED, QUEUES, Queue, Session, Splice

_QUEUES: tuple[Queue, ...] = ("next-step", "next-turn")


class Inbox:
    def __init__(self, session: Session, announce: Callable[[Emit[Posted], Message], None]) -> None:
        self._session = session
        self._announce = announce
        self.restore_claimed()
        self._held = {message.id for _, message in self.pending() if message.is_human}

    def pending(self) -> list[tuple[Queue, Message]]:
        """In the order that they would be sent."""
        queues = self._session.view(QUEUES)
        return [(queue, message) for queue in _QUEUES for message in queues.of(queue)]

    def is_held(self, message: Message) -> bool:
        """What the user queued before a resume is never sent unasked. They can take it back."""
        return message.id in self._held

    def ready(self, queue: Queue) -> list[Message]:
        return [message for message in self._session.view(QUEUES).of(queue) if not self.is_held(message)]

    def put(self, queue: Queue, message: Message) -> None:
        if self._find(message.id):
            raise ValueError(f"the message {message.id} is already pending")
        self._insert(queue, len(self._session.view(QUEUES).of(queue)), [message])

    def remove(self, message_id: str) -> Message | None:
        return self.replace(message_id, None)

    def replace(self, message_id: str, new: Message | None) -> Message | None:
        """Returns the message that was discarded; None if it is no longer pending."""
        if (found := self._find(message_id)) is None:
            return None
        queue, index, old = found
        self._take(queue, index, "canceled")
        self._announce(INBOX_DISCARDED, old)
        if new:
            self._insert(queue, index, [new])
        return old

    def clear(self) -> list[Message]:
        messages = [message for _, message in self.pending()]
        for message in messages:
            self.remove(message.id)
        return messages

    def claim(self, *, new_turn: bool) -> tuple[Message, ...]:
        """All of next-step and, for a turn's first step, one of next-turn."""
        claimed = []
        for message in self.ready("next-step") + (self.ready("next-turn")[:1] if new_turn else []):
            if found := self._find(message.id):  # a listener may have removed it meanwhile
                self._take(found[0], found[1], None)
                self._announce(INBOX_CLAIMED, message)
                claimed.append(message)
        return tuple(claimed)

    def restore_claimed(self) -> None:
        """Put back what a turn claimed but never showed to the model."""
        if claimed := self._session.view(QUEUES).claimed:
            self._insert(
                "next-turn" if len(claimed) == 1 and claimed[0].is_human else "next-step", 0, claimed
            )

    def _find(self, message_id: str) -> tuple[Queue, int, Message] | None:
        queues = self._session.view(QUEUES)
        places = (
            (queue, index, message) for queue in _QUEUES for index, message in enumerate(queues.of(queue))
        )
        return next((place for place in places if place[2].id == message_id), None)

    def _insert(self, queue: Queue, index: int, messages: Sequence[Message]) -> None:
        self._session.append(INBOX_SPLICED, Splice(target=queue, start=index, inserted=tuple(messages)))
        for message in messages:
            self._announce(INBOX_INSERTED, message)

    def _take(self, queue: Queue, index: int, outcome: Literal["canceled"] | None) -> None:
        self._session.append(
            INBOX_SPLICED, Splice(target=queue, start=index, removed_count=1, outcome=outcome)
        )
