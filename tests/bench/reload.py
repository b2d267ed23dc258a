"""Save to ACTIVE, and memory over many reloads, in the real app with a 2,000-message session open.

python -m tests.bench.reload [RELOADS]
"""

import asyncio
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.sessions import LAST_WORD, make

RECORDS = 5500  # eleven steps are about 60 records, 23 of them messages
SUBJECT = """\
from pydantic import BaseModel
from tether.commands import COMMANDS, Command
from tether.kernel import Emit
from tether.session import RecordType
from tether.tools import TOOLS
inject = (TOOLS, COMMANDS)
class Note(BaseModel):
    text: str = "{n}"
NOTED = RecordType("bench/noted", Note, ignorable=True)
def apply(ctx, config):
    NOTED.read(NOTED.make(Note(), 0, 0))
    @ctx.use(TOOLS).tool
    async def note(args: Note, call) -> str:
        "Note it."
    ctx.use(COMMANDS).register(Command("note", "", note))
    ctx.on(Emit("bench/ping"), lambda seen: seen.append(1))
"""
PROBE = """\
import time
from tether.kernel import STATUS, Emit, registrations
def apply(ctx, config):
    @ctx.on(STATUS)
    def tell(status):
        if status.fiber.name == "subject" and status.fiber.active:
            now = time.monotonic()
            ctx.emit(Emit("bench/ping"), seen := [])
            with open({pipe!r}, "w") as pipe:
                print(now, len(seen), "heard;", registrations(status.fiber), file=pipe)
"""


def status(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0])


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(home, pipe, pid, reloads):
    def save(name, text):
        time.sleep(0.02)
        started = time.monotonic()
        (home / name).write_text(text)
        active, registered = pipe.readline().split(" ", 1)
        return (float(active) - started) * 1000, registered.strip()

    patches = [save("patch.yml", f"- {{id: subject, config: {{n: {n}}}}}")[0] for n in range(40)]
    print(f"patch: {statistics.median(patches):.0f} ms")
    times, memory = [], []
    for n in range(1, reloads + 1):
        ms, registered = save("plugins/subject.py", SUBJECT.format(n=n))
        times.append(ms)
        memory.append(status(pid, "VmRSS") / 1024)
    print(f"code: {statistics.median(times):.0f} ms")
    print(f"after 10: {memory[9]:.1f} MB; after {reloads}: {memory[-1]:.1f} MB; {registered}")
    time.sleep(1)
    before = cpu_seconds(pid)
    time.sleep(5)
    print(f"idle: {(cpu_seconds(pid) - before) / 5:.1%} of a core")


def main(scratch, reloads):
    home, cwd, fifo = scratch / "home", scratch / "work", scratch / "pipe"
    cwd.mkdir()
    asyncio.run(make(home, cwd, records=RECORDS))
    os.mkfifo(fifo)
    (home / "plugins").mkdir()
    (home / "plugins/probe.py").write_text(PROBE.format(pipe=str(fifo)))
    tmux = ["tmux", "-u", "-f", os.devnull, "-S", scratch / "tmux"]
    new = ["new-session", "-dP", "-F", "#{pane_pid}", "-x", "160", "-y", "45"]
    env = {**os.environ, "TETHER_HOME": str(home), "DEEPSEEK_API_KEY": "unused"}
    app = [sys.executable, "-m", "tether_tui", "--continue"]
    pid = int(subprocess.check_output([*tmux, *new, *app], cwd=cwd, env=env))
    try:
        with open(os.open(fifo, os.O_RDWR)) as pipe:
            while LAST_WORD not in subprocess.check_output([*tmux, "capture-pane", "-p"], text=True):
                time.sleep(0.1)
            time.sleep(2)
            (home / "plugins/subject.py").write_text(SUBJECT.format(n=0))
            pipe.readline()
            measure(home, pipe, pid, reloads)
    finally:
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve(), int(sys.argv[1]) if sys.argv[1:] else 1000)
