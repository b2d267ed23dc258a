import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.plugins.test_dsh import ask_dsh, needs_dsh
from tests.shared import SHARED, conformance
from tests.tui.cli.logs import store, title, turn, turns
from tether.session.lock import locked
from tether.testing import use

WHOLE = turns("one", "two", "three")
CRASHED = WHOLE[:16]
REPEATED = WHOLE[:21] + WHOLE[17:]


def lines(done):
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def files():
    return {path: path.read_bytes() for path in Path(os.environ["TETHER_HOME"]).rglob("*") if path.is_file()}


def test_ls_lists_bad_sessions_among_good_ones_by_ids_that_resolve(tether, tmp_path):
    store(tether.cwd, [*WHOLE, title("Good \x1b]0;x\x07one", 33)], "session-0123456789-a")
    store(tether.cwd, CRASHED, "session-0123456789-b", parentSession="session-0123456789-a")
    store(tether.cwd, [], "newer", version=999)
    store(tmp_path, WHOLE, "faraway")
    found = {row["id"][-1]: row["status"] for row in lines(tether("log", "ls", "--json"))}
    assert found == {"a": "ok", "b": "interrupted", "r": "unsupported"}
    table = tether("log", "ls", "--all").stdout
    assert ("faraway" in table, "fork of 0123456789-a" in table, "\x1b" in table) == (True, True, False)
    assert tether("log", "check", "0123456789-b").returncode == 0


def test_looking_at_a_crashed_session_shows_its_repair_and_writes_nothing(tether):
    store(tether.cwd, CRASHED)
    before = files()
    assert "outcome unknown" in tether("log", "show", "abcdef").stdout
    assert lines(tether("log", "show", "abcdef", "--view", "records", "--json"))[-1]["type"] == "turn/end"
    (request,) = lines(tether("log", "show", "abcdef", "--view", "model", "--at", 3, "--json"))
    assert [message["role"] for message in request["messages"]] == ["user", "assistant"]
    assert lines(tether("log", "show", "abcdef", "--view", "stats", "--json"))[0]["turns"] == 2
    assert "1 tool/result, 1 step/end, 1 turn/end" in tether("log", "check", "abcdef").stdout
    assert "--apply" in tether("log", "repair", "abcdef").stdout
    assert files() == before


@pytest.mark.parametrize("view", ["transcript", "model", "records", "stats"])
def test_a_damaged_session_is_shown_safely_up_to_the_damage(tether, view):
    store(tether.cwd, turn(1, "a\x1b[2Jb\x9b", 0, output="\x1b]52;c;x\x07") + WHOLE[7:])
    done = tether("log", "show", "abcdef", "--view", view)
    assert (done.returncode, "seq 7 follows 10" in done.stderr) == (0, True)
    assert done.stdout
    assert not set(done.stdout) & set("\x1b\x9b\x07")


@pytest.mark.parametrize("rows", [CRASHED, REPEATED, WHOLE[:15] + WHOLE[20:]], ids=["crash", "repeat", "gap"])
def test_a_repair_keeps_the_original_and_leaves_nothing_to_repair(tether, rows):
    original = store(tether.cwd, rows).read_bytes()
    assert tether("log", "check", "abcdef").returncode == (0 if rows is CRASHED else 3)
    assert tether("log", "repair", "abcdef", "--apply").returncode == 0
    assert original in files().values()
    assert tether("log", "repair", "abcdef").stdout == "Nothing to repair.\n"
    assert tether("run", "--resume", "abcdef", "Go on", replies=["Fine."]).stdout == "Fine.\n"


def test_a_log_that_is_not_ours_is_repaired_as_a_copy_and_never_changed(tether):
    path = store(tether.cwd, REPEATED, path=tether.cwd / "theirs.zstd")
    original = path.read_bytes()
    assert tether("log", "rm", path).returncode == 3
    assert tether("log", "export", path, "--format", "md", "-o", "theirs.zstd").returncode == 2
    assert tether("log", "export", path, "--format", "jsonl", "-o", "-").returncode == 3
    resume = tether("log", "repair", path, "--apply", "--backend", "sqlite").stdout.split()[-1]
    assert lines(tether("log", "show", resume, "--view", "records", "--json")) == WHOLE
    assert path.read_bytes() == original


def test_a_live_session_is_shown_as_it_is_and_is_neither_repaired_nor_deleted(tether):
    with locked(store(tether.cwd, CRASHED).parent):
        before = files()
        assert lines(tether("log", "show", "abcdef", "--view", "records", "--json")) == CRASHED
        for command in (["check"], ["repair", "--apply"], ["rm"]):
            done = tether("log", *command, "abcdef")
            assert (done.returncode, "in use" in done.stdout + done.stderr) == (3, True)
        assert files() == before


