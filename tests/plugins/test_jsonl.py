import asyncio
import errno
import os
import shutil
import subprocess

import pytest

from tests.kit import Hold, add_tool, echo, host_in, types
from tether.agent import AGENTS, PRE_STEP
from tether.host import UsageError
from tether.session import LIBRARY, SESSION_SAVED, TURN_END, SessionRefused
from tether.session.frames import pack
from tether.session.logfile import read_log
from tether.session.views import PIPELINE
from tether.testing import SCRIPTED, Say, running, use
from tether_plugins import checkpoint, jsonl

RESUMED = ["session/end-seed", "plugin:tether/recovered"]


@pytest.fixture
async def app(tmp_path):
    async with running(jsonl, checkpoint, host=host_in(tmp_path)) as app:
        yield app


def path_of(session):
    return session.folder / "session.v4.jsonl.zstd"


def on_disk(session):
    return read_log(path_of(session).read_bytes()).contents.records


async def reopen(app, agent, data=None):
    """Close the agent and resume it, from `data` if given: the disk as a kill would have left it."""
    agents = app.ctx.use(AGENTS)
    await agents.dispose(agent)
    if data is not None:
        path_of(agent.session).write_bytes(data)
    resumed = await agents.resume()
    resumed.model = SCRIPTED
    return resumed


async def test_the_log_is_durable_before_each_request_and_each_tool(app):
    seen = []

    def model(request):
        seen.append(on_disk(app.session)[-1].type)
        return use("look") if len(seen) == 1 else "Done."

    async def look(text, call):
        seen.append(on_disk(app.session)[-1].type)
        return "ok"

    add_tool(app.ctx, "look", look)
    app.model.play(model)
    await app.send()
    assert seen == ["request/context", "tool/call", "step/start"]


async def test_a_step_with_one_tool_syncs_twice(app, monkeypatch):
    add_tool(app.ctx, "echo", echo)
    await app.send("Hi", "Hello.")
    await app.session.flush()
    syncs = []
    monkeypatch.setattr(jsonl, "_sync", syncs.append)
    await app.send("Go", *[use("echo")] * 20, "Done.")
    assert 41 <= len(syncs) <= 45


async def test_records_are_written_behind_without_a_flush(tmp_path):
    async with running(jsonl, host=host_in(tmp_path)) as app:
        saved = asyncio.Event()
        app.ctx.on(
            SESSION_SAVED, lambda session: session.saved.seq == session.latest_seq(TURN_END) and saved.set()
        )
        await app.send("Hi", "Hello.")
        await saved.wait()
        assert types(on_disk(app.session)) == types(app.session.records)


@pytest.mark.skipif(not (shutil.which("zstdcat") and shutil.which("jq")), reason="needs zstd and jq")
async def test_common_tools_read_the_log_and_only_its_owner_can(app, tmp_path):
    await app.send("Hi", "Hello.")
    await app.session.flush()
    listed = subprocess.check_output(
        ["sh", "-c", 'zstdcat "$0" | jq -r .type', path_of(app.session)], text=True
    )
    assert listed.split() == ["session", *types(app.session.records)]
    assert not [path for path in (tmp_path / "home").rglob("*") if path.stat().st_mode & 0o077]


async def test_a_session_with_no_input_leaves_nothing(app):
    await app.ctx.use(AGENTS).dispose(app.agent)
    with pytest.raises(UsageError, match="no session to continue"):
        await app.ctx.use(AGENTS).resume()


async def test_a_crash_is_repaired_once_and_nothing_runs_unasked(app):
    hold = Hold()
    add_tool(app.ctx, "slow", hold)
    app.model.play([Say(calls=[("slow", {}), ("slow", {})]), "Checked."])
    app.agent.followup("Hi")
    await hold.reached.wait()
    app.agent.followup("queued")
    await app.session.flush()
    agent = await reopen(app, app.agent, path_of(app.session).read_bytes())
    assert [call.state for call in agent.session.view(PIPELINE).calls] == ["unknown", "not-started"]
    repaired = types(agent.session.records)
    assert repaired[-6:] == ["tool/result", "tool/result", "step/end", "turn/end", *RESUMED]

    agent = await reopen(app, agent)
    assert types(agent.session.records) == repaired
    agent.followup("Go on")
    await agent.idle()
    assert app.model.requests[-1].messages[-1].text == "Go on"
    assert [message.text for _, message in agent.inbox.pending()] == ["queued"]


