"""A crash is staged by examining what a live session has saved so far."""

import asyncio
import stat

import pytest

from tests.kit import Hold, add_tool, types
from tether.llm import Failure
from tether.session import ASSISTANT_MESSAGE, LIBRARY, RECOVERED, SESSION_SAVED, Recovered
from tether.session.views import PIPELINE, TRANSCRIPT, Entry
from tether.testing import Say, running, use
from tether.tools import APPROVAL_REQUEST, Finding
from tether_plugins import approval, checkpoint, fs, jsonl, permissions, recovery, retry
from tether_plugins.recovery import output, replies, verdicts
from tether_plugins.recovery.replies import Unsaved
from tether_plugins.recovery.streamed import STREAMED


@pytest.fixture
async def app(monkeypatch):
    monkeypatch.setattr(replies, "INTERVAL", 0)
    async with running(jsonl, checkpoint, recovery, retry, permissions, approval, fs) as app:
        yield app


async def crashed(app):
    library = app.ctx.use(LIBRARY)
    entry = library.find(app.session.id)
    found = await library.examine(entry.store.read(entry))
    assert found.refusal is None
    return found


async def held(app, hold, *script):
    app.model.play(script)
    app.agent.followup("Go.")
    await hold.reached.wait()


async def saved(app, text):
    """Wait until this text is on disk in records of streamed text."""
    moved = asyncio.Event()
    app.ctx.on(SESSION_SAVED, lambda _: moved.set())
    while text not in streamed(app.session.records[: app.session.saved.seq + 1]):
        moved.clear()
        await moved.wait()


def streamed(records):
    return "".join(piece.text for data in filter(None, map(STREAMED.match, records)) for piece in data.pieces)


def notice(found, torn=0):
    seq = len(found.log.records)
    report = Recovered(stopped_at=1, kept=found.kept, torn_bytes=torn, added=seq - found.kept)
    items = found.log.extended([RECOVERED.make(report, seq, 1)]).view(TRANSCRIPT)
    (entry,) = [item for item in items if isinstance(item, Entry) and item.kind in ("recovered", "warning")]
    assert entry.kind == "recovered"
    return entry.text


async def test_a_stalled_reply_is_saved_once_and_comes_back_interrupted(app):
    hold, text = Hold(), "Every word of this reply is kept."
    await held(app, hold, Say(text, reasoning="Let me think it over.", then=hold))
    await saved(app, text)
    assert streamed(app.session.records) == "Let me think it over." + text
    found = await crashed(app)
    reply = found.log.latest(ASSISTANT_MESSAGE)
    assert reply.interrupted
    assert [(b.type, b.text) for b in reply.message.content] == [
        ("reasoning", "Let me think it over."),
        ("text", text),
    ]
    assert "The model will see it" in notice(found)
    assert "interrupted" in list(found.log.view(TRANSCRIPT))[-1].text
    assert (await crashed(app)).log.records == found.log.records


async def test_a_quick_reply_costs_no_record(app, monkeypatch):
    monkeypatch.setattr(replies, "INTERVAL", 60)
    await app.send("Go.", "Done at once.")
    assert STREAMED.name not in types(app.session.records)


@pytest.mark.parametrize("second", ["", "   ", "Second try."])
async def test_a_failed_attempt_is_never_salvaged_and_no_message_is_empty(app, second):
    hold, failure = Hold(), Failure(code="TRANSPORT", message="Cut")
    first = Say("First try.", then=lambda: saved(app, "First try."), fail=failure)
    await held(app, hold, first, Say(second, then=hold))
    await saved(app, "First try." + second)
    reply = (await crashed(app)).log.latest(ASSISTANT_MESSAGE)
    assert (reply and reply.message.text) == (second.strip() or None)


async def test_a_committed_reply_is_not_doubled(app):
    hold = Hold()
    add_tool(app.ctx, "slow", hold)
    await held(app, hold, Say("Here goes.", [("slow", {}), ("slow", {})], then=lambda: saved(app, "goes.")))
    found = await crashed(app)
    assert types(found.log.records).count(ASSISTANT_MESSAGE.name) == 1
    assert notice(found, torn=37).split("\n") == [
        "Recovered. tether stopped during turn 1.",
        "`slow` had started and may have changed things. It is not running.",
        "1 call had not started.",
        "The model will be told to check before it retries. Nothing was re-run.",
        f"Kept {found.kept} records; trimmed 37 torn bytes; added 4 repair records.",
    ]


def test_a_surrogate_pair_is_not_split_between_records():
    unsaved = Unsaved()
    unsaved.add((0, "text"), "a\ud83d")
    first = unsaved.take()
    unsaved.add((0, "text"), "\ude00")
    assert [*first.values(), *unsaved.take().values(), *unsaved.take().values()] == ["a", "😀"]


async def test_live_output_is_private_bounded_and_gone_with_its_result(app):
    hold = Hold()

    async def loud(text, call):
        for number in range(5000):
            call.show(f"line {number} {'é' * 20}\n")
        return await hold()

    add_tool(app.ctx, "loud", loud)
    await held(app, hold, use("loud"), "Done.")
    (file,) = (app.session.folder / "live").iterdir()
    assert file.stat().st_size <= output.MAX_BYTES
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    (call,) = (await crashed(app)).log.view(PIPELINE).calls
    assert call.meta["output"].endswith(f"line 4999 {'é' * 20}\n")
    assert len(call.meta["output"]) == 2000
    assert call.end.message.text.endswith(call.meta["output"])
    hold.release()
    await app.agent.idle()
    await app.session.flush()
    assert not file.exists()


async def test_a_quiet_tool_makes_no_file(app):
    hold = Hold()
    add_tool(app.ctx, "quiet", hold)
    await held(app, hold, use("quiet"))
    assert not (app.session.folder / "live").exists()


async def test_a_probe_tells_the_model_and_the_user_the_same(app):
    async def probe(args, call):
        return Finding("applied", f"The mail to {args.text} was sent.")

    hold = Hold()
    add_tool(app.ctx, "mail", hold, probe=probe)
    await held(app, hold, use("mail", text="Ann"))
    found = await crashed(app)
    (call,) = found.log.view(PIPELINE).calls
    assert call.meta["settled"] == "applied"
    assert "The mail to Ann was sent." in call.end.message.text
    assert "The mail to Ann was sent." in notice(found)
    assert "may have changed" not in notice(found)


async def raises(args, call):
    raise RuntimeError("broken")


async def hangs(args, call):
    await asyncio.Event().wait()


async def babbles(args, call):
    return "applied"


async def unloggable(args, call):
    return Finding("applied", "Yes.", {"what": object()})


@pytest.mark.parametrize("probe", [raises, hangs, babbles, unloggable])
async def test_a_probe_that_fails_leaves_the_outcome_unknown(app, probe, monkeypatch):
    monkeypatch.setattr(verdicts, "PROBE_TIMEOUT", 0.01)
    hold = Hold()
    add_tool(app.ctx, "mail", hold, probe=probe)
    await held(app, hold, use("mail"))
    (call,) = (await crashed(app)).log.view(PIPELINE).calls
    assert (call.state, call.meta) == ("unknown", {})
    assert len(app.faults) == (probe is not hangs)
    app.faults.clear()


async def test_a_call_that_waited_for_approval_is_known_not_to_have_run(app):
    hold = Hold()
    app.ctx.on(APPROVAL_REQUEST, hold)
    await held(app, hold, use("write", file_path=".git/config", content="x"))
    await app.session.flush()
    assert "waiting for approval, and did not run" in notice(await crashed(app))
