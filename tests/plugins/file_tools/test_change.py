import asyncio
import errno
import os
import stat
import threading

import pytest

from tether.agent import AGENTS
from tether.session.views import PIPELINE
from tether.testing import SCRIPTED, App, Say, use
from tether_plugins.fs import disk


async def test_an_edit_shows_its_diff(tools):
    path = await tools.seen("f", "a\nb\nc\n")
    result = await tools.edit("f", "b", "B")
    assert path.read_text() == "a\nB\nc\n"
    assert (result.meta["summary"], result.meta["diff"]) == ("+1 -1", "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n")
    assert os.listdir(tools.cwd) == ["f"]


async def test_write_creates_folders_and_leaves_modes_to_the_umask(tools):
    await tools.write("a/b/" + "n" * 255, "")
    usual = tools.put("c/usual")
    assert (tools.cwd / "a/b" / ("n" * 255)).stat().st_mode == usual.stat().st_mode
    assert (tools.cwd / "a").stat().st_mode == usual.parent.stat().st_mode


async def test_a_path_that_ends_in_a_slash_makes_no_file(tools):
    assert (await tools.write("new/", "x")).code == "FS_NOT_REGULAR_FILE"
    assert not os.listdir(tools.cwd)


async def test_a_file_must_be_read_before_it_is_changed(tools):
    path = tools.put("f")
    assert (await tools.edit("f", "x", "y")).code == "FS_NOT_OBSERVED"
    assert (await tools.write("f", "y")).code == "FS_NOT_OBSERVED"
    assert path.read_text() == "x\n"


async def test_a_change_by_someone_else_is_noticed_even_with_the_same_size_and_time(tools):
    path = await tools.seen("f", "x 1")
    before = path.stat()
    path.write_text("x 2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await tools.edit("f", "x", "y")).code == "FS_STALE_VERSION"
    assert (await tools.write("f", "y")).code == "FS_STALE_VERSION"
    await tools.read("f", limit=1)
    assert (await tools.edit("f", "x", "y")).code is None


async def test_a_touch_or_another_spelling_changes_nothing(tools):
    path = await tools.seen("d/f")
    os.utime(path, (1, 1))
    assert (await tools.edit(f"{tools.cwd}/d/../d/f", "x", "y")).code is None


async def test_each_call_of_a_reply_builds_on_the_one_before(tools):
    edits = [("edit", {"file_path": "f", "old_string": a, "new_string": b}) for a, b in ("ab", "bc")]
    await tools.app.send("Go.", Say(calls=[("write", {"file_path": "f", "content": "a"}), *edits]), "Done.")
    assert (tools.cwd / "f").read_text() == "c"


async def test_what_was_seen_survives_a_resume(tools):
    path = await tools.seen("f")
    old = tools.app
    await old.ctx.use(AGENTS).dispose(old.agent)
    agent = await old.ctx.use(AGENTS).resume(old.session.id)
    agent.model = SCRIPTED
    tools.app = App(old.ctx, agent, old.model, old.faults, [])
    await tools.edit("f", "x", "y")
    assert path.read_text() == "y\n"


async def test_writing_the_same_text_leaves_the_file_alone(tools):
    inode = (await tools.seen("f")).stat().st_ino
    assert (await tools.write("f", "x\n")).meta["summary"] == "unchanged"
    assert (tools.cwd / "f").stat().st_ino == inode


async def test_mode_and_owner_are_kept_and_a_reader_never_sees_half(tools):
    path = await tools.seen("f")
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    path.chmod(0o4751)
    before = path.stat()
    with path.open() as reader:
        await tools.edit("f", "x", "y")
        await tools.write("f", "z\n")
        assert reader.read() == "x\n"
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert path.read_text() == "z\n"


async def test_extended_attributes_are_kept(tools):
    path = await tools.seen("f")
    try:
        os.setxattr(path, "user.note", b"kept")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    await tools.edit("f", "x", "y")
    assert (path.read_text(), os.getxattr(path, "user.note")) == ("y\n", b"kept")


async def test_links_stay_links(tools):
    path = await tools.seen("f", "long text\n")
    (tools.cwd / "soft").symlink_to("f")
    os.link(path, tools.cwd / "hard")
    await tools.edit("soft", "long ", "")
    assert (tools.cwd / "soft").is_symlink()
    assert (tools.cwd / "hard").read_text() == path.read_text() == "text\n"


async def test_a_file_whose_owner_cannot_be_given_to_a_copy_is_written_in_place(tools, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    path = await tools.seen("f")
    inode = path.stat().st_ino
    monkeypatch.setattr(os, "fchown", refuse)
    await tools.edit("f", "x", "y")
    assert (path.read_text(), path.stat().st_ino, os.listdir(tools.cwd)) == ("y\n", inode, ["f"])


async def test_a_read_only_file_is_refused(tools):
    path = await tools.seen("f")
    path.chmod(0o444)
    assert (await tools.edit("f", "x", "y")).code == "FS_READ_ONLY"
    assert (await tools.write("f", "y")).code == "FS_READ_ONLY"
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("x\n", 0o444)


@pytest.mark.parametrize("names", [["f"], ["f", "hard"]])
async def test_a_full_disk_leaves_the_file_as_it_was(tools, monkeypatch, names):
    fill = disk._fill

    def run_out(file, data):
        fill(file, data[:4])
        if len(data) > 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    path = await tools.seen("f")
    for name in names[1:]:
        os.link(path, tools.cwd / name)
    monkeypatch.setattr(disk, "_fill", run_out)
    assert (await tools.write("f", "much longer")).text == "Cannot write f: No space left on device."
    assert (path.read_text(), sorted(os.listdir(tools.cwd))) == ("x\n", names)


async def test_a_write_that_has_begun_ends_before_the_turn_stops(tools, monkeypatch):
    began, may_end, store = threading.Event(), threading.Event(), disk.store

    def slow(*args):
        began.set()
        may_end.wait()
        store(*args)

    monkeypatch.setattr(disk, "store", slow)
    turn = asyncio.create_task(tools.app.send("Go.", use("write", file_path="f", content="whole")))
    await asyncio.to_thread(began.wait)
    try:
        for _ in range(50):
            await tools.stop()
        assert not turn.done()
    finally:
        may_end.set()
    assert (await turn).kind == "aborted"
    assert (tools.cwd / "f").read_text() == "whole"
    assert tools.app.session.view(PIPELINE).calls[-1].state == "aborted"
