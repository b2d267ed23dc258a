import json
import os
from pathlib import Path

from tether.testing import use


def stored():
    return {file: file.read_bytes() for file in Path(os.environ["TETHER_HOME"]).rglob("*") if file.is_file()}


def test_a_check_says_whether_a_patch_changes_a_session_and_touches_nothing(tether):
    tether("run", "Write.", replies=[use("write", file_path="a.txt", content="one"), "Done."])
    (tether.cwd / "a.txt").unlink()
    before, requests = stored(), len(tether.server.requests)

    same = tether("replay", "--check")
    assert (same.returncode, same.stdout) == (0, "No divergence in 1 turn, 2 steps, 1 call.\n")

    patch = tether.patch("- {id: fs, disabled: true}")
    changed = tether("replay", "--check", "--patch", patch)
    assert (changed.returncode, "the tool edit is gone" in changed.stdout) == (1, True)

    further = tether("replay", "--check", "--json", "--patch", patch, "--ignore", "tools")
    found = json.loads(further.stdout)["divergence"]
    assert (further.returncode, found["kind"], found["turn"], found["step"]) == (1, "call-unknown", 1, 1)

    assert (stored(), len(tether.server.requests), list(tether.cwd.iterdir())) == (before, requests, [])


def test_a_plugin_that_does_not_load_is_no_pass(tether):
    tether("run", "Hi.", replies=["Hello."])
    done = tether("replay", "--check", "--patch", tether.patch("- insert: [{id: x, name: no_such_module}]"))
    assert (done.returncode, done.stdout, "Nothing was compared" in done.stderr) == (2, "", True)
