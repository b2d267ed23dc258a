"""One sentence for the record under the cursor: why the log has it."""

from __future__ import annotations

from tether.session import Record
from tether_tui.paint import Line
from tether_tui.replay.timeline import COMPACTION, CRASH, FORK, Timeline

_BY_MARKER = {
    COMPACTION: "This takes the place of earlier messages, for the model only. The log keeps them.",
    CRASH: "The process died after this record: it is the last that reached the disk.",
    FORK: "The session forked here. All before this is its parent's.",
}
_BY_TYPE = {
    "agent/inbox/spliced": "A message enters or leaves the inbox.",
    "turn/start": "A turn begins.",
    "step/start": "A step begins: one request, its reply, and the calls in it.",
    "system/message": "The system prompt, logged when it is new.",
    "user/message": "Input for the model, logged before it is sent.",
    "developer/message": "The model is told that its tools have changed.",
    "request/header": "The model and its tools, logged when they change.",
    "request/context": "The size of the model's window.",
    "assistant/message": "The reply, with the time of each token.",
    "assistant/attempt": "A request that gave no reply to keep.",
    "llm/retry": "The request failed, and will be sent again.",
    "tool/call": "A call is logged before it runs, so that a crash cannot hide it.",
    "approval/asked": "The call waits for the user.",
    "approval/decided": "The question is settled.",
    "tool/result": "What the model gets for the call.",
    "todo/write": "The whole todo list.",
    "step/end": "The step ends: each of its calls has a result.",
    "turn/end": "The turn ends. Nothing is open, so a fork can start here.",
    "session/title": "The session is named.",
    "session/end-seed": "All before this was loaded; what follows is live.",
    "plugin:tether/recovered": "What the load found, and what it repaired.",
}


def caption(record: Record, timeline: Timeline, *, last: bool) -> Line:
    line = Line((f"#{record.seq} ", "muted"), (f"{record.type}  ", "bold"))
    kind, sent = timeline.kinds.get(record.seq), timeline.requests
    if last and timeline.refusal:
        return line.add("✗ ", "error").add(f"It can be read only up to here: {timeline.refusal}")
    if record.seq >= timeline.kept:
        line.add("+ ", "accent").add("Repair would add this. The file is untouched.")
    elif record.seq in timeline.repaired:
        line.add("+ ", "accent").add("Repair added this, to close what the crash left open.")
    elif kind in _BY_MARKER:
        line.add(f"{kind.glyph} ", kind.style).add(_BY_MARKER[kind])
    elif (number := timeline.request(record.seq + 1)) < len(sent) and sent[number] == record.seq:
        line.add(f"Request {number + 1} is sent now. The log up to here can rebuild it.", "muted")
    else:
        line.add(_BY_TYPE.get(record.type, ""), "muted")
    if record.seq == timeline.kept - 1 and timeline.torn_bytes:
        line.add(f" {timeline.torn_bytes:,} torn bytes follow.", "warning")
    return line
