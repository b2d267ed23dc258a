"""The latest dispatches and records. It keeps words and numbers only, so no payload or old plugin lives on."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from tether.agent import ASSISTANT_STREAM
from tether.kernel import DISPATCHED, Context, Dispatch
from tether.kernel.errors import describe
from tether.session import SESSION_EVENT, Appended
from tether.tools import TOOLS_OUTPUT
from tether_tui.paint import Line
from tether_tui.service import SCREEN_TYPED
from tether_tui.workbench.listing import Item, Listing, counted, padded, parts_of

LIMIT = 1000
_FOLDED = {ASSISTANT_STREAM.name, TOOLS_OUTPUT.name, SCREEN_TYPED.name}
_CHAINED = ("waterfall", "serial", "bail")
_ANSWER_STYLES = {"Deny": ("✗", "error"), "Ask": ("!", "warning")}


@dataclass(eq=False, slots=True)
class Entry:
    time: float
    mode: str
    name: str
    seq: int | None = None
    count: int = 1
    ms: float = 0.0
    ran: tuple[tuple[str, float], ...] = ()
    """Each listener's plugin, and its own time."""
    skipped: int = 0
    answer: str = ""
    """The kind of answer, if a listener gave it. Its content may be secret."""
    error: str = ""


class Trace:
    def __init__(self, ctx: Context) -> None:
        self.entries: deque[Entry] = deque(maxlen=LIMIT)
        self.version = 0
        self._own = ctx.fiber
        self._runs: dict[str, Entry] = {}
        """The row that each kind of frame is counted in, until the next record."""
        self._announcing: list[Entry] = []
        ctx.on(SESSION_EVENT, self._on_record, prepend=True, everywhere=True)
        ctx.on(DISPATCHED, self._on_dispatch, everywhere=True)

    def _on_record(self, event: Appended) -> None:
        entry = Entry(time.time(), "record", event.record.type, event.record.seq)
        self.entries.append(entry)
        self._announcing.append(entry)
        self._runs.clear()

    def _on_dispatch(self, sent: Dispatch) -> None:
        self.version += 1
        ran = tuple((each.fiber.name, each.ms) for each in sent.ran if each.fiber is not self._own)
        if sent.name == SESSION_EVENT.name and self._announcing:
            entry = self._announcing.pop()  # A record and the event that announces it are one row.
        elif (run := self._runs.get(sent.name)) and not sent.error and len(run.ran) == len(ran):
            run.count += 1
            run.ms += sent.ms
            run.ran = tuple((name, ms + more) for (name, ms), (_, more) in zip(run.ran, ran, strict=True))
            return
        else:
            entry = Entry(sent.time, sent.mode, sent.name, skipped=sent.skipped, answer=_answer(sent))
            self.entries.append(entry)
            if sent.name in _FOLDED:
                self._runs[sent.name] = entry
        entry.ms, entry.ran, entry.error = sent.ms, ran, describe(sent.error) if sent.error else ""


def _answer(sent: Dispatch) -> str:
    if sent.mode not in _CHAINED or not sent.ran or sent.result is None or sent.result is False:
        return ""
    return type(sent.result).__name__


def event_items(entries: Iterable[Entry], listing: Listing) -> Iterator[Item]:
    passes = cache(listing.matcher())  # The same few names come up again and again.
    for entry in entries:
        if passes(entry.name) or passes(entry.mode) or any(passes(name) for name, _ in entry.ran):
            yield Item(entry, partial(_line, entry))
            if entry in listing.opened:
                yield from parts_of(entry, _parts(entry))


def _line(entry: Entry) -> Line:
    clock = time.strftime("%M:%S", time.localtime(entry.time)) + f".{int(entry.time % 1 * 1000):03}"
    name = entry.name if entry.seq is None else f"#{entry.seq} {entry.name}"
    name += f" x{entry.count}" if entry.count > 1 else ""
    style = "muted" if entry.seq is None else "accent"
    line = Line((f"{clock} ", "faint"), (f"{entry.mode:<10}", style), padded(name, 29))
    line.add(f"{_ms(entry.ms):>7}  ", "muted")
    if entry.mode in _CHAINED and entry.ran:
        names = [name for name, _ in entry.ran]
        line.add(" → ".join(names if len(names) < 4 else ["…", *names[-2:]]))
    else:
        line.add(counted(len(entry.ran), "listener"), "faint")
    if entry.error:
        line.add(f" ✗ {entry.error}", "error")
    elif entry.answer:
        mark, style = _ANSWER_STYLES.get(entry.answer, ("=", "muted"))
        line.add(f" {mark} {entry.answer}", style)
    return line.add(f" ({entry.skipped} skipped)" if entry.skipped else "", "warning")


def _parts(entry: Entry) -> list[Line]:
    lines = [Line(" " * 20, padded(name, 29), (f"{_ms(ms):>7}", "muted")) for name, ms in entry.ran]
    if entry.error:
        lines.append(Line(" " * 20, ("✗ ", "error"), entry.error))
    return lines or [Line(" " * 20, ("nobody listened", "muted"))]


def _ms(ms: float) -> str:
    return f"{ms:.1f}ms" if ms < 1000 else f"{ms / 1000:.1f}s"
