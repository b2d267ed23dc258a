import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from tether.session.logfile import read_log
from tether_plugins.drill import run_drill
from tether_plugins.drill.points import TOOL_POINTS
from tether_plugins.drill.result import PHASES
from tether_plugins.launch import project_trust

MAIL = '''
    from pydantic import BaseModel
    class Mail(BaseModel):
        to: str
    @ctx.use(TOOLS).tool
    async def send_mail(args: Mail, call: ToolCall) -> str:
        """Send a mail."""
        print("a plugin may print")
        (call.session.cwd / f"mail-{os.urandom(4).hex()}").touch()
        return "Sent."
    ctx.on(DRILL_SCENARIO, lambda work: Scenario("send_mail", {"to": "x"}, lambda: len([*work.glob("mail-*")])))
'''


@pytest.mark.parametrize(("point", "effects"), [*zip(TOOL_POINTS, (0, 0, 1, 1), strict=True)])
async def test_a_plugin_has_its_own_tool_drilled(host_with, point, effects):
    drill = await run_drill(host_with(MAIL), point, "jsonl")
    found = drill.report()["tool_uncertainty"]
    assert (drill.failures, found["tool"], found["effects"]) == ([], "send_mail", effects)


async def test_a_drill_is_watched_through_its_phases_and_saved(host_with, tmp_path):
    seen = []
    drill = await run_drill(
        host_with(), "torn-write", "jsonl", watch=lambda d: seen.append(d.phases[-1].name)
    )
    assert tuple(dict.fromkeys(seen)) == PHASES
    assert drill.tail.after.startswith(b"\x28\xb5\x2f\xfd")
    assert drill.saves[-1] == (len(drill.memory), len(drill.disk))
    folder = drill.save(tmp_path / "saved")
    assert json.loads((folder / "report.json").read_text())["passed"]
    assert "TOOL_OUTCOME_UNKNOWN" in (folder / "report.md").read_text()
    assert read_log((folder / "session.jsonl").read_bytes()).contents.records == drill.resumed


async def test_it_works_with_no_sandbox(host_with, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    for name in ("bash", "sleep"):
        (tools / name).symlink_to(shutil.which(name))
    drill = await run_drill(host_with(PATH=str(tools)), "mid-tool", "jsonl")
    assert drill.failures == []


async def test_the_users_plugins_run_without_their_keys_or_files(host_with, tmp_path):
    host = host_with("assert 'OPENAI_API_KEY' not in os.environ", OPENAI_API_KEY="sk-1")
    for folder, name in ((host.home.config, "at_home"), (host.cwd / ".tether", "in_project")):
        (folder / "plugins").mkdir(parents=True)
        (folder / "plugins" / f"{name}.py").write_text("def apply(ctx, config): pass")

    async def plugins():
        before = sorted(tmp_path.rglob("*"))
        drill = await run_drill(host, "open-turn", "jsonl")
        assert drill.passed
        assert sorted(tmp_path.rglob("*")) == before
        assert not Path(drill.header.cwd).parent.exists()
        return {"at_home", "in_project"} & {*drill.report()["session"]["config"]["plugins"]}

    assert await plugins() == {"at_home"}
    project_trust(host).grant()
    assert await plugins() == {"at_home", "in_project"}


async def test_cancelling_ends_the_child_and_removes_its_folder(host_with, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    body = f"""
        @ctx.on(PRE_EXECUTE)
        async def hang(call, proceed):
            with open({str(pipe)!r}, "w") as pipe:
                print(os.getcwd(), file=pipe, flush=True)
                time.sleep(600)
    """
    running = asyncio.create_task(run_drill(host_with(body), "after-tool", "jsonl"))
    with await asyncio.to_thread(pipe.open) as said:
        workspace = Path((await asyncio.to_thread(said.readline)).strip())
        running.cancel()
        await asyncio.wait([running])
        assert await asyncio.to_thread(said.read) == ""  # its only writer is dead
    assert not workspace.parent.exists()
