import asyncio
import os

import pytest

from tether.testing import use
from tether.tools import ToolError
from tether_plugins.search import ripgrep
from tether_plugins.search.find import MAX_BYTES
from tether_plugins.search.globs import GlobPattern


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("*.py", "a.py x/y/.b.py", "a.pyc a.py/b"),
        ("./*.py", "a.py", "x/a.py"),
        ("src/*", "src/a", "src/x/a x/src/a"),
        ("src/", "src/a src/x/a", "src"),
        ("src/**/t?.[ch]", "src/t1.c src/x/y/t2.h", "t1.c src/t12.c"),
        ("**/x/**", "x/a y/x/z/a", "x y/x"),
        ("{src/*.{js,ts},*.md}", "src/a.ts x/a.md", "a.ts"),
        ("app/[id]/*", "app/[id]/page", "app/x/page"),
        (r"\(app\)/\[id\].*", "(app)/[id].ts", "(app)/i.ts"),
        ("!*.md", "a.py", "x/a.md"),
        ("{a", "{a", "a"),
        ("*a" * 40 + "b", "a" * 40 + "b", "a" * 200),
        ("**/a/" * 30 + "b", "a/" * 30 + "b", "a/" * 200 + "c"),
    ],
)
def test_globs_match_as_in_a_shell(pattern, matching, others):
    paths = f"{matching} {others}".split()
    assert list(filter(GlobPattern(pattern).matches, paths)) == matching.split()


def test_a_glob_that_would_explode_is_refused():
    with pytest.raises(ToolError, match="limit of 100"):
        GlobPattern("{a,b}" * 50)


@pytest.mark.parametrize("repository", [True, False])
async def test_ignore_files_hold_whatever_the_pattern(tools, user_home, repository):
    if repository:
        tools.put(".git/config.py", "hit")
    tools.put(user_home / ".config/git/ignore", "global.py\n")
    tools.put(".gitignore", "\ufeffbuild/\r\n\r\n*.gen.py\r\n!keep.gen.py\r\n/src/anchored.py\r\n")
    tools.put("src/.gitignore", "local.py\n")
    kept = [".hidden/a.py", "keep.gen.py", "local.py", "src/a.py"]
    for name in (*kept, "build/a.py", "src/a.gen.py", "src/local.py", "src/anchored.py", "global.py"):
        tools.put(name, "hit")
    assert await tools.glob("*.py") == await tools.glob("**/*.p[y]") == kept
    assert await tools.glob("*.py", path="src") == ["src/a.py"]
    assert await tools.glob("*", path="build") == ["build/a.py"]
    for include in ("*", "*.py", "**"):
        assert (await tools.grep("hit", include=include)).text.split("\n")[::2] == kept


async def test_an_ignore_file_above_a_repository_does_not_count(tools):
    for name, text in {"../.gitignore": "*", ".git/info/exclude": "b", "a": "", "b": ""}.items():
        tools.put(name, text)
    assert await tools.glob("*") == ["a"]


async def test_a_glob_may_name_its_own_folder(tools):
    tools.put("../other/a.py")
    tools.put("../other/deep/b.py")
    other = tools.cwd.parent / "other"
    assert await tools.glob("../other/*.py") == await tools.glob(f"{other}/*.py") == [f"{other}/a.py"]


async def test_matches_are_grouped_by_file_in_order(tools):
    tools.put("b", "\ufeffhit\r\nno\r\nhit\r\n")
    tools.put("a/z", "no\nhit")
    tools.put("binary", b"\0\nhit\n")
    result = await tools.grep("^hit$")
    assert (result.text, result.meta["summary"]) == ("a/z\n2: hit\nb\n1: hit\n3: hit", "3 matches in 2 files")
    assert (await tools.grep("(?i)HIT", path="a/z")).text == "a/z\n2: hit"
    assert (await tools.grep("hit", include="a/*")).text == "a/z\n2: hit"


async def test_finding_nothing_is_no_error(tools):
    assert (await tools.grep("x")).meta["summary"] == "no matches"
    assert await tools.glob("*") == []


async def test_long_results_keep_the_first_and_count_the_rest(tools):
    for n in range(300):
        tools.put(f"{n:03}", "hit\nhit\n")
    listed = await tools.glob("*")
    assert listed[:-1] == [f"{n:03}" for n in range(200)]
    assert "first 200 of 300 files" in listed[-1]
    *rows, note = (await tools.grep("hit")).text.split("\n")
    assert rows[::3] == [f"{n:03}" for n in range(125)]
    assert "first 250 of 600 matches in 300 files" in note


async def test_long_lines_are_cut_and_the_result_is_bounded_by_bytes(tools):
    tools.put("f", ("hit" + "好" * 5000 + "\n") * 200)
    text = (await tools.grep("hit")).text
    assert len(text.encode()) < MAX_BYTES + 200
    assert "omitted" in text
    assert "of 200 matches" in text


async def test_dashes_and_shell_syntax_stay_text(tools):
    tools.put("--files/-v", "--version $(date)\n")
    tools.put("-", "--version\n")
    assert (await tools.grep(r"--version \$\(", path="--files", include="-v")).text.startswith(
        "--files/-v\n1:"
    )
    assert (await tools.grep("--version", path="-")).text == "-\n1: --version"
    assert await tools.glob("-*") == ["-", "--files/-v"]


async def test_odd_names_and_bytes_do_no_harm(tools):
    try:
        tools.put(os.fsdecode(b"\xb0.txt"), b"hit \xb0\n")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    tools.put("a\n1:b.txt", "hit")
    assert await tools.glob("*.txt") == ["a\\n1:b.txt", "\ufffd.txt"]
    assert (await tools.grep("hit")).text == "a\\n1:b.txt\n1: hit\n\ufffd.txt\n1: hit \ufffd"


async def test_pipes_and_loops_of_links_do_not_hang_a_search(tools):
    os.mkfifo(tools.cwd / "pipe")
    (tools.cwd / "loop").symlink_to(".")
    tools.put("f")
    assert (await tools.grep("x")).text == "f\n1: x"
    assert (await tools.grep("x", path="pipe")).code == "FS_NOT_REGULAR_FILE"
    assert (await tools.grep("x", path="missing")).code == "FS_NOT_FOUND"


async def test_a_pathological_regex_ends(tools):
    tools.put("f", "a" * 100_000 + "!")
    assert (await tools.grep("^(a+)+$")).meta["summary"] == "no matches"


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(", "unclosed group"), ("(?=a)", "look-around"), ("a\nb", "not allowed")]
)
async def test_a_bad_regex_names_its_fault(tools, pattern, cause):
    result = await tools.grep(pattern)
    assert result.code == "SEARCH_INVALID_PATTERN"
    assert cause in result.text


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")
async def test_a_file_that_cannot_be_searched_is_named(tools):
    tools.put("open")
    tools.put("closed").chmod(0)
    assert (await tools.grep("x")).text.startswith("open\n1: x\n[Could not search 1 path: closed")


async def test_stopping_the_turn_ends_the_search_process(tools, tmp_path, monkeypatch):
    report, program = tmp_path / "pid", tmp_path / "slow"
    os.mkfifo(report)
    program.write_text(f"#!/bin/sh\necho $$ > '{report}'\nexec /bin/sleep 600\n")
    program.chmod(0o755)
    monkeypatch.setattr(ripgrep, "_program", lambda: str(program))
    turn = asyncio.create_task(tools.app.send("Go.", use("grep", pattern="x")))
    pid = int(await asyncio.to_thread(report.read_text))
    await tools.stop()
    assert (await turn).kind == "aborted"
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
