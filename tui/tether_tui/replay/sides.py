"""What the human saw and what the model saw, item beside item. `≠` marks where they differ."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import zip_longest
from typing import Literal

from tether.agent.preamble import derive_request
from tether.llm import Message
from tether.session import ASSISTANT_MESSAGE, TOOL_RESULT, Record
from tether.session.surface import Node, message_of
from tether.session.views import PRESSURE, TRANSCRIPT, Call, Entry, Item
from tether.session.views.fates import FATES
from tether.session.views.pressure import message_tokens
from tether_tui.paint import BLANK, Line, Row, Span, one_line, quantity
from tether_tui.paint.line import cells, plain
from tether_tui.paint.syntax import highlight
from tether_tui.panes import Pane, Scene
from tether_tui.replay.timeline import Timeline
from tether_tui.widgets.pane import Guarded

Shown = Literal["both", "human", "model"]

_SAME: Span = "  ", ""
_DIFFERS: Span = "≠ ", "warning bold"
_DIVIDER: Span = " │ ", "rule"
_LABEL = 10
_EXCERPT_ROWS = 3
_SAID = {"prompt": "user", "reply": "assistant", "reasoning": "thinking"}


class Sides(Pane):
    """It has the transcript pane's blocks. A message that the human never saw joins the item before it."""

    def __init__(self, scene: Scene, human: Guarded, timeline: Timeline) -> None:
        super().__init__(scene)
        self.shown: Shown = "both"
        self._human = human
        self._timeline = timeline

    def __len__(self) -> int:
        return max(len(self._human), 1 + len(self.log.view(TRANSCRIPT)))

    def version(self, index: int) -> Hashable:
        human = self._human.version(index) if index < len(self._human) else None
        return len(self.log.records), self.shown, human

    def click(self, index: int) -> None:
        self._human.use(lambda pane: pane.click(index), None)

    def heading(self, width: int) -> list[Line]:
        left, right = self._widths(width)
        human = Line(("Human saw", "bold")).clip(left)
        model = Line(("Model saw  ", "bold"), (self._request(), "muted")).clip(right)
        return [Line(*row.spans) for row in self._beside([human], [model], left)]

    def rows(self, index: int, width: int) -> list[Row]:
        left, right = self._widths(width)
        human = self._human.rows(index, left) if index < len(self._human) else ()
        gap = [BLANK] if human and human[0] == BLANK else []
        model = [*gap, *self._counterpart(index, right), *self._unseen(index, right)]
        return self._beside(human, model, left)

    def _widths(self, width: int) -> tuple[int, int]:
        if self.shown != "both":
            return width, width
        room = width - len(_DIVIDER[0])
        return room // 2, room - room // 2

    def _beside(self, human: Sequence[Row], model: Sequence[Row], left: int) -> list[Row]:
        if self.shown != "both":
            return list(human if self.shown == "human" else model)
        pairs = zip_longest(human, model, fillvalue=BLANK)
        return [Row((*_padded(one, left), _DIVIDER, *other.margin, *other.spans)) for one, other in pairs]

    def _request(self) -> str:
        if (request := derive_request(self.log)) is None:
            return ""
        seq, sent = len(self.log.records) - 1, self._timeline.requests
        number = self._timeline.request(seq)
        name = f"request {number + 1}" if number < len(sent) else "next request"
        if number < len(sent) and seq != sent[number]:
            name += " so far" if seq < sent[number] else " and its reply"
        return f"{name}, ~{quantity(self.log.view(PRESSURE).total)}, {len(request.tools)} tools"

    def _counterpart(self, index: int, width: int) -> list[Row]:
        items = self.log.view(TRANSCRIPT)
        if not 0 < index <= len(items):
            return []
        item = items[index - 1]
        if isinstance(item, Entry) and item.kind not in _SAID:
            return _aside("only the human sees this", width)
        first = index == 1 or _seq(items[index - 2]) != _seq(item)
        if rows := self._replaced(_seq(item), width, leading=first):
            return rows
        if isinstance(item, Entry):
            return _excerpt(_SAME, _SAID[item.kind], item.text, width, 1 if item.kind == "reasoning" else 2)
        rows = _excerpt(_SAME, "call", f"{item.use.name} {item.use.arguments}", width, 1)
        if item.result:
            limit = _EXCERPT_ROWS if item.result.seq in self._timeline.repaired else 1
            rows += self._replaced(item.result.seq, width) or _excerpt(
                _SAME, "result", item.text, width, limit
            )
        return rows

    def _unseen(self, index: int, width: int) -> list[Row]:
        items, records, rows = self.log.view(TRANSCRIPT), self.log.records, []
        if index > len(items):
            return []
        start = _seq(items[index - 1]) if index else 0
        for record in records[start : _seq(items[index]) if index < len(items) else None]:
            if record.type in (ASSISTANT_MESSAGE.name, TOOL_RESULT.name) or record.placement != "append":
                continue
            if (message := message_of(record)) and message.content and not message.is_human:
                rows += self._replaced(record.seq, width) or _only_model(message, width)
        return rows

    def _replaced(self, seq: int, width: int, *, leading: bool = True) -> list[Row]:
        if (fate := self.log.view(FATES).of(seq)) is None:
            return []
        message = Node(fate.successor).message
        if not (fate.leads and leading):
            return _aside("in the summary", width)
        if message.role == "system":
            return _only_model(message, width)
        size = f"~{quantity(message_tokens(message))}"
        if message.role == "tool":
            before = quantity(message_tokens(Node(self.log.records[seq]).message))
            label, note = "result", f"pruned, ~{before} → {size}"
        else:
            label, note = "summary", f"of #{seq}-#{_last_replaced(fate.successor)}, {size}"
        head = Line((f"{label:<{_LABEL}}", "warning"), note).clip(width, margin=_DIFFERS)
        return [head, *_excerpt(_SAME, "", message.text, width, _EXCERPT_ROWS)]


