from contextlib import asynccontextmanager

from tests.kit import add_tool, echo
from tests.tui.kit import opened
from tether.testing import use
from tether.tools import PRE_EXECUTE, Ask


@asynccontextmanager
async def asked(folder):
    script = [use("write", file_path="a.txt", content="one\n"), "Ok."]
    script += [use("write", file_path="a.txt", content="two\n"), "Again."]
    async with opened(folder, script, permission="read-only") as user:
        await user.send("Go")
        await user.sees("! Create a.txt  +1 -0", "1 + one", "approval waiting", "✓   !   .")
        yield user


async def test_typing_cannot_answer_and_goes_to_the_draft(tmp_path):
    async with asked(tmp_path) as user:
        await user.press(*"ya")
        user.now += 0.4
        await user.press("y")
        user.now += 0.4
        await user.press("p", "enter")
        await user.answer("enter", *"hay")
        await user.sees("draft yayphay")
        assert not (tmp_path / "work/a.txt").exists()
        await user.answer("y")
        await user.sees("Ok.", "› yayphay", "✓   ✓   ✓   ✓    ✓")
        assert (tmp_path / "work/a.txt").read_text() == "one\n"


async def test_a_rejection_carries_the_message(tmp_path):
    async with asked(tmp_path) as user:
        await user.answer("m", *"use b.txx", "backspace", "t", "enter")
        await user.sees("Ok.", "you rejected it", "✓   ✗   -   ✓    ✗")
        assert user.model.requests[1].messages[-1].text.endswith("use b.txt")
        assert not (tmp_path / "work/a.txt").exists()


async def test_always_is_not_asked_again(tmp_path):
    async with asked(tmp_path) as user:
        await user.answer("a")
        await user.sees("Ok.", "idle")
        await user.send("More")
        await user.sees("Again.", "read-only")


async def test_w_allows_and_switches_the_preset(tmp_path):
    async with asked(tmp_path) as user:
        await user.answer("w")
        await user.sees("Ok.", "  workspace-write  ")
        assert (tmp_path / "work/a.txt").exists()


async def test_escape_stops_the_turn(tmp_path):
    async with asked(tmp_path) as user:
        await user.press("escape")
        await user.sees("not started", "Stopped.", "idle")
        assert "allow once" not in user.screen


async def test_a_long_command_starts_at_its_top_and_hides_nothing(tmp_path):
    command = "echo \x1b[8m\u202e first\n" + "true\n" * 40 + "touch last"

    async def ask(call, proceed):
        return Ask("Run a command", command=command)

    async with opened(tmp_path, [use("run")], size=(80, 24)) as user:
        add_tool(user.ctx, "run", echo)
        user.ctx.on(PRE_EXECUTE, ask)
        await user.send("Go")
        await user.sees(r"$ echo \x1b[8m\u202e first", "more rows do not fit", "y allow once   n reject")
        await user.press(*["pagedown"] * 6)
        await user.sees("touch last")
