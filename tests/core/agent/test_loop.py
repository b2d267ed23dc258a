import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.kit import Hold, add_tool, echo, types
from tether import agent as a
from tether.agent import AGENTS, PROMPT, Enter, Reject
from tether.llm import LLM_STREAM, Failure, Message, RetryPolicy
from tether.session import (
    ASSISTANT_MESSAGE,
    PROGRESS,
    REQUEST_HEADER,
    RETRY,
    SESSION_EVENT,
    STEP_END,
    SURFACE,
    TURN_END,
    InStep,
)
from tether.session.views import PIPELINE
from tether.testing import SCRIPTED, Say, running, use
from tether.tools import ToolResult
from tether_plugins import persona, retry

BUSY = Failure(code="SERVER", message="busy")


def texts(request):
    return [message.text for message in request.messages]


def endings(session):
    return [end.reason.kind for record in session.records if (end := TURN_END.match(record))]


def pending(agent):
    return [message.text for _, message in agent.inbox.pending()]


async def test_a_turn_happens_in_the_stated_order():
    async with running() as app:
        seen = []

        def around(name):
            async def listener(_, proceed):
                seen.append(name)
                return await proceed()

            return listener

        for event in (a.ASSEMBLE, a.PRE_STEP, a.AGENT_REQUEST, LLM_STREAM):
            app.ctx.on(event, around(event.name))
        for event in (a.INBOX_INSERTED, a.INBOX_CLAIMED, a.TURN_STOPPING):
            app.ctx.on(event, lambda _, name=event.name: seen.append(name))
        app.ctx.on(a.AGENT_STATUS, lambda agent: seen.append(agent.status))
        app.ctx.on(a.ASSISTANT_STREAM, lambda frame: frame.chunk or seen.append(frame.phase))
        app.ctx.on(SESSION_EVENT, lambda event: seen.append(f"[{event.record.type}]"))
        await app.send("Hi", "Hello.")
        assert " ".join(seen) == (
            "[agent/inbox/spliced] agent/inbox/inserted running [turn/start] [agent/inbox/spliced] "
            "agent/inbox/claimed system-prompt/assemble agent/pre-step [step/start] agent/request "
            "[system/message] [user/message] [request/header] [request/context] llm/stream start "
            "[assistant/message] committed [step/end] agent/turn-stopping [turn/end] idle"
        )


async def test_a_steer_joins_the_next_step_and_a_followup_waits_for_its_own_turn():
    hold = Hold()
    async with running(script=[Say("One.", then=hold), "Two.", "Three."]) as app:
        app.agent.followup("first")
        await hold.reached.wait()
        app.agent.followup("later")
        app.agent.steer("now")
        hold.release()
        await app.agent.idle()
        assert [texts(request)[-1] for request in app.model.requests] == ["first", "now", "later"]
        assert endings(app.session) == ["completed", "completed"]


async def test_an_injection_wakes_nobody_and_goes_first():
    async with running() as app:
        app.agent.inject("fact")
        assert app.agent.status == "idle"
        await app.send("Hi", "Hello.")
        assert texts(app.model.requests[0]) == ["fact", "Hi"]


async def test_a_pending_message_can_be_replaced_or_removed_but_not_queued_twice():
    async with running() as app:
        inbox, one, two = app.agent.inbox, app.agent.inject("one"), app.agent.inject("two")
        with pytest.raises(ValueError, match="already pending"):
            inbox.put("next-turn", one)
        inbox.replace(one.id, Message.user("uno"))
        assert pending(app.agent) == ["uno", "two"]
        assert (inbox.remove(two.id), inbox.remove(two.id)) == (two, None)


@pytest.mark.parametrize(("entry", "ending"), [(Reject("No."), "blocked"), (Enter(()), "completed")])
async def test_a_rejected_or_empty_first_batch_opens_no_step(entry, ending):
    async with running() as app:

        @app.ctx.on(a.PRE_STEP)
        async def decide(event, proceed):
            return entry

        assert (await app.send()).kind == ending
        assert "step/start" not in types(app.session.records)
        assert pending(app.agent) == []


