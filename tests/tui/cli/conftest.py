import os
import subprocess
import sys

import pytest

from tests.server import ModelServer


class Tether:
    """The real command, in a folder of its own, pointed at a scripted server."""

    def __init__(self, cwd, server):
        self.cwd = cwd
        self.server = server
        self.env = {**os.environ, **server.env}

    def start(self, *args, python=()):
        pipe = subprocess.PIPE
        command = [sys.executable, *python, "-m", "tether_tui", *map(str, args)]
        return subprocess.Popen(
            command, cwd=self.cwd, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def __call__(self, *args, replies=(), stdin="", python=()):
        self.server.play(replies)
        with self.start(*args, python=python) as process:
            out, err = process.communicate(stdin)
        assert "Traceback" not in err
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def patch(self, text):
        (path := self.cwd.parent / "patch.yml").write_text(text)
        return path


@pytest.fixture
def tether(tmp_path):
    (tmp_path / "work").mkdir()
    with ModelServer([]) as server:
        yield Tether(tmp_path / "work", server)
