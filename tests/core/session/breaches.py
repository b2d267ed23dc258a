"""A sound log, and one change to it for each rule. tether's tests and real DSH judge the same ones."""

import json

from tether.session.frames import pack
from tether.session.repair import NOT_STARTED_TEXT

T = {"turn": 1, "step": 1}
SHADOW = {"shadowedRange": {"start": 3, "end": 5}, "shadowedSeqs": [3, 4, 5], "shadowedTokenCount": 9}
MODEL = {"provider": "p", "model": "m"}


def _text(words):
    return [{"type": "text", "text": words}]


def _message(role, content, **source):
    return {"id": f"{role}-{source['kind']}", "role": role, "content": content, "source": source}


def _sound():
    """By name, in order. The first is the header, and the second has seq 0."""
    call = {"type": "tool-call", "id": "c", "name": "ls", "arguments": "{}"}
    result = _message("tool", _text(NOT_STARTED_TEXT), kind="tool", callId="c")
    result |= {"id": "interrupted-tool-result-c-5", "toolCallId": "c", "isError": True}
    error = {"name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED"}
    child = {"version": 0, "childCreatedAt": 1, "mode": "one-shot", "label": "x"}
    command = {"name": "x", "source": {"kind": "user"}}
    records = {
        "turn": ("turn/start", {"turn": 1}),
        "step": ("step/start", T),
        "system": ("system/message", {**T, "message": _message("system", [], kind="system-prompt")}),
        "prompt": ("user/message", _message("user", _text("List"), kind="user")),
        "reply": (
            "assistant/message",
            {**T, "message": _message("assistant", [call], kind="model", **MODEL), "stream": []},
        ),
        "result": ("tool/result", {**T, "message": result, "error": error}),
        "step end": ("step/end", T),
        "turn end": ("turn/end", {"turn": 1, "reason": {"kind": "interrupted"}}),
        "title": ("session/title", {"title": "List", "messageSeqs": [3], "source": {"kind": "fallback"}}),
        "start": ("compaction/start", {"compactionId": "k", "turn": None}),
        "spare": ("feedback/record", {"text": "Fine"}),
        "summary": ("compaction/summary", {"compactionId": "k", "summary": _text("S"), **SHADOW, **MODEL}),
        "checkpoint": (
            "user/message",
            _message("user", _text("S"), kind="compact-checkpoint", compactionId="k"),
        ),
        "end": ("compaction/end", {"compactionId": "k", "turn": None}),
        "command": ("command/run", {"commandId": "a", **command}),
        "next command": ("command/run", {"commandId": "b", **command}),
        "child": ("subagent/catalog", {"childId": "a", **child}),
        "next child": ("subagent/catalog", {"childId": "b", **child}),
        "last": ("session/end-seed", {}),
    }
    rows = {
        "header": {
            "type": "session",
            "version": 4,
            "id": "s",
            "createdAt": 1,
            "cwd": "/gone",
            "isSeeded": False,
            "delegationDepth": 0,
        }
    }
    for seq, (name, (kind, data)) in enumerate(records.items()):
        placed = {"surfaceOp": "append"} if kind.endswith(("/message", "/result")) else {}
        rows[name] = {"type": kind, "seq": seq, "time": 1, "data": data, **placed}
    rows["checkpoint"] |= {
        "surfaceOp": {"op": "replace", "startSeq": 3, "endSeq": 5},
        "sourceEventSeqs": [3, 4, 5],
    }
    return json.loads(json.dumps(rows))


BREACHES = {
    "not the span": {"summary.data.shadowedSeqs": [3, 5]},
    "other is not open": {"checkpoint.data.source.compactionId": "other"},
    "names another turn": {"start.data.turn": 1},
    "inside another": {"spare.type": "compaction/start", "spare.data": {"compactionId": "j", "turn": None}},
    "edge of a turn": {"spare.type": "turn/start", "spare.data": {"turn": 2}},
    "k is not open": {"spare.type": "session/end-seed", "spare.data": {}},
    "with no summary": {"summary.type": "feedback/record"},
    "not a user's prompt": {"title.data.messageSeqs": [4]},
    "unless a user chose it": {"title.data.source.kind": "user"},
    "says it is a fork": {"header.isSeeded": True},
    "it is no fork": {"last.data.inherited": True},
    "command a is recorded twice": {"next command.data.commandId": "a"},
    "was not run": {"next command.type": "command/done", "next command.data.kind": "success"},
    "child a is recorded twice": {"next child.data.childId": "a"},
    "wording": {"result.data.message.content": _text("It never ran.")},
    "format's id": {"result.data.message.id": "x"},
    "marked as one": {"result.data.message.isError": False},
    "names two calls": {"result.data.message.source.callId": "d"},
    "name its producer": {"checkpoint.data.source.kind": "plugin"},
    "not null": {"reply.data.usage": None},
    "should be left out": {"spare.ignorable": False},
    "envelope of user/message": {"prompt.sourceEventSeqs": []},
    "cites a record twice": {"checkpoint.sourceEventSeqs": [3, 4, 5, 5]},
    "not a surface record": {"command.sourceEventSeqs": [3]},
}
"""Words of tether's refusal, and the fields to set."""


def write_log(folder, changes):
    rows = _sound()
    for path, value in changes.items():
        holder, (*parents, key) = rows, path.split(".")
        for parent in parents:
            holder = holder[parent]
        holder[key] = value
    header, *lines = (json.dumps(row).encode() + b"\n" for row in rows.values())
    (log := folder / "session.v4.jsonl.zstd").write_bytes(pack(header) + pack(b"".join(lines)))
    return log