async def test_a_stopping_listener_can_keep_the_turn_going():
    async with running() as app:
        app.ctx.on(a.TURN_STOPPING, lambda event: event.agent.inject("Sure?") and None, once=True)
        await app.send("Hi", "Done.", "Yes.")
        assert (len(app.model.requests), endings(app.session)) == (2, ["completed"])


async def test_a_tool_can_conclude_the_turn_or_add_context():
    async def tool(text, call):
        if text == "stop":
            return ToolResult("ok", concludes_turn=True)
        return ToolResult("ok", contexts=(Message.user("note", "test"),))

    async with running() as app:
        add_tool(app.ctx, "tool", tool)
        assert (await app.send("Hi", use("tool"), use("tool", text="stop"))).kind == "completed"
        assert [texts(request)[-1] for request in app.model.requests] == ["Hi", "note"]


async def test_a_cut_reply_runs_none_of_its_calls():
    async with running() as app:
        add_tool(app.ctx, "echo", echo)
        assert (await app.send("Hi", Say("Text.", [("echo", {})], truncated=True))).kind == "max-tokens"
        assert app.session.view(PIPELINE).calls == []
        assert app.session.latest(ASSISTANT_MESSAGE).message.text == "Text."


async def test_cancelling_keeps_the_text_so_far_and_drops_its_calls():
    hold = Hold()
    async with running(script=[Say("Half a", [("echo", {})], then=hold), "Again."]) as app:
        app.agent.followup("Hi")
        await hold.reached.wait()
        app.agent.followup("discarded")
        app.agent.cancel()
        app.agent.steer("after")
        await app.agent.idle()
        assert endings(app.session) == ["aborted", "completed"]
        assert texts(app.model.requests[1]) == ["Hi", "Half a", "after"]
        assert not app.model.requests[1].messages[1].calls


async def test_cancelling_before_any_text_logs_an_attempt_and_no_empty_message():
    hold = Hold()
    async with running(script=[Say(then=hold)]) as app:
        app.agent.followup("Hi")
        await hold.reached.wait()
        app.agent.followup("kept")
        app.agent.cancel("hook", keep_inbox=True)
        await app.agent.idle()
        assert types(app.session.records)[-3:] == ["assistant/attempt", "step/end", "turn/end"]
        assert app.session.latest(TURN_END).reason.reason.kind == "hook"
        assert pending(app.agent) == ["kept"]


async def test_a_failing_listener_ends_the_turn_and_gives_the_prompt_back():
    async with running(retry) as app:
        failed = []
        app.ctx.on(a.AGENT_ERROR, failed.append)
        app.ctx.on(a.AGENT_REQUEST, lambda *_: 1 / 0, once=True)
        assert "ZeroDivisionError" in (await app.send("Hi")).error.message
        assert (len(failed), pending(app.agent)) == (1, ["Hi"])
        assert "test_loop.py" in app.faults.pop().describe()


async def test_a_retry_repeats_the_request_and_doubles_nothing():
    async with running(retry) as app:
        assert (await app.send("Hi", Say("lost", fail=BUSY), Say(), "Hello.")).kind == "completed"
        assert [texts(request) for request in app.model.requests] == [["Hi"]] * 3
        retries = [found for record in app.session.records if (found := RETRY.match(record))]
        assert [(r.retry, r.failure.code) for r in retries] == [(1, "SERVER"), (2, "EMPTY_RESPONSE")]
        assert len({r.retry_id for r in retries}) == 1


@pytest.mark.parametrize(
    ("failure", "requests"),
    [
        (BUSY, 6),
        (Failure(code="AUTH", message="no"), 1),
        (Failure(code="RATE_LIMIT", message="later", provider_retry_after_ms=60_000), 1),
    ],
)
async def test_retrying_is_bounded(failure, requests):
    async with running(retry, script=lambda _: Say(fail=failure)) as app:
        assert (await app.send()).error == failure
        assert len(app.model.requests) == requests


def test_the_delay_doubles_up_to_its_cap():
    delays = [retry.delay_ms(RetryPolicy(mode="always"), BUSY, number) for number in (1, 2, 6, 5000)]
    assert 450 <= delays[0] <= 550
    assert 900 <= delays[1] <= 1100
    assert all(9000 <= delay <= 10_000 for delay in delays[2:])