async def test_a_prompt_claimed_just_before_a_crash_is_held(app):
    hold = Hold()
    app.ctx.on(PRE_STEP, hold)
    app.agent.followup("precious")
    await hold.reached.wait()
    await app.session.flush()
    agent = await reopen(app, app.agent, path_of(app.session).read_bytes())
    ((_, message),) = agent.inbox.pending()
    assert (message.text, agent.inbox.is_held(message)) == ("precious", True)


async def test_a_torn_tail_is_kept_aside_and_the_log_goes_on(app):
    await app.send("Hi", "Hello.")
    await app.session.flush()
    agent = await reopen(app, app.agent, path_of(app.session).read_bytes()[:-2])
    await agent.session.flush()
    assert types(on_disk(agent.session)) == [*types(app.session.records), *RESUMED]
    assert len(list(agent.session.folder.glob("torn-*"))) == 1


async def test_a_refused_log_is_left_alone_and_unlocked(app):
    await app.send("Hi", "Hello.")
    await app.session.flush()
    good, seq = path_of(app.session).read_bytes(), len(app.session.records)
    bad = good + pack(b'{"type":"gone/plugin","seq":%d,"time":0,"data":{}}\n' % seq)
    with pytest.raises(SessionRefused, match=f"seq {seq}: gone/plugin is unknown"):
        await reopen(app, app.agent, bad)
    assert path_of(app.session).read_bytes() == bad
    await reopen(
        app, app.agent, good + pack(b'{"type":"a/b","seq":%d,"time":0,"data":1,"ignorable":true}\n' % seq)
    )


async def test_a_second_writer_is_told_who_owns_the_session(app, tmp_path):
    await app.send("Hi", "Hello.")
    async with running(jsonl, host=host_in(tmp_path)) as second:
        with pytest.raises(SessionRefused, match=f"in use by pid {os.getpid()}"):
            await second.ctx.use(AGENTS).resume()


async def test_a_full_disk_stops_the_action_and_leaves_no_gap(app, monkeypatch):
    body, pwrite = Hold(), os.pwrite

    def half_then_full(descriptor, data, offset):
        pwrite(descriptor, data[: len(data) // 2], offset)
        raise OSError(errno.ENOSPC, "No space left on device")

    async def fill_the_disk():
        monkeypatch.setattr(os, "pwrite", half_then_full)

    add_tool(app.ctx, "tool", body)
    end = await app.send("Hi", Say(calls=[("tool", {})], then=fill_the_disk), "never")
    assert (end.error.code, body.reached.is_set(), len(app.model.requests)) == ("NOT_SAVED", False, 1)
    assert app.session.saved.error == "No space left on device"

    monkeypatch.setattr(os, "pwrite", pwrite)
    assert (await app.send("Again", "Hello.")).kind == "completed"
    await app.session.flush()
    assert [r.line for r in on_disk(app.session)] == [r.line for r in app.session.records]


async def test_a_session_is_found_by_prefix_or_path_and_an_outside_log_is_copied(app, tmp_path):
    agents = app.ctx.use(AGENTS)
    await app.send("Hi", "Hello.")
    await agents.dispose(app.agent)
    for reference in (app.agent.id[8:14], str(path_of(app.session))):
        agent = await agents.resume(reference)
        assert agent.id == app.agent.id
        await agents.dispose(agent)
    outside = shutil.copy(path_of(app.session), tmp_path / "outside.zstd")
    before = outside.read_bytes()
    await agents.dispose(await agents.resume(str(outside)))
    assert (outside.read_bytes(), len(app.ctx.use(LIBRARY).list())) == (before, 2)
    with pytest.raises(UsageError, match="matches 2 sessions"):
        await agents.resume("session-")


async def test_folders_with_the_same_flattened_name_keep_their_sessions_apart(app, tmp_path):
    agent = await app.ctx.use(AGENTS).create(tmp_path / "a-b")
    agent.inject("note")
    await agent.session.flush()
    sessions = app.ctx.use(LIBRARY)
    assert (len(sessions.list(tmp_path / "a-b")), sessions.list(tmp_path / "a" / "b")) == (1, [])
