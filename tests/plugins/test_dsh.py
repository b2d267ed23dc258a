"""Logs move between tether and DSH: each reads what the other wrote, and comes to the same history."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.kit import Hold, add_tool, echo, host_in
from tests.shared import SHARED, conformance
from tether.agent import AGENTS, PROMPT
from tether.llm import Failure
from tether.session import QUEUES, SURFACE, SessionRefused
from tether.session.views import PRESSURE, STATS, TODOS, TRANSCRIPT
from tether.testing import SCRIPTED, Say, running, use
from tether_plugins import checkpoint, jsonl, persona, retry

CASES = sorted(path.parent for path in SHARED.glob("logs/*/expected.json"))
needs_dsh = pytest.mark.skipif(
    not shutil.which(os.environ.get("DSH_BIN", "dsh")), reason="DSH_BIN is not set"
)


def rows(history):
    for message in history:
        if message.role == "tool":
            yield ["result", message.tool_call_id, message.text]
            continue
        for block in message.content:
            if block.type == "tool-call":
                yield ["call", block.id, block.name]
            elif block.type in ("text", "reasoning"):
                yield [message.role if block.type == "text" else "reasoning", block.text]


def described(record):
    data = record.json()["data"]
    if record.type == "tool/result":
        return {"type": record.type, "callId": data["message"]["toolCallId"], "code": data["error"]["code"]}
    return {"type": record.type, **({"reason": data["reason"]["kind"]} if record.type == "turn/end" else {})}


@conformance
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
async def test_a_log_of_dsh_resumes_as_dsh_resumes_it(case, tmp_path):
    expected = json.loads((case / "expected.json").read_text())
    log = next(case.glob("migrated.*"), None) or next(case.glob("session.*"))
    async with running(jsonl, host=host_in(tmp_path)) as app:
        if expected["outcome"] == "refused":
            with pytest.raises(SessionRefused):
                await app.ctx.use(AGENTS).resume(str(log))
            return
        session = (await app.ctx.use(AGENTS).resume(str(log))).session
        added = [described(r) for r in session.records[expected["records"] :] if not r.ignorable]
        assert (session.first_new_seq, added) == (expected["records"], expected["appended"])
        freely_worded = {r["callId"] for r in added if r.get("code") == "TOOL_OUTCOME_UNKNOWN"}

        def comparable(history):
            return [row[:2] if row[0] == "result" and row[1] in freely_worded else row for row in history]

        assert comparable(rows(session.view(SURFACE).history())) == comparable(expected["history"])
        assert [todo.model_dump() for todo in session.view(TODOS)] == (expected["todos"] or [])
        queues = session.view(QUEUES)
        assert {name: [m.text for m in queues.of(name)] for name in expected["inbox"]} == expected["inbox"]
        assert session.view(STATS).turns == sum(record.type == "turn/start" for record in session.records)
        assert session.view(PRESSURE).total > 0
        assert len(session.view(TRANSCRIPT)) > 0


def ask_dsh(log):
    done = subprocess.run(
        [SHARED / "tools/offline", sys.executable, SHARED / "tools/dsh_oracle.py", log],
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@conformance
@needs_dsh
async def test_dsh_resumes_a_log_with_every_kind_of_turn(tmp_path):
    async with running(jsonl, checkpoint, retry, persona, host=host_in(tmp_path)) as app:
        hold, agents = Hold(), app.ctx.use(AGENTS)
        add_tool(app.ctx, "echo", echo, parallel=True)
        calls = [("echo", {"text": "你好"}), ("echo", "{"), ("nope", {})]
        busy = Say("lost", fail=Failure(code="SERVER", message="busy", status=500, provider_retry_after_ms=1))
        await app.send("Tools", busy, Say("Looking.", calls, reasoning="Hm."), "Done.")
        await app.send("Limit", Say("Cut", calls, truncated=True))
        await app.send("Error", Say(fail=Failure(code="AUTH", message="no")))
        add_tool(app.ctx, "slow", hold)
        app.ctx.use(PROMPT).section("more", "A changed prompt.")
        for script in ([Say("Half", then=hold)], [Say(calls=[("slow", {}), ("echo", {})])], [use("slow")]):
            hold.reached.clear()
            app.model.play(script)
            app.agent.followup("Stop me")
            await hold.reached.wait()
            app.agent.followup("queued")
            await app.session.flush()
            log = app.session.folder / "session.v4.jsonl.zstd"
            killed = log.read_bytes()
            app.agent.cancel()
            await app.agent.idle()
        await agents.dispose(app.agent)
        log.write_bytes(killed)
        agent = await agents.resume()
        agent.model = SCRIPTED
        agent.inbox.clear()
        app.model.play(["Resumed."])
        agent.followup("Go on")
        await agent.idle()
        await agents.dispose(agent)
    verdict = ask_dsh(log)
    assert (verdict["outcome"], verdict["error"]) == ("resumes", None)
    assert verdict["history"] == list(rows(agent.session.view(SURFACE).history()))
