import pytest

from tether.tools import PRE_EXECUTE, Allow, Ask, Deny


async def test_work_in_the_workspace_is_not_asked_about(tools):
    assert (await tools.write("f", "x", sandbox_permissions="danger-full-access")).code is None
    assert not tools.asked


async def test_a_read_only_session_asks_with_the_diff_and_a_no_changes_nothing(tools):
    path = await tools.seen("src/retry.py")
    tools.preset("read-only")
    assert (await tools.edit("src/retry.py", "x", "y", justification="Cap it.")).state == "denied"
    assert (await tools.write("new/f", "y")).state == "denied"
    ask = tools.asked[0]
    assert (ask.title, ask.justification, ask.allowed_by) == (
        "Edit src/retry.py",
        "Cap it.",
        "workspace-write",
    )
    assert ask.diff == "@@ -1,1 +1,1 @@\n-x\n+y\n"
    assert path.read_text() == "x\n"
    assert not (tools.cwd / "new").exists()


@pytest.mark.parametrize("path", ["../out", "link/out", "dangling", ".git/hooks/pre-commit"])
async def test_the_resolved_path_is_what_is_asked_about(tools, path):
    outside = tools.cwd.parent
    (tools.cwd / "link").symlink_to(outside)
    (tools.cwd / "dangling").symlink_to(outside / "out")
    assert (await tools.write(path, "x")).state == "denied"
    assert tools.asked[0].title == f"Create {path if '.git' in path else outside / 'out'}"
    assert not (tools.cwd / path).exists()


async def test_a_remembered_approval_covers_one_file(tools):
    tools.preset("read-only")
    tools.approve("session")
    for path, content in ("a1", "a2", "b1"):
        assert (await tools.write(path, content)).code is None
    assert [ask.title for ask in tools.asked] == ["Create a", "Create b"]


async def test_nobody_is_asked_about_what_would_fail(tools):
    await tools.seen("f")
    tools.put("unread")
    tools.preset("read-only")
    results = [
        await tools.edit("f", "no", "y"),
        await tools.edit("unread", "x", "y"),
        await tools.read(".env"),
    ]
    assert [result.code for result in results] == ["FS_EDIT_NOT_FOUND", "FS_NOT_OBSERVED", "FS_NOT_FOUND"]
    assert not tools.asked


@pytest.mark.parametrize("existed", [True, False])
async def test_a_file_saved_while_the_question_is_open_is_not_overwritten(tools, existed):
    if existed:
        await tools.seen("f")
    tools.preset("read-only")
    tools.approve()
    tools.while_asking = lambda: tools.put("f", "the user's")
    assert (await tools.write("f", "y")).code == "FS_STALE_VERSION"
    assert [path.read_text() for path in tools.cwd.iterdir()] == ["the user's"]


async def test_a_link_that_is_moved_while_the_question_is_open_does_not_move_the_write(tools):
    approved, other, link = await tools.seen("a"), await tools.seen("b"), tools.cwd / "link"
    link.symlink_to("a")
    tools.preset("read-only")
    tools.approve()
    tools.while_asking = lambda: (link.unlink(), link.symlink_to("b"))
    await tools.edit("link", "x", "y")
    assert (approved.read_text(), other.read_text()) == ("y\n", "x\n")


async def test_a_folder_that_becomes_a_link_while_the_question_is_open_is_not_followed(tools, tmp_path):
    tools.preset("read-only")
    tools.approve()
    tools.while_asking = lambda: (tools.cwd / "d").symlink_to(tmp_path)
    assert (await tools.write("d/f", "x")).code == "FS_IO_ERROR"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", [".env", "innocent"])
async def test_a_secret_is_read_only_when_approved(tools, path):
    (tools.cwd / "innocent").symlink_to(tools.put(".env", "KEY=swordfish"))
    assert (await tools.read(path)).state == "denied"
    assert (await tools.grep("KEY", path=path)).state == "denied"
    assert [ask.title for ask in tools.asked] == ["Read .env", "Search .env"]
    tools.approve()
    assert "swordfish" in (await tools.read(path)).text
    assert "swordfish" in (await tools.grep("KEY", path=path)).text


async def test_guessing_at_an_unread_secret_tells_nothing(tools):
    tools.put(".env", "KEY=swordfish")
    guesses = [await tools.edit(".env", guess, "x") for guess in ("KEY=s", "KEY=t")]
    guesses.append(await tools.write(".env", "KEY=swordfish"))
    assert {guess.text for guess in guesses} == {"Read .env before you change it."}


async def test_the_unread_lines_of_a_secret_stay_out_of_the_log(tools):
    tools.put(".env", "A=1\nKEY=swordfish\n")
    tools.approve()
    await tools.read(".env", limit=1)
    assert (await tools.edit(".env", "A=1", "A=2")).code is None
    assert (await tools.edit(".env", "A=2\nKEY=?", "")).code == "FS_EDIT_NOT_FOUND"
    assert not any(b"swordfish" in record.line for record in tools.app.session.records)


async def test_searches_leave_secrets_out(tools, user_home):
    for name in (".env", "deep/server.PEM", ".env.example", user_home / ".ssh/config", user_home / "notes"):
        tools.put(name, "KEY")
    assert await tools.glob("*") == [".env.example"]
    assert await tools.glob("*.PEM") == []
    assert (await tools.grep("KEY", include=".env*")).meta["summary"] == "1 match in 1 file"
    assert (await tools.grep("KEY", path="~")).text == f"{user_home}/notes\n1: KEY"
    assert not tools.asked
    assert (await tools.grep("KEY", path="~/.ssh")).state == "denied"
    assert (await tools.call("glob", pattern="~/.ssh/*")).state == "denied"
    tools.approve()
    assert await tools.glob("*", path="~/.ssh") == [f"{user_home}/.ssh/config"]


def deciding(tools, decision, **options):
    async def listener(call, proceed):
        return decision

    tools.app.ctx.on(PRE_EXECUTE, listener, **options)
    tools.preset("read-only")


async def test_another_plugins_denial_wins_unasked(tools):
    deciding(tools, Deny("Not today."))
    assert (await tools.write("f", "x")).text == "Not today."
    assert not tools.asked


async def test_another_plugins_question_is_joined_to_ours(tools):
    deciding(tools, Ask("Frozen", "The release is frozen.", key="frozen"))
    await tools.write("f", "x")
    [ask] = tools.asked
    assert (ask.reason, ask.key) == ("The session is read-only. The release is frozen.", None)


async def test_a_plugin_that_skips_the_question_does_not_grant_it(tools):
    deciding(tools, Allow(), prepend=True)
    assert "needs approval" in (await tools.write("f", "x")).text
    assert not (tools.cwd / "f").exists()