async def test_the_wait_for_a_retry_can_be_cancelled():
    async with running(retry, script=[Say(fail=BUSY)]) as app:
        app.model.retry, waiting = RetryPolicy(first_delay_ms=1e9, max_delay_ms=1e9), asyncio.Event()
        app.ctx.on(SESSION_EVENT, lambda event: event.record.type == RETRY.name and waiting.set())
        app.agent.followup("Hi")
        await waiting.wait()
        app.agent.cancel()
        await app.agent.idle()
        assert endings(app.session) == ["aborted"]


async def test_a_plugin_can_listen_to_one_agent_alone():
    async with running(script=lambda _: "Hello.") as app:
        other, heard = await app.ctx.use(AGENTS).create(), []
        other.model = SCRIPTED
        app.ctx.scoped(other.scope).on(SESSION_EVENT, lambda event: heard.append(event.session))
        add_tool(other.ctx, "private", echo)
        other.followup("Hi")
        await other.idle()
        await app.send()
        assert set(heard) == {other.session}
        assert [len(request.tools) for request in app.model.requests] == [1, 0]


async def test_the_request_only_grows_while_nothing_changes():
    async with running(persona) as app:
        add_tool(app.ctx, "echo", echo)
        await app.send("One", use("echo"), "Done.")
        await app.send("Two", "Done.")
        first, *rest = app.model.requests
        assert all(
            r.messages.since(first.messages) and r[:2] == first[:2] and r.tools == first.tools for r in rest
        )
        assert [types(app.session.records).count(name) for name in ("request/header", "system/message")] == [
            1,
            1,
        ]


async def test_changes_to_prompt_and_tools_are_logged():
    async with running(persona) as app:
        await app.send("One", "Done.")
        prompt = app.ctx.use(PROMPT)
        prompt.variable("name", "Ada")
        prompt.section("greeting", "Greet {{name}}.")
        prompt.context("mood", lambda session: "{{literal}}")
        add_tool(app.ctx, "echo", echo)
        await app.send("Two", "Done.")
        request = app.model.requests[-1]
        assert request.system.endswith("Greet Ada.")
        assert "{{literal}}" in request.messages[-2].text
        assert request.messages[-1].content[0].tool_name == "echo"
        assert (app.session.latest(REQUEST_HEADER).reason, app.session.view(SURFACE).generation) == (
            "change",
            1,
        )


async def test_an_error_in_agent_created_aborts_the_creation():
    async with running() as app:
        app.ctx.on(a.AGENT_CREATED, lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await app.ctx.use(AGENTS).create()
        assert list(app.ctx.use(AGENTS).live) == [app.agent.id]


async def test_the_invariants_report_a_record_out_of_place():
    async with running() as app:
        app.session.append(STEP_END, InStep(turn=1, step=1))
        assert "outside its step" in app.faults.pop().describe()


@given(st.lists(st.tuples(st.sampled_from(["followup", "steer", "inject", "cancel"]), st.integers(0, 40))))
def test_any_mix_of_input_and_cancels_leaves_a_balanced_log_and_loses_nothing(moves):
    async def scenario():
        replies = [Say("A.", [("echo", {}), ("slow", {}), ("slow", {})]), Say("x", fail=BUSY), Say("B.")]
        async with running(retry, script=lambda _: replies[len(app.model.requests) % 3]) as app:
            add_tool(app.ctx, "echo", echo)
            add_tool(app.ctx, "slow", lambda *_: asyncio.sleep(0, "ok"), parallel=True)
            sent = []
            for move, ticks in moves:
                if move == "cancel":
                    app.agent.cancel(keep_inbox=True)
                else:
                    sent.append(getattr(app.agent, move)(f"m{len(sent)}").text)
                for _ in range(ticks):
                    await asyncio.sleep(0)
            await app.agent.idle()
            assert not app.session.view(PROGRESS).in_turn
            shown = [
                message.text for message in app.session.view(SURFACE).history() if message.role == "user"
            ]
            assert sorted(shown + pending(app.agent)) == sorted(sent)

    asyncio.run(scenario())