def test_fork_prints_only_an_id_and_rm_takes_the_side_files_too(tether):
    folder = store(tether.cwd, REPEATED).parent
    (folder / "draft").write_text("mine")
    assert tether("log", "fork", "abcdef").returncode == 3
    assert tether("log", "fork", "abcdef", "--at", 4).returncode == 2
    (child,) = tether("log", "fork", "abcdef", "--at", 10).stdout.split()
    assert (tether("log", "rm", "abcdef").returncode, folder.exists()) == (0, False)
    assert [(row["id"], row["turns"]) for row in lines(tether("log", "ls", "--json"))] == [(child, 1)]


def test_search_covers_every_folder_and_fails_with_no_hits(tether, tmp_path):
    store(tmp_path, WHOLE)
    store(tmp_path, [], "newer", version=999)
    assert [hit["seq"] for hit in lines(tether("log", "search", "THREE", "--json"))] == [24]
    assert tether("log", "search", "four").returncode == 1


@pytest.mark.parametrize("form", ["jsonl", "dsh"])
def test_an_export_is_private_and_resumes_by_path(tether, form):
    store(tether.cwd, CRASHED)
    (out := tether.cwd / "out").touch(0o644)
    assert tether("log", "export", "abcdef", "--format", form, "-o", out).returncode == 0
    assert out.stat().st_mode & 0o777 == 0o600
    assert tether("run", "--resume", out, "Go on", replies=["Fine."]).stdout == "Fine.\n"


def test_a_closed_pipe_is_no_error(tether):
    store(tether.cwd, turn(1, "long\n" * 100_000, 0))
    with tether.start("log", "show", "abcdef") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_log_commands_do_not_import_the_screen(tether):
    store(tether.cwd, WHOLE)
    imports = tether(
        "log", "export", "abcdef", "--format", "html", "-o", "-", python=["-X", "importtime"]
    ).stderr
    assert ("tether_plugins.logs.page" in imports, "textual" in imports) == (True, False)


def test_run_tells_of_a_recovery_and_needs_to_be_told_which_session(tether):
    store(tether.cwd, CRASHED)
    done = tether("run", "Go on", "--resume")
    assert (done.returncode, "--continue" in done.stderr) == (2, True)
    done = tether("run", "--continue", "Go on", replies=["Fine."])
    assert (done.stdout, "turn 2" in done.stderr, "ls" in done.stderr) == ("Fine.\n", True, True)


@conformance
@pytest.mark.parametrize(
    "case", sorted(SHARED.glob("logs/*/expected.json")), ids=lambda case: case.parent.name
)
def test_check_gives_the_verdict_of_dsh_and_a_refused_log_is_salvaged(tether, case):
    expected, (log,) = json.loads(case.read_text()), case.parent.glob("session*")
    refused = expected["outcome"] == "refused"
    assert tether("log", "check", log).returncode == (3 if refused else 0)
    if refused and expected["version"] <= 4:
        resume = tether("log", "repair", log, "--apply").stdout.split()[-1]
        assert tether("log", "check", resume).returncode == 0


def test_a_session_in_sqlite_is_repaired_in_place(tether):
    path = store(tether.cwd, CRASHED, path=tether.cwd / "theirs.zstd")
    (name,) = tether("log", "fork", path, "--backend", "sqlite").stdout.split()
    with closing(sqlite3.connect(Path(os.environ["TETHER_HOME"]) / "sessions.db")) as database, database:
        database.execute("DELETE FROM records WHERE seq = 15")
    assert tether("log", "check", name).returncode == 3
    assert tether("log", "repair", name, "--apply").stdout.split()[-1] == name
    assert tether("log", "check", name).returncode == 0
    assert tether("log", "rm", name).returncode == 0


@conformance
@needs_dsh
def test_dsh_resumes_the_salvage_of_two_writers(tether):
    def records():
        (row,) = lines(tether("log", "ls", "--json"))
        return lines(tether("log", "show", row["id"], "--view", "records", "--json")), row["id"]

    tether("run", "Start", replies=["Started."])
    common, name = records()
    branches = []
    for prompt in ("Mine", "Yours"):
        store(tether.cwd, common, name)
        tether("run", "--continue", prompt, replies=[use("glob", pattern="*"), "Done."])
        branches += records()[0][len(common) :]
    path = store(tether.cwd, common + branches, name)
    assert "Both are kept" in tether("log", "repair", name, "--apply").stdout
    verdict = ask_dsh(path)
    assert verdict["outcome"] == "resumes"
    assert [row[1] for row in verdict["history"] if row[1] in ("Mine", "Yours")] == ["Mine", "Yours"]
