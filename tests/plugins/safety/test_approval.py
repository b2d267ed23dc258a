import asyncio
import os

import pytest

from tests.plugins.safety.rig import FULL, YES, rig
from tether.data import Strict
from tether.session import APPROVAL_DECIDED
from tether.testing import use
from tether.tools import APPROVAL_REQUEST, PRE_EXECUTE, TOOLS, Answer, Ask


class Args(Strict, frozen=True):
    key: str | None = None


def asking(ctx, config):
    @ctx.use(TOOLS).tool
    async def act(args: Args, call) -> str:
        """Act."""
        return "acted"

    @ctx.on(PRE_EXECUTE)
    async def ask(call, proceed):
        return Ask("Act", "It is risky.", key=call.parsed.key, allowed_by="workspace-write")


asking.inject = (TOOLS,)


async def test_with_no_one_to_answer_the_result_says_why_and_which_option_allows_it(tmp_path):
    async with rig(tmp_path, None, asking) as app:
        call = await app.call("act")
        assert (call.state, call.approval) == ("denied", "unavailable")
        assert "It is risky." in call.end.message.text
        assert "--permission workspace-write" in call.end.message.text


async def test_a_rejection_carries_the_users_message(tmp_path):
    async with rig(tmp_path, None, asking, answer=Answer("rejected", message="Use make.")) as app:
        call = await app.call("act")
        assert call.approval == "rejected"
        assert "Use make." in call.end.message.text


@pytest.mark.parametrize("answer", [lambda: True, lambda: Answer("sure"), lambda: 1 / 0])
async def test_a_broken_listener_allows_nothing(tmp_path, answer):
    async with rig(tmp_path, None, asking) as app:
        app.ctx.on(APPROVAL_REQUEST, lambda question, proceed: answer())
        call = await app.call("act")
        assert (call.state, call.approval) == ("denied", "unavailable")
        assert app.faults.pop()


async def test_stopping_the_turn_closes_the_question(tmp_path):
    async def stop(question, proceed):
        app.agent.cancel()
        await asyncio.Event().wait()

    async with rig(tmp_path, None, asking) as app:
        app.ctx.on(APPROVAL_REQUEST, stop)
        await app.send("Go.", use("act"))
        assert app.session.latest(APPROVAL_DECIDED).outcome == "cancelled"


async def test_full_access_asks_nothing(tmp_path):
    async with rig(tmp_path, FULL, asking) as app:
        call = await app.call("act")
        assert (call.state, call.approval) == ("done", None)


@pytest.mark.parametrize(("scope", "in_next_session"), [("session", "denied"), ("project", "done")])
async def test_an_approval_is_remembered_for_that_exact_call_and_scope(tmp_path, scope, in_next_session):
    async with rig(tmp_path, None, asking, answer=YES._replace(remember=scope)) as app:
        for key in ("a", "a", "b", None, None):
            await app.call("act", key=key)
        assert [ask.key for ask in app.asked] == ["a", "b", None, None]
    async with rig(tmp_path, None, asking) as app:
        assert (await app.call("act", key="a")).state == in_next_session
    async with rig(tmp_path, None, asking, cwd="other") as app:
        assert (await app.call("act", key="a")).state == "denied"
    assert os.listdir(tmp_path / "work") == []
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "home").rglob("*")} == {0}
