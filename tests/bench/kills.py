"""Kill a working tether at random moments, and check what each store kept. Linux only.

    python -m tests.bench.kills [--kills 1000] [--backend jsonl]

The victim runs the built-in tree with a scripted model and the real `bash` and `write`. It is forked from this
process, to spare the imports. Each session is killed five times, so kills also land in a resume and its repair.
"""

import argparse
import asyncio
import collections
import os
import random
import signal
import tempfile
import time
import traceback
import zlib
from pathlib import Path

from tether.agent import AGENTS
from tether.host import Home, Host
from tether.llm import LLM
from tether.session import LIBRARY, SESSION_SAVED, TOOL_CALL, TOOL_RESULT, TURN_END
from tether.testing import SCRIPTED, Say, ScriptedModel
from tether_plugins.drill.orphans import adopt_orphans, end_orphans
from tether_plugins.launch import launch

KILLS_PER_SESSION = 5
LONGEST_LIFE_S = 0.15


def reply(request):
    """Every call leaves its own mark in the workspace."""
    if not request.tools or random.random() < 0.2:
        return "That is all for now. " * 5
    return Say("Working on it. " * 5, [random_call() for _ in range(random.randint(1, 3))])


def random_call():
    mark = f"mark{os.urandom(6).hex()}"
    if random.random() < 0.5:
        return "write", {"file_path": mark, "content": mark}
    linger = "; sleep 60 & sleep 60" if random.random() < 0.15 else ""  # what a kill could leave behind
    return "bash", {"command": f"echo {mark} >> marks{linger}", "description": "Leave a mark"}


async def work(host, pipe):
    """Never returns. It tells the pipe when it starts, then each record that it was told is on disk."""

    def report(session):
        if (seq := session.saved.seq) >= 0:
            os.write(pipe, b"%d %d\n" % (seq, fingerprint(session.records, seq)))

    async with launch(host) as ctx:
        ctx.use(LLM).register(SCRIPTED.provider, ScriptedModel(reply))
        ctx.on(SESSION_SAVED, report)
        os.write(pipe, b"\n")
        stored = ctx.use(LIBRARY).list(host.cwd)
        agent = await (ctx.use(AGENTS).resume() if stored else ctx.use(AGENTS).create())
        agent.model = SCRIPTED
        while True:
            agent.followup("Go on.")
            await agent.idle()
            assert agent.last_end.kind == "completed", agent.last_end


def fingerprint(records, seq):
    return zlib.crc32(b"".join(record.line for record in records[: seq + 1]))


def kill_one(host):
    """The watermarks that the victim reported."""
    ours, theirs = os.pipe()
    if not (pid := os.fork()):
        try:
            asyncio.run(work(host, theirs))
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.close(theirs)
    with open(ours, "rb") as pipe:
        pipe.readline()
        if random.random() < 0.8:  # else the kill may come before the first write
            first = pipe.readline()
            time.sleep(random.uniform(0, LONGEST_LIFE_S))
        else:
            first = b""
            time.sleep(random.uniform(0, LONGEST_LIFE_S / 4))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL, "the victim ended by itself"
        assert not (orphans := end_orphans(grace=20)), f"orphans: {orphans}"
        return [tuple(map(int, line.split())) for line in (first + pipe.read()).splitlines()]


async def load(host, resume):
    """The repaired records. Without `resume`, committing the repair is left to the next victim."""
    async with launch(host) as ctx:
        library = ctx.use(LIBRARY)
        if not (stored := library.list(host.cwd)):
            return []
        (entry,) = stored
        found = await library.inspect(entry)
        assert (found.refusal, found.owner) == (None, None), found
        if not resume:
            return found.log.records
        agent = await ctx.use(AGENTS).resume(entry.id)
        await ctx.use(AGENTS).dispose(agent)
        again = await library.inspect(entry)
        assert again.refusal is None
        assert again.kept == len(again.log.records), "a second repair is needed"
        return again.log.records


def check(records, watermarks, cwd):
    for seq, expected in watermarks[-1:]:
        assert fingerprint(records, seq) == expected, f"a record up to seq {seq} was flushed, and is lost"
    marks = cwd / "marks"
    effects = collections.Counter(marks.read_text().split() if marks.exists() else [])
    effects.update(path.name for path in cwd.glob("mark" + "?" * 12))
    assert set(effects.values()) <= {1}, "an effect was repeated"
    calls = [call for call in map(TOOL_CALL.match, records) if call]
    mark_of = {call.call_id: "mark" + call.arguments.partition("mark")[2][:12] for call in calls}
    assert len(mark_of) == len(calls), "a call started twice"
    assert effects.keys() <= set(mark_of.values()), "an effect is missing from the log"
    for end in filter(None, map(TOOL_RESULT.match, records)):
        happened = mark_of.get(end.message.tool_call_id) in effects
        settled = end.meta.thaw().get("settled") if end.meta else None
        if not end.error or settled == "applied":
            assert happened, f"the log claims an effect that is not there: {end}"
        elif end.error.code != "TOOL_OUTCOME_UNKNOWN" or settled:
            assert not happened, f"the log denies an effect: {end}"
    return len(effects)


def tally(records, effects):
    ends = [end for end in map(TURN_END.match, records) if end]
    errors = [end.error.code for end in map(TOOL_RESULT.match, records) if end and end.error]
    return collections.Counter(
        ["interrupted turns" for end in ends if end.reason.kind == "interrupted"] + errors,
        records=len(records),
        effects=effects,
    )


def run(backend, kills, scratch):
    totals, home = collections.Counter(), scratch / "home"
    for kill in range(kills):
        (cwd := scratch / f"work-{kill // KILLS_PER_SESSION}").mkdir(exist_ok=True)
        host = Host(Home(home, home), cwd, env={"PATH": os.environ["PATH"]}, backend=backend)
        last = (kill + 1) % KILLS_PER_SESSION == 0 or kill + 1 == kills
        watermarks = kill_one(host)
        records = asyncio.run(load(host, resume=last or random.random() < 0.5))
        effects = check(records, watermarks, cwd)
        if last:
            totals += tally(records, effects)
    assert totals["effects"], "no tool ever ran"
    return totals


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--backend", action="append")
    args = parser.parse_args()
    assert adopt_orphans()
    for backend in args.backend or ("jsonl", "sqlite"):
        with tempfile.TemporaryDirectory() as scratch:
            totals = run(backend, args.kills, Path(scratch).resolve())
        counts = ", ".join(f"{count:,} {name}" for name, count in totals.most_common())
        print(f"{backend}: {args.kills:,} kills, nothing lost, repeated or orphaned ({counts})", flush=True)


if __name__ == "__main__":
    main()
