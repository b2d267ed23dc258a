"""The order that records must keep. Loading checks a whole log, and the `invariants` row each live record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tether.session import types as t
from tether.session.header import Header
from tether.session.log import Log
from tether.session.progress import QUEUES, Progress, Queues
from tether.session.record import InvalidRecord, Record, declared
from tether.session.repair import NOT_STARTED
from tether.session.surface import Surface


class UnknownRecord(InvalidRecord):
    """The records after it can still be viewed."""


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise InvalidRecord(rule)


class Rules:
    def __init__(self) -> None:
        self.at = Progress()
        self._surface = Surface()
        self._queues = Queues()
        self._provider: str | None = None
        self._retries: dict[str, int] = {}
        self._approvals: set[str] = set()

    def add(self, record: Record) -> None:
        """Raises `InvalidRecord`."""
        kind = declared(record.type)
        if kind is None and not record.ignorable and record.type not in t.OTHER_FORMAT_TYPES:
            raise UnknownRecord(f"{record.type} is unknown and not marked ignorable: is its plugin missing?")
        if kind is None or (record.ignorable and kind.ignorable):
            return
        data = kind.read(record)
        _require(kind.surface or record.placement is None, f"{record.type} is not a surface record")
        if check := _CHECKS.get(record.type):
            check(self, data, record)
        self.at.add(record)
        self._surface.add(record)
        self._queues = QUEUES.fold(self._queues, record)

    def _turn_start(self, data: t.TurnStart, _: Record) -> None:
        _require(not self.at.in_turn, f"turn {data.turn} starts inside turn {self.at.turn}")
        _require(data.turn == self.at.turn + 1, f"turn {data.turn} follows turn {self.at.turn}")

    def _turn_end(self, data: t.TurnEnd, _: Record) -> None:
        _require(self.at.in_turn and data.turn == self.at.turn, f"turn {data.turn} ends, but is not open")
        _require(not self.at.in_step, f"turn {data.turn} ends inside step {self.at.step}")
        crashed = data.reason.kind in ("interrupted", "forked")
        _require(crashed or not self._approvals, "the turn ends with an approval undecided")
        self._approvals.clear()

    def _step_start(self, data: t.InStep, _: Record) -> None:
        _require(self.at.in_turn and data.turn == self.at.turn, f"a step starts outside turn {data.turn}")
        _require(not self.at.in_step, f"step {data.step} starts inside step {self.at.step}")
        _require(data.step == self.at.step + 1, f"step {data.step} follows step {self.at.step}")
        self._retries.clear()

    def _in_step(self, data: t.InStep, record: Record) -> None:
        at = self.at
        if not (at.in_step and data.turn == at.turn and data.step == at.step):
            raise InvalidRecord(f"{record.type} is outside its step (turn {data.turn}, step {data.step})")

    def _in_turn(self, _: object, record: Record) -> None:
        _require(self.at.in_turn, f"{record.type} is outside a turn")

    def _step_end(self, data: t.InStep, record: Record) -> None:
        self._in_step(data, record)
        _require(not self.at.unanswered, f"the step ends with no result for {', '.join(self.at.unanswered)}")

    def _header(self, data: t.RequestHeader, record: Record) -> None:
        self._in_turn(data, record)
        self._provider = data.header.config.provider

    def _call(self, data: t.ToolStart, record: Record) -> None:
        self._in_step(data, record)
        use = self.at.unanswered.get(data.call_id)
        asked = use and (use.name, use.arguments) == (data.name, data.arguments)
        _require(asked, f"the model did not ask for the call {data.call_id}")
        _require(data.call_id not in self.at.started, f"the call {data.call_id} starts twice")

    def _result(self, data: t.ToolEnd, record: Record) -> None:
        if record.placement != "append":
            self._in_turn(data, record)
            return
        self._in_step(data, record)
        call_id = data.message.tool_call_id
        _require(call_id in self.at.unanswered, f"the result answers no open call ({call_id})")
        never_started = data.error and data.error.code == NOT_STARTED
        _require(call_id in self.at.started or never_started, f"the result of {call_id} precedes its call")

    def _splice(self, data: t.Splice, _: Record) -> None:
        after = self._queues.spliced(data)
        ids = [message.id for message in (*after.next_turn, *after.next_step)]
        _require(len(ids) == len(set(ids)), "a message is queued twice")

    def _retry(self, data: t.Retry, record: Record) -> None:
        self._in_step(data, record)
        _require(data.provider == self._provider, "the retry names another provider than the request")
        _require(data.retry == self._retries.get(data.retry_id, 0) + 1, "retries must count up from 1")
        self._retries[data.retry_id] = data.retry

    def _retry_started(self, data: t.RetryStarted, record: Record) -> None:
        self._in_step(data, record)
        _require(self._retries.get(data.retry_id) == data.retry, "a retry starts that was not announced")

    def _asked(self, data: t.ApprovalAsked, record: Record) -> None:
        self._in_turn(data, record)
        self._approvals.add(data.id)

    def _decided(self, data: t.ApprovalDecided, _: Record) -> None:
        _require(data.id in self._approvals, "an approval is decided that was not asked")
        self._approvals.remove(data.id)


_CHECKS: dict[str, Callable[[Rules, Any, Record], None]] = {
    t.TURN_START.name: Rules._turn_start,
    t.TURN_END.name: Rules._turn_end,
    t.STEP_START.name: Rules._step_start,
    t.STEP_END.name: Rules._step_end,
    t.SYSTEM_MESSAGE.name: Rules._in_step,
    t.DEVELOPER_MESSAGE.name: Rules._in_step,
    t.ASSISTANT_MESSAGE.name: Rules._in_step,
    t.ASSISTANT_ATTEMPT.name: Rules._in_step,
    t.TOOL_CALL.name: Rules._call,
    t.TOOL_RESULT.name: Rules._result,
    t.REQUEST_HEADER.name: Rules._header,
    t.REQUEST_CONTEXT.name: Rules._in_turn,
    t.INBOX_SPLICED.name: Rules._splice,
    t.RETRY.name: Rules._retry,
    t.RETRY_STARTED.name: Rules._retry_started,
    t.APPROVAL_ASKED.name: Rules._asked,
    t.APPROVAL_DECIDED.name: Rules._decided,
}


def verify(header: Header, records: Sequence[Record]) -> tuple[Log, Progress, str | None]:
    """The part of a log that can be viewed, where it stands, and the first reason why it cannot be resumed."""
    rules, breach = Rules(), None
    for record in records:
        try:
            rules.add(record)
        except InvalidRecord as error:
            breach = breach or f"the log cannot be resumed at seq {record.seq}: {error}"
            if not isinstance(error, UnknownRecord):
                return Log(header, records[: record.seq]), rules.at, breach
    return Log(header, records), rules.at, breach
