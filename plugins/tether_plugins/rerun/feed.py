"""Give a replayed session what came from outside, each thing at its moment and none of them twice.

A log does not say whether a message or record came from a listener, which now runs again, or from a command or
a tool's body, which do not. So each is fed only if the tree has not just made it itself.
"""

from __future__ import annotations

from collections import Counter, deque

from tether.agent import INBOX_INSERTED, Agent, Posted
from tether.host import HOST
from tether.kernel import Context
from tether.llm import Message
from tether.session import SESSION_EVENT, Appended, InvalidRecord, Queue, Queues
from tether.session.record import declared
from tether_plugins.permissions import PERMISSIONS, PRESETS
from tether_plugins.permissions.presets import SANDBOX_MODE
from tether_plugins.rerun.report import Report
from tether_plugins.rerun.tape import Input, Tape


class Feed:
    def __init__(self, ctx: Context, tape: Tape, agent: Agent, report: Report) -> None:
        self._ctx = ctx
        self._agent = agent
        self._report = report
        seed = agent.session.first_new_seq
        self._inputs = deque(each for each in tape.inputs if each.seq >= seed)
        self._presets = deque(record for record in tape.presets if record.seq >= seed)
        self._state = deque(record for record in tape.state if record.seq >= seed)
        self._recorded = {each.message.id for each in tape.inputs}
        self._ahead = Counter(record.type for record in agent.session.records[seed:])
        """By type, the records that the session has and the tape has not reached."""
        self._stand_ins: dict[str, str] = {}
        self.own = [message for _, message in agent.inbox.pending() if message.id not in self._recorded]
        """What the tree queued itself, and the tape has not matched."""
        agent.ctx.on(INBOX_INSERTED, self._on_queued)
        agent.ctx.on(SESSION_EVENT, self._on_record)

    def presets(self, before: int) -> None:
        permissions = self._ctx.get(PERMISSIONS)
        while self._presets and self._presets[0].seq < before:
            mode = SANDBOX_MODE.read(self._presets.popleft()).mode
            if permissions and mode in PRESETS and not self._ctx.use(HOST).permission:
                permissions.set_preset(self._agent.session, mode)

    def state(self, before: int) -> None:
        self.presets(before)
        while self._state and self._state[0].seq < before:
            record = self._state.popleft()
            if (kind := declared(record.type)) is None:
                continue
            try:
                if not self._ahead[record.type]:
                    self._agent.session.append(kind, kind.read(record))
                self._ahead[record.type] -= 1
            except InvalidRecord as error:
                self._report.note(f"A record no longer fits its type, and was left out: {error}.")

    def everything(self, before: int, *, human_only: bool = False) -> None:
        self.state(before)
        while self._inputs and self._inputs[0].seq < before:
            self._deliver(self._inputs.popleft(), human_only)

    def reset(self, before: int, left: Queues) -> None:
        """After a turn that was stopped, the inbox is as that stop left it."""
        self.everything(before)
        self._agent.inbox.clear()
        self.own.clear()
        queues: tuple[Queue, ...] = ("next-step", "next-turn")
        for queue in queues:
            for message in left.of(queue):
                self._stand_ins.pop(message.id, None)
                self._agent.inbox.put(queue, message)

    def _deliver(self, item: Input, human_only: bool) -> None:
        message, inbox = item.message, self._agent.inbox
        if item.queue is None:
            inbox.remove(self._stand_ins.get(message.id, message.id))
        elif twin := next((own for own in self.own if _alike(own, message)), None):
            self.own.remove(twin)
            self._stand_ins[message.id] = twin.id
        elif message.is_human or not human_only:
            inbox.remove(message.id)
            inbox.put(item.queue, message)
            if not message.is_human:
                self._report.note(f"Messages from {message.source.kind} were taken from the log.")

    def _on_queued(self, posted: Posted) -> None:
        if posted.message.id not in self._recorded:
            self._recorded.add(posted.message.id)
            self.own.append(posted.message)

    def _on_record(self, event: Appended) -> None:
        self._ahead[event.record.type] += 1


def _alike(own: Message, recorded: Message) -> bool:
    return own.source.kind == recorded.source.kind and (not own.is_human or own.text == recorded.text)
