"""A tool call in words and rows, for any tool: it goes by argument names and by the result's `meta`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tether.llm.reply import Part
from tether.session.views import Call, CallState
from tether_tui.paint import Line, Row, Span, diff_rows, duration, one_line, quantity, shorten_path
from tether_tui.panes.scene import Live

INDENT = " " * 6
OPEN_LINES = 2000
"""An unfolded text is cut here. The log has all of it."""
_DIFF_ROWS, _OUTPUT_LINES = 14, 4
_SUBJECTS = ("command", "pattern", "file_path", "path")
_EARLY_SUBJECT = re.compile(rf'"({"|".join(_SUBJECTS)})"\s*:\s*"([^"\\]*)"')

GLYPHS: dict[CallState, Span] = {
    "waiting": (".", "muted"),
    "asking": ("!", "warning"),
    "running": ("●", "accent"),
    "done": ("✓", "success"),
    "failed": ("✗", "error"),
    "denied": ("✗", "error"),
    "aborted": ("✗", "warning"),
    "unknown": ("?", "warning"),
    "not-started": ("-", "muted"),
}
_WORDS: dict[CallState, Span] = {
    "asking": ("needs approval", "warning"),
    "failed": ("failed", "error"),
    "aborted": ("stopped", "warning"),
    "unknown": ("outcome unknown", "warning"),
    "not-started": ("not started", "muted"),
}


def subject(args: Mapping[str, object], cwd: Path, width: int) -> str:
    """What the call is about: its command, pattern or path, else its first text."""
    name = next((name for name in (*_SUBJECTS, *args) if isinstance(args.get(name), str)), None)
    text = "" if name is None else str(args[name])
    if name in ("file_path", "path"):
        return shorten_path(text.removeprefix(f"{cwd}/"), width)
    return Line(one_line(text[: max(width, 0) * 8])).clip(width).text


def call_rows(call: Call, live: Live, cwd: Path, width: int, *, unfolded: bool) -> list[Row]:
    args, meta, progress = call.args, call.meta, live.progress_of(call)
    glyph, outcome = GLYPHS[call.state], _outcome(call, meta, live)
    if call.state == "done" and meta.get("exitCode"):
        glyph = GLYPHS["failed"]
    elif call.end is None and live.stored:
        glyph, outcome = GLYPHS["waiting"], ("no result yet", "muted")
    rows = [_headline(glyph, call.use.name, args, outcome, cwd, width)]
    result = call.end.message.text if call.end else ""
    if unfolded and isinstance(command := args.get("command"), str):
        rows += Line(command).wrap(width, margin=(f"{INDENT}$ ", "muted"), words=False)
    if isinstance(diff := meta.get("diff"), str) and diff:
        rows += _diff(diff, width, unfolded)
    elif unfolded:
        rows += text_rows(progress.output if progress else result, width, INDENT)
    elif call.state == "unknown":
        rows += _tail(str(meta.get("output") or ""), width)
    elif progress:
        rows += _tail(progress.output, width)
    elif "command" in args and (call.state == "done" or (call.end and call.end.failed_at == "run")):
        rows += _tail(result.removesuffix(f"[exit code: {meta.get('exitCode')}]"), width)
    elif call.state in ("failed", "denied"):
        rows += _folded(Line((result[:2000].strip(), "muted")).wrap(width, margin=INDENT), 3, width)
    return rows


def forming_row(part: Part, cwd: Path, width: int) -> Row:
    """A call whose arguments are still arriving."""
    found = _EARLY_SUBJECT.search("".join(part.pieces[:200]))
    progress = f"writing, {quantity(sum(map(len, part.pieces)))} characters", "muted"
    return _headline(
        GLYPHS["waiting"], part.name, {found[1]: found[2]} if found else {}, progress, cwd, width
    )


def text_rows(text: str, width: int, margin: str) -> list[Row]:
    kept = "\n".join(text[: OPEN_LINES * 100].rstrip("\n").split("\n")[:OPEN_LINES])
    rows = Line((kept, "muted")).wrap(width, margin=margin, words=False) if kept else []
    if left := len(text.rstrip("\n")) - len(kept):
        rows += Line((f"… {quantity(left)} more characters are in the log", "faint")).wrap(
            width, margin=margin
        )
    return rows


def arguments_text(call: Call) -> str:
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.args.items()
    )
    return "\n".join(lines) or call.use.arguments


def _headline(
    glyph: Span, name: str, args: Mapping[str, object], outcome: Span, cwd: Path, width: int
) -> Row:
    """The subject gives way, so that the outcome is always seen."""
    name, end = one_line(name), Line((one_line(outcome[0]), outcome[1])).clip(width // 2)
    about = subject(args, cwd, width - Line(name, *end.spans).cells - 8)
    line = Line((name, "bold"), f"  {about}" if about else "", "  " if end.spans else "", *end.spans)
    return line.clip(width, margin=(f"  {glyph[0]} ", glyph[1]))


def _outcome(call: Call, meta: Mapping[str, object], live: Live) -> Span:
    elapsed = live.elapsed_ms(call) or 0
    took = duration(elapsed) if elapsed >= 1000 else ""
    if call.state == "running":
        return took, "muted"
    if call.state == "done":
        code = meta.get("exitCode")
        said = (meta.get("summary") or "") if code is None else f"exit {code}"
        return f"{said}  {took}", "error" if code else "muted"
    if call.state == "unknown" and (settled := meta.get("settled")):
        return f"interrupted: {settled}", "warning"
    if call.state == "denied" and call.end:
        by = f"denied by plugin {call.end.decided_by}" if call.end.decided_by else "denied"
        return "you rejected it" if call.approval == "rejected" else by, "error"
    return _WORDS.get(call.state, ("", ""))


def _diff(diff: str, width: int, unfolded: bool) -> list[Row]:
    """Folded, it keeps one row of context beside each change."""
    limit, lines = OPEN_LINES if unfolded else _DIFF_ROWS, diff.removesuffix("\n").split("\n")
    read = 4 * limit  # enough to fill the rows, with the headers and context that are dropped
    rows = diff_rows("\n".join(lines[:read]), width, margin=INDENT)
    if not unfolded:
        rows = [
            row for at, row in enumerate(rows) if any(near.fill for near in rows[max(at - 1, 0) : at + 2])
        ]
    return _folded(rows, limit, width, max(len(lines) - read, 0))


def _folded(rows: Sequence[Row], limit: int, width: int, beyond: int = 0) -> list[Row]:
    more = max(len(rows) - limit, 0) + beyond
    return [*rows[:limit], *([_aside(f"… {more:,} more", width)] if more else [])]


def _tail(text: str, width: int) -> list[Row]:
    """It gives no count: a flood of output is cut before it gets here."""
    lines = text.rstrip().rsplit("\n", _OUTPUT_LINES) if text.strip() else []
    rows = [Line((line[-2000:], "muted")).clip(width, margin=INDENT) for line in lines[-_OUTPUT_LINES:]]
    return [_aside("… earlier lines", width), *rows] if len(lines) > _OUTPUT_LINES else rows


def _aside(text: str, width: int) -> Row:
    return Line((text, "faint")).clip(width, margin=INDENT)
