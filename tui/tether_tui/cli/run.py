"""`tether run`: one task with no screen. Stdout holds only the answer, or only records; all else is on stderr."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys

from tether.agent import AGENTS, Agent
from tether.data import dumps
from tether.host import Host, UsageError
from tether.kernel import FAULT, TREE, Context, NotReady
from tether.session import (
    ASSISTANT_MESSAGE,
    SESSION_EVENT,
    TOOL_RESULT,
    NotSaved,
    Record,
    Session,
    SessionRefused,
)
from tether.session.views.transcript import entries_of, entries_since
from tether_plugins.launch import launch
from tether_tui import LAYER
from tether_tui.cli import status
from tether_tui.safe import clean

MAX_TASK_BYTES = 16 << 20


def run_task(host: Host, task: str, *, as_json: bool, resume: str | None, continue_: bool) -> int:
    task = _read_stdin() if task == "-" else task
    if not task.strip():
        raise UsageError("The task is empty.")
    try:
        return asyncio.run(_run(host, task, as_json, resume, continue_))
    except SessionRefused as error:
        status.say(str(error))
        return status.REFUSED
    except NotSaved as error:
        status.say(str(error))
        return status.FAILED


async def _run(host: Host, task: str, as_json: bool, resume: str | None, continue_: bool) -> int:
    async with launch(host, unused=[LAYER]) as ctx:
        await _check_tree(ctx)
        agents = ctx.use(AGENTS)
        agent = await (agents.resume(resume) if resume or continue_ else agents.create())
        gc.freeze()
        gc.enable()
        try:
            return await _Task(agent, as_json).do(task)
        finally:
            await agents.dispose(agent)


async def _check_tree(ctx: Context) -> None:
    tree = ctx.use(TREE)
    for problem in tree.problems():
        status.say(problem)
    ctx.on(FAULT, lambda fault: status.say(fault.describe()))
    try:
        await tree.admit()
    except NotReady as error:
        raise UsageError(f"Nothing was sent: {error}") from None
    if ctx.get(AGENTS) is None:
        raise UsageError("The `agents` row is not running. `tether config` shows the tree.")


class _Task:
    def __init__(self, agent: Agent, as_json: bool) -> None:
        self._agent = agent
        self._as_json = as_json
        self._answer = ""
        self._interrupted = False

    async def do(self, task: str) -> int:
        agent = self._agent
        if agent.model is None:
            raise UsageError(
                "No model is set up. Set DEEPSEEK_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY, "
                "pass --model PROVIDER/MODEL, or run `tether` to choose one."
            )
        self._follow(agent.session)
        if held := sum(agent.inbox.is_held(message) for _, message in agent.inbox.pending()):
            status.say(f"{held} queued before this resume and not sent. Open the session to take them back.")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, self._interrupt)
        agent.followup(task)
        await agent.idle()
        if self._interrupted:
            return status.INTERRUPTED
        ending = agent.last_end.kind if agent.last_end else None
        if self._answer and not self._as_json and ending in ("completed", "max-tokens"):
            self._print((clean(self._answer) if sys.stdout.isatty() else self._answer).encode())
        return status.DONE if ending == "completed" else status.FAILED

    def _follow(self, session: Session) -> None:
        if self._as_json:
            self._print(dumps(session.header))
            for record in session.records[session.first_new_seq :]:
                self._print(record.line)
        for entry in entries_since(session.records, session.first_new_seq):
            if entry.kind not in ("prompt", "reply", "reasoning"):
                status.say(entry.dated())
        self._agent.ctx.on(SESSION_EVENT, lambda event: self._show(event.record))

    def _show(self, record: Record) -> None:
        if self._as_json:
            self._print(record.line)
        if reply := ASSISTANT_MESSAGE.match(record):
            self._answer = reply.message.text
        elif (end := TOOL_RESULT.match(record)) and (end.decided_by or end.failed_at == "ask"):
            status.say(end.message.text)
        else:
            for entry in entries_of(record):
                if entry.kind != "prompt":
                    status.say(entry.text)

    def _print(self, line: bytes) -> None:
        try:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()
        except BrokenPipeError:  # the reader left, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            asyncio.get_running_loop().call_soon(self._interrupt)

    def _interrupt(self) -> None:
        self._interrupted = True
        self._agent.cancel(keep_inbox=True)


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(MAX_TASK_BYTES + 1)
    if len(data) > MAX_TASK_BYTES:
        raise UsageError(f"The task is over the limit of {MAX_TASK_BYTES >> 20} MB.")
    return data.decode("utf-8-sig", "replace")