def label_of(message: Message) -> str:
    if message.role == "user" and not message.is_human:
        return "context"
    return "result" if message.role == "tool" else message.role


def text_of(message: Message) -> str:
    """All of it that is not thinking."""
    calls = (f"{call.name} {call.arguments}" for call in message.calls)
    changes = (
        f"{block.type} {block.tool_name}"
        for block in message.content
        if block.type == "tool-addition" or block.type == "tool-removal"
    )
    return "\n".join(filter(None, (message.text, *calls, *changes)))


def _seq(item: Item) -> int:
    return item.reply.seq if isinstance(item, Call) else item.seq


def _last_replaced(record: Record) -> int:
    return record.placement[1] if isinstance(record.placement, tuple) else record.seq


def _only_model(message: Message, width: int) -> list[Row]:
    return _excerpt(_DIFFERS, label_of(message), text_of(message), width, 1)


def _aside(text: str, width: int) -> list[Row]:
    return [Line((f"({text})", "faint")).clip(width, margin=_DIFFERS)]


def _excerpt(mark: Span, label: str, text: str, width: int, limit: int) -> list[Row]:
    lead = f"{label:<{_LABEL}}"
    room = max(width - len(mark[0]) - len(lead), 4)
    rows = list(Line((one_line(text[: room * (limit + 1) * 2]), "muted")).rows(room))
    if len(rows) > limit:
        rest = "".join(row.joint + row.text for row in rows[limit:])
        rows[limit - 1 :] = [Line((rows[limit - 1].text + rest, "muted")).clip(room)]
    margins = (mark, (lead, "warning" if mark is _DIFFERS else "")), (_SAME, (" " * len(lead), ""))
    return [row._replace(margin=margins[number > 0]) for number, row in enumerate(rows)]


def _padded(row: Row, width: int) -> tuple[Span, ...]:
    """A row has one language and one fill, so half of one must spell them out."""
    spans = highlight(plain(row.spans), row.language, row.fill) if row.language else row.spans
    return *row.margin, *spans, (" " * (width - cells((*row.margin, *spans))), row.fill)
