"""Every check can fail: each is given a store, a repair or a tool that breaks its rule."""

import sys

import pytest

from tether_plugins.drill import run_drill

SABOTAGE = {
    "a store that drops a write": ("after-tool", "records were saved, but holds", """
        @wrap(jsonl.JsonlWriter, "write")
        def write(old, self, lines, *pause):
            if not any(b'"type":"tool/call"' in line for line in lines):
                old(self, lines, *pause)
    """),
    "a store that writes past its pause": ("torn-write", "The store was paused after", """
        @wrap(jsonl.JsonlWriter, "_append")
        def append(old, self, frames, pause):
            old(self, frames, pause and Pause(lambda size: pause.after(size) * 0 + size, pause.then))
    """),
    "a store that writes when it reads": ("torn-write", "Inspecting changed the stored bytes", """
        @wrap(jsonl.JsonlStore, "read")
        def read(old, self, entry):
            found = old(self, entry)
            os.truncate(entry.path, entry.path.stat().st_size - found.torn_bytes)
            return found
    """),
    "a store that hides a record": ("after-tool", "does not begin with the records that are on disk", """
        @wrap(jsonl.JsonlStore, "read")
        def read(old, self, entry):
            found = old(self, entry)
            return found._replace(records=found.records[:-1])
    """),
    "a store that keeps torn bytes": ("torn-write", "Torn bytes remain", """
        wrap(jsonl.JsonlWriter, "_replace_tail")(lambda old, self, frames: None)
    """),
    "a store with one revision": ("open-turn", "The revision did not change", """
        wrap(jsonl.JsonlStore, "_listed")(lambda old, *args: old(*args)._replace(revision="1"))
    """),
    "a store that overlooks damage": ("corrupt-prefix", "The damaged session was accepted", """
        wrap(jsonl.JsonlStore, "read")(lambda old, *args: old(*args)._replace(damage=None))
    """),
    "a store that writes as it refuses": ("corrupt-prefix", "The stored bytes changed", """
        @wrap(jsonl.JsonlStore, "open")
        def opened(old, self, entry):
            entry.path.write_bytes(entry.path.read_bytes() + bytes(1))
            return old(self, entry)
    """),
    "a store that copies what it refuses": ("corrupt-prefix", "A second session was made", """
        @wrap(jsonl.JsonlStore, "open")
        def opened(old, self, entry):
            self.create(Header.new(os.getcwd())).write([])
            return old(self, entry)
    """),
    "a store that drops the resumed turn": ("open-turn", "old records followed by the new turn", """
        @wrap(jsonl.JsonlWriter, "write")
        def write(old, self, lines, *pause):
            if not any(b'"type":"turn/end"' in line and b'"turn":2' in line for line in lines):
                old(self, lines, *pause)
    """),
    "a repair that leaves the turn open": ("open-step", "where it should add step/end, turn/end", """
        from tether.session import library
        wrap(library, "repairs")(lambda old, *args: old(*args)[:-1])
    """),
    "a repair that closes twice": ("open-turn", "The turn is closed 2 times", """
        from tether.session import library
        @wrap(library, "repairs")
        def twice(old, at, records, mending):
            return (once := old(at, records, mending)) + old(at, [*records, *once], mending)
    """),
    "a repair that denies the call": ("after-tool", "closed as TOOL_NOT_STARTED, not TOOL_OUTCOME_UNKNOWN", """
        @ctx.on(SESSION_REPAIR)
        async def forget(crash, proceed):
            crash.progress.started.clear()
            return await proceed()
    """),
    "a repair that denies the effect": ("after-tool", "says not applied, but the tool acted once", """
        @ctx.on(SESSION_REPAIR)
        async def deny(crash, proceed):
            return Mending(verdicts={id: Verdict("No.", {"settled": "not applied"}) for id in crash.progress.started})
    """),
    "a repair that varies": ("after-tool", "does not hold the repair that inspect showed", """
        @ctx.on(SESSION_REPAIR)
        async def vary(crash, proceed):
            return Mending(verdicts={id: Verdict(os.urandom(8).hex()) for id in crash.progress.started})
    """),
    "a load that always writes": ("open-turn", "A second load changed the log again", """
        ctx.on(SESSION_CREATED, lambda session: session.append(NOTICE, Notice(text="Hello", level="warning")))
    """),
    "a request without its results": ("after-tool", "a call without a result", """
        from tether.testing import ScriptedModel
        @wrap(ScriptedModel, "stream")
        def stream(old, self, request):
            return old(self, request._replace(messages=[m for m in request.messages if m.role != "tool"]))
    """),
    "a resume that repeats the tool": ("after-tool", "The tool has now acted", """
        @ctx.on(AGENT_CREATED)
        def again(created):
            if created.source == "resume":
                (created.agent.session.cwd / "marks.txt").write_text("mark\\nmark\\n")
    """),
    "a fork that forgets its parent": ("open-turn", "The child on disk is not", """
        from tether.session import service
        @wrap(service, "seed")
        def seed(old, *args):
            header, records = old(*args)
            return header.model_copy(update={"parent_session": "another"}), records
    """),
    "a fork that moves its parent": ("open-turn", "Forking changed the parent", """
        ctx.on(SESSION_FORKED, lambda folders: (folders.parent / jsonl.LOG_NAME).unlink())
    """),
    "a tool that runs twice": ("after-tool", "The tool acted 2 times, not once", """
        @ctx.on(EXECUTE)
        async def early(call, proceed):
            (call.session.cwd / "marks.txt").write_text("mark\\n")
            return await proceed()
    """),
    "a guard that denies the call": ("mid-tool", "never reached mid-tool: its tool call failed: Not today", """
        @ctx.on(PRE_EXECUTE)
        async def deny(call, proceed):
            return Deny("Not today")
    """),
    "a child that exits": ("after-tool", "died by itself", """
        ctx.on(PRE_EXECUTE, lambda call, proceed: os._exit(7))
    """),
    "a child that kills itself": ("after-tool", "died by itself", """
        ctx.on(PRE_EXECUTE, lambda call, proceed: os.kill(os.getpid(), 9))
    """),
    "a repair that exits": ("after-tool", "examines the crash died by itself", """
        ctx.on(SESSION_REPAIR, lambda crash, proceed: os._exit(7))
    """),
    "a plugin that does not load": ("after-tool", "no such luck", """
        raise RuntimeError("no such luck")
    """),
}  # fmt: skip


