"""Time `tether replay --check` on a session of 1,000 steps, each of which reads a file."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tether.testing import trying, use
from tether_plugins.logs.export import export

STEPS = 1000


def main():
    with TemporaryDirectory() as scratch:
        with trying("tether_plugins.persona", "tether_plugins.authoring") as app:
            (app.cwd / "a.txt").write_text("a line of text\n" * 50)
            for _ in range(STEPS // 10):
                app.send("Read.", *[use("read", file_path="a.txt")] * 9, "Done.")
            (log := Path(scratch, "session.jsonl")).write_bytes(export(app.session, "jsonl"))
        command = [sys.executable, "-m", "tether_tui", "replay", str(log), "--check"]
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run(command, cwd=scratch, env={**os.environ, "TETHER_HOME": scratch}, check=True)
            print(f"{time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
