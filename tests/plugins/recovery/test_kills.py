"""The real command, ended by a real SIGKILL."""

import os
import signal
import time
from pathlib import Path

import pytest

from tests.plugins.test_dsh import ask_dsh, needs_dsh
from tests.server import Stall
from tests.shared import conformance
from tests.tui.cli.conftest import tether  # noqa: F401
from tether.session.logfile import LogFiles
from tether.testing import Say, use
from tether_plugins.recovery.streamed import STREAMED

KILLER = """
import os, signal
from tether_plugins.fs import {module}

def apply(ctx, config):
    real = {module}.{name}

    def fatal(*args):
        if {after}:
            real(*args)
        os.kill(os.getpid(), signal.SIGKILL)

    {module}.{name} = fatal
"""


@pytest.fixture
def cli(tether):  # noqa: F811
    return tether


def side_files(pattern):
    return list(Path(os.environ["TETHER_HOME"]).glob(f"sessions/*/*/{pattern}"))


def kill_when(process, condition):
    with process:
        try:
            while not condition():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
        finally:
            process.kill()


def killed_at(cli, module, name, *replies, after=False):
    plugin = cli.cwd.parent / "killer.py"
    plugin.write_text(KILLER.format(module=module, name=name, after=after))
    patch = cli.patch(f"- insert: [{{id: killer, name: {plugin}}}]")
    assert cli("run", "--patch", patch, "Go.", replies=replies).returncode == -signal.SIGKILL


def resumed(cli, *replies):
    done = cli("run", "--continue", "Go on.", replies=[*replies, "Done."])
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    history = cli.server.requests[-1].history
    return done.stderr, history, [row[2] for row in history if row[0] == "result"]


def kill_in_reply(cli, text, *options):
    cli.server.play([Stall(Say(text, reasoning="Some thoughts."))])

    def is_saved():
        records = [record for log in side_files("*.zstd") for record in stored(log)]
        pieces = [piece for data in filter(None, map(STREAMED.match, records)) for piece in data.pieces]
        return "".join(piece.text for piece in pieces) == "Some thoughts." + text

    kill_when(cli.start("run", *options, "Go."), is_saved)


@pytest.mark.parametrize("text", ["Half of an answer", ""])
def test_a_reply_killed_in_mid_stream_reaches_the_next_request(cli, text):
    kill_in_reply(cli, text)
    said, history, _ = resumed(cli)
    assert [row[1] for row in history if row[0] == "assistant"] == ([text] if text else [])
    assert said.count("tether stopped") == 1
    assert ("will see it" if text else "was thinking") in said
    assert "Recovered" not in resumed(cli)[0]


def stored(path):
    entry = LogFiles.single(path)
    return entry.store.read(entry).records


def test_a_killed_command_leaves_its_output_and_is_not_run_again(cli):
    command = "echo x >> n.txt; echo applying 0042; sleep 30"
    cli.server.play([use("bash", description="Migrate", command=command)])
    process = cli.start("run", "--permission", "danger-full-access", "Go.")
    kill_when(process, lambda: any(file.stat().st_size for file in side_files("live/*")))
    said, _, (result,) = resumed(cli)
    assert f"`bash {command}` had started and may have changed things." in said
    assert result.endswith("Its last output:\napplying 0042\n")
    assert (cli.cwd / "n.txt").read_text() == "x\n"
    assert side_files("live/*") == []


READ = use("read", file_path="a.txt")
EDIT = use("edit", file_path="a.txt", old_string="one", new_string="two")


@pytest.mark.parametrize(
    ("module", "name", "after", "meanwhile", "truth", "content"),
    [
        ("change", "describe", False, None, "was not applied: a.txt is as it was", "one"),
        ("disk", "_fill", True, None, "was not applied: a.txt is as it was", "one"),
        ("disk", "store", True, None, "The change to a.txt was applied in full", "two"),
        ("disk", "store", True, "mine", "a.txt has changed since", "mine"),
    ],
)
def test_a_killed_edit_is_settled(cli, module, name, after, meanwhile, truth, content):
    (file := cli.cwd / "a.txt").write_text("one")
    killed_at(cli, module, name, READ, EDIT, after=after)
    assert len(os.listdir(cli.cwd)) == (2 if name == "_fill" else 1)
    if meanwhile:
        file.write_text(meanwhile)
    said, _, results = resumed(cli, use("edit", file_path="a.txt", old_string=content, new_string="next"))
    assert truth in said
    assert truth in results[1]
    assert file.read_text() == (meanwhile or "next")
    assert os.listdir(cli.cwd) == ["a.txt"]


def test_a_killed_creation_leaves_no_file_and_no_folder(cli):
    killed_at(cli, "disk", "_fill", use("write", file_path="new/deep/a.txt", content="x"), after=True)
    assert "new/deep/a.txt does not exist" in resumed(cli)[0]
    assert os.listdir(cli.cwd) == []


@conformance
@needs_dsh
def test_dsh_resumes_a_log_that_was_killed_in_a_reply_and_in_an_edit(cli):
    (cli.cwd / "a.txt").write_text("one")
    killed_at(cli, "disk", "store", READ, EDIT, after=True)
    kill_in_reply(cli, "Half of an answer", "--continue")
    resumed(cli)
    (log,) = side_files("*.zstd")
    assert ask_dsh(log)["outcome"] == "resumes"
