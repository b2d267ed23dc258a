"""Every row can be swapped under the running app."""

from tests.tui.kit import opened
from tether.kernel import TREE
from tether.session import TITLE
from tether_plugins.reload import RELOADS


async def restart(user, row):
    tree = user.ctx.get(TREE)
    name = next(each.name for each in tree.rows if each.id == row)
    swapped = await tree.swap(modules={name: tree.modules[name]})
    assert (swapped.outcome, row in swapped.restarted) == ("applied", True), row


async def test_the_session_the_draft_and_the_screen_outlast_a_restart_of_each_row(tmp_path):
    async with opened(tmp_path, [f"Reply {n}." for n in range(200)]) as user:
        root = user.ctx.fiber.parent.ctx
        tree, view = root.get(TREE), user.app.view
        await user.press("shift+tab")
        await user.send("Go")
        await user.sees("Reply 0.", "idle")
        session, drafts = user.agent.id, user.agent.session.folder / "draft.txt"
        rows = {row.name: row.id for row in tree.rows if row.name and row.id in tree.fibers}
        for number, row in enumerate(rows.values(), 1):
            await user.paste(row)
            await restart(user, row)
            await user.press("enter")
            await user.sees(f"› {row} ", f"Reply {number}.", "idle", "Todos", "read-only")
            assert (user.agent.id, user.draft, tree.problems()) == (session, "", []), row
            assert not any("✗" in line for line in user.lines), user.screen
        assert {"sessions", "agents", "panes", "drafts", "screen-extend"} <= set(rows.values())
        await user.paste("kept")
        await user.until(lambda: drafts.exists() and drafts.read_text() == "kept")
        await restart(user, "drafts")
        assert view.composer.text == "kept"
        await user.press("ctrl+c")
        await user.until(lambda: not drafts.exists())


async def test_a_session_that_was_never_saved_keeps_its_name(tmp_path):
    async with opened(tmp_path) as user:
        await user.send("/rename Early")
        await user.until(lambda: user.agent.session.latest(TITLE))
        before = user.agent
        await restart(user, "sessions")
        await user.until(lambda: user.app.view.chat and user.agent is not before)
        assert (user.agent.id, user.agent.session.latest(TITLE).title) == (before.id, "Early")


async def test_the_list_of_sessions_closes_with_its_row(tmp_path):
    async with opened(tmp_path, ["Heard."]) as user:
        await user.press("f2")
        await user.until(lambda: user.app.view.views.top)
        await restart(user, "commands")
        await user.sees("/sessions was closed")
        await user.send("Go")
        await user.sees("Heard.")


async def test_what_is_sent_while_agents_is_disabled_waits_for_it(tmp_path):
    async with opened(tmp_path, ["One.", "Two."]) as user:
        root = user.ctx.fiber.parent.ctx
        await user.send("Go")
        await user.sees("One.", "idle")
        await root.get(RELOADS).set_disabled("agents", True)
        await user.sees("row is not running")
        await user.send("More")
        await user.sees("waits")
        await root.get(RELOADS).set_disabled("agents", False)
        await user.sees("One.", "Two.")
