"""One conversation, written by hand in each old format, must come out as the same history."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tether.session import SURFACE, Log, SessionRefused
from tether.session.audit import AUDIT
from tether.session.formats import for_dsh
from tether.session.frames import pack, unpack
from tether.session.logfile import read_log

T = {"turn": 1, "step": 1}
CALL = {"type": "tool-call", "id": "c1", "name": "ls", "arguments": "{}"}
MODEL = {"provider": "p", "model": "m"}


def text(words):
    return [{"type": "text", "text": words}]


def message(role, content, **source):
    return {"id": f"{role}-{source['kind']}", "role": role, "content": content, "source": source}


def row(name, data, **envelope):
    return {"type": name, "time": 5, "data": data, **envelope}


def shown(name, data, **envelope):
    return row(name, data, **{"surfaceOp": "append", **envelope})


def chunk(**fields):
    return row("assistant/chunk", {**T, "chunk": fields})


def conversation(version, **header):
    """A failed request, a reply with a call, its result, and a compaction of all three."""
    rows, marks, seq = [], {}, 0

    def add(record, mark=None):
        nonlocal seq
        marks[mark] = seq
        rows.append({**record, "seq0" if "time0" in record else "seq": seq})
        seq += len(record["data"].get("texts", "1"))

    add(row("turn/start", {"turn": 1}))
    add(row("step/start", T))
    if version == 3:
        prompt = message("system", text("Be brief."), kind="plugin", plugin="@deepseek-ai/dsh-system-prompt")
        add(shown("system/message", {**T, "message": prompt}))
    add(shown("user/message", message("user", text("List"), kind="user")), "prompt")
    shape = {"config": MODEL, **({"system": "Be brief."} if version < 3 else {})}
    add(row("request/header", {"header": shape, "reason": "initial"}))
    reply = {**T, "message": message("assistant", [*text("abc"), CALL], kind="model", **MODEL)}
    if version < 2:
        add(chunk(type="finish", reason={"kind": "error"}))
        add(
            {"type": "text-chunks", "time0": 1, "data": {**T, "index": 0, "dt": [1], "texts": [*"ab"]}}, "run"
        )
        add(chunk(type="text-delta", index=0, text="c"))
        add(shown("assistant/message", reply, sourceEventSeqs=[[marks["run"], seq - 1]]), "reply")
    else:
        add(row("assistant/attempt", {**T, "stream": []}))
        add(shown("assistant/message", {**reply, "stream": []}), "reply")
    add(row("tool/call", {**T, "callId": "c1", "name": "ls", "arguments": "{}"}))
    block = {"type": "tool-result", "toolCallId": "c1", "content": text("a.txt"), "isError": False}
    result = {**T, "message": message("user", [block], kind="tool", callId="c1")}
    old_result = {**T, "callId": "c1", "content": text("a.txt"), "isError": False}
    add(shown("tool/result", result if version else old_result, sourceEventSeqs=[seq - 1]), "result")
    add(
        row(
            "session/title",
            {"title": "List", "messageSeqs": [marks["prompt"]], "source": {"kind": "fallback"}},
        )
    )
    add(row("step/end", T))
    hidden = [marks["prompt"], marks["reply"], marks["result"]]
    span = {"start": hidden[0], "end": hidden[-1]}
    family, named = ("compaction", {"compactionId": "k"}) if version else ("compact", {})
    add(row(f"{family}/start", {**named, "turn": 1}))
    add(row(f"{family}/summary", {**named, "shadowedRange": span, "shadowedSeqs": hidden}))
    summary = message("user", text("Summary"), kind="plugin", plugin="compact", **named)
    op = {"op": "replace", **(span if version < 3 else {f"{end}Seq": at for end, at in span.items()})}
    add(shown("user/message", summary, surfaceOp=op, sourceEventSeqs=hidden))
    add(row(f"{family}/end", {**named, "turn": 1}))
    if version:
        add(shown("user/message", message("user", text("Note"), kind="plugin", plugin="theirs")))
    else:
        add(
            shown(
                "steering/message",
                {"turn": 1, "content": text("Note"), "source": {"kind": "plugin", "plugin": "theirs"}},
            )
        )
    add(row("turn/end", {"turn": 1, "reason": {"kind": "completed"}}))
    seeded = {"isSeeded": False} if version > 1 else {}
    return [{"type": "session", "version": version, "id": "s", "createdAt": 1, **seeded, **header}, *rows]


def plain(rows):
    return b"".join(json.dumps(each).encode() + b"\n" for each in rows)


def loaded(data):
    contents = read_log(data).contents
    log = Log(contents.header, contents.records)
    assert (contents.damage, log.view(AUDIT).breach) == (None, None)
    return log


@pytest.mark.parametrize("stored", [bytes, pack])
@pytest.mark.parametrize("version", range(4))
def test_each_format_gives_the_same_history(version, stored):
    log = loaded(stored(plain(conversation(version))))
    nodes = [(node.message.source.kind, node.message.text) for node in log.view(SURFACE).nodes]
    assert nodes == [
        ("system-prompt", "Be brief."),
        ("compact-checkpoint", "Summary"),
        ("plugin:theirs", "Note"),
    ]


def test_chunks_join_their_reply_or_become_an_attempt():
    streams = {r.type: r.json()["data"].get("stream") for r in loaded(plain(conversation(1))).records}
    assert [entry["chunk"]["type"] for entry in streams["assistant/attempt"]] == ["finish"]
    run = {"type": "text-chunks", "time0": 1, "index": 0, "dt": [1, 3], "texts": [*"abc"]}
    assert streams["assistant/message"] == [run]


@pytest.mark.parametrize("whole", [False, True])
def test_a_seed_length_becomes_a_marker(whole):
    cut = conversation(1)[-1]["seq"] + 1 if whole else 0
    log = loaded(plain(conversation(1, seedLength=cut, parentSession="p")))
    marker = log.records[-1 if whole else 0]
    assert (log.header.is_seeded, marker.json()["data"]) == (True, {"inherited": True})


def test_a_gap_in_an_old_log_is_named_and_what_precedes_it_is_kept():
    rows = conversation(2)
    del rows[4]
    contents = read_log(plain(rows)).contents
    assert (
        len(contents.records),
        contents.damage.endswith("at seq 3: a record is malformed (seq 4 follows 2)"),
    ) == (4, True)


@given(st.integers(0, 3), st.data())
def test_a_malformed_old_log_is_refused_or_read_but_never_crashes(version, data):
    rows = json.loads(json.dumps(conversation(version)))
    holder = data.draw(st.sampled_from(rows))
    key = data.draw(st.sampled_from(list(holder)))
    while isinstance(holder[key], dict) and holder[key] and data.draw(st.booleans()):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder)))
    holder[key] = data.draw(st.sampled_from([None, -1, 10**12, "x", [], [[0, 10**12]], {}]))
    try:
        contents = read_log(pack(plain(rows))).contents
    except SessionRefused:
        assert holder is rows[0]
        return
    Log(contents.header, contents.records).view(AUDIT)
    assert [record.seq for record in contents.records] == list(range(len(contents.records)))


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        bytes.rstrip,
    ],
)
def test_an_uncompressed_log_survives_an_editor(saved):
    clean = b"".join(frame.text for frame in unpack(for_dsh(loaded(plain(conversation(3))))))
    assert read_log(saved(clean)).contents == read_log(clean).contents


def test_a_bad_line_is_a_tear_unless_a_turn_ends_after_it():
    rows = conversation(3)
    head, rest = plain(rows[:4]), b'{"type":"us\n' + plain(rows[5:-1])
    torn = read_log(head + rest).contents
    assert (len(torn.records), torn.torn_bytes, torn.damage) == (3, len(rest), None)
    assert "seq 3" in read_log(head + rest + plain(rows[-1:])).contents.damage


def test_an_export_lets_dsh_pass_over_a_record_that_only_a_plugin_knows():
    rows = conversation(3)
    contents = read_log(plain([*rows, row("mine/own", {}, seq=len(rows) - 1)])).contents
    exported = for_dsh(Log(contents.header, contents.records))
    assert next(unpack(exported)).text.count(b"\n") == 1
    assert [record.type for record in loaded(exported).records if record.ignorable] == ["mine/own"]
