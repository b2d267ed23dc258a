"""Small stored sessions, whole or damaged, for the tests of `tether log`."""

import json
import os
from pathlib import Path

from tether.data import dumps
from tether.session.frames import pack
from tether.session.layout import LOG_NAME, session_folder


def message(role, name, content, **source):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"id": name, "role": role, "content": blocks, "source": source}


def turn(number, prompt, seq, reply="Done.", output="listed", command="ls"):
    """The 11 records of a turn with one call, numbered from `seq`."""
    one, two, call = {"turn": number, "step": 1}, {"turn": number, "step": 2}, f"call-{number}"
    use = {"name": "bash", "arguments": json.dumps({"command": command})}
    model, shown = {"kind": "model", "provider": "p", "model": "m"}, {"surfaceOp": "append"}
    asking = message("assistant", f"a-{prompt}", [{"type": "tool-call", "id": call, **use}], **model)
    result = message("tool", f"t-{prompt}", output, kind="tool", callId=call) | {"toolCallId": call}
    answer = message("assistant", f"b-{prompt}", reply, **model)
    rows = [
        ("turn/start", {"turn": number}, {}),
        ("step/start", one, {}),
        ("user/message", message("user", f"u-{prompt}", prompt, kind="user"), shown),
        ("assistant/message", {**one, "message": asking, "stream": []}, shown),
        ("tool/call", {**one, "callId": call, **use}, {}),
        ("tool/result", {**one, "message": result}, {**shown, "sourceEventSeqs": [seq + 4]}),
        ("step/end", one, {}),
        ("step/start", two, {}),
        ("assistant/message", {**two, "message": answer, "stream": []}, shown),
        ("step/end", two, {}),
        ("turn/end", {"turn": number, "reason": {"kind": "completed"}}, {}),
    ]
    return [
        {"type": kind, "seq": at, "time": 1_700_000_000_000 + at, "data": data, **rest}
        for at, (kind, data, rest) in enumerate(rows, seq)
    ]


def turns(*prompts):
    return [row for index, prompt in enumerate(prompts) for row in turn(index + 1, prompt, 11 * index)]


def title(text, seq, prompt_seq=2):
    data = {"title": text, "messageSeqs": [prompt_seq], "source": {"kind": "fallback"}}
    return {"type": "session/title", "seq": seq, "time": 1_700_000_001_000, "data": data}


def store(cwd, rows, name="session-abcdef123456", path=None, **header):
    """Into the home, a frame per row, unless a path is given. Bytes are written as they are."""
    header = {"type": "session", "version": 4, "id": name, "createdAt": 1, "cwd": str(cwd)} | header
    path = path or session_folder(Path(os.environ["TETHER_HOME"]) / "sessions", str(cwd), name) / LOG_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = (row if isinstance(row, bytes) else pack(dumps(row) + b"\n") for row in [header, *rows])
    path.write_bytes(b"".join(frames))
    return path