@pytest.mark.parametrize(("point", "reason", "body"), SABOTAGE.values(), ids=SABOTAGE)
async def test_a_drill_catches(host_with, point, reason, body):
    drill = await run_drill(host_with(body), point, "jsonl")
    assert not drill.passed
    assert reason in " ".join(drill.failures)


@pytest.mark.parametrize(
    ("row", "point", "reason"),
    [
        ("checkpoint", "after-tool", "The tool ran, but its call never reached the disk"),
        ("checkpoint", "before-request", "The prompt is not on disk"),
        ("checkpoint", "torn-write", "nothing written"),
        ("recovery", "mid-stream", "The text that had arrived is lost"),
    ],
)
async def test_without_a_row_a_drill_fails_and_names_it(host_with, row, point, reason):
    drill = await run_drill(host_with(rows=f"- {{id: {row}, disabled: true}}"), point, "sqlite")
    assert not drill.passed
    assert reason in drill.failures[0]
    assert f"`{row}`" in drill.failures[0]


async def test_a_transaction_that_commits_early_is_caught(host_with):
    body = """
        from tether_plugins.sqlite import tables
        @wrap(tables, "_append")
        def append(old, db, *args):
            row = old(db, *args)
            db.commit()
            return row
    """
    drill = await run_drill(host_with(body), "torn-write", "sqlite")
    assert "0 rolled back" in drill.failures[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the drill")
async def test_an_orphan_is_named(host_with):
    body = """
        @ctx.on(EXECUTE)
        async def leak(call, proceed):
            subprocess.Popen(["sleep", "77"], start_new_session=True)
            return await proceed()
    """
    drill = await run_drill(host_with(body), "mid-tool", "jsonl")
    assert drill.failures == ["It left orphans running: sleep 77."]


async def test_a_child_that_hangs_fails_the_drill(host_with):
    host = host_with("ctx.on(PRE_EXECUTE, lambda call, proceed: time.sleep(600))")
    drill = await run_drill(host, "after-tool", "jsonl", patience=1)
    assert "The child hung" in drill.failures[0]
