"""How the agent's change loaded, in words that let it go on: what it can use now, or what to fix and where."""

from __future__ import annotations

from collections.abc import Iterator

from tether.agent import PROMPT, Agent
from tether.host import HOST
from tether.kernel import FAULT, Context, Fault, Fiber, Tree, registrations
from tether_plugins.authoring.changes import Change
from tether_plugins.reload import RELOADS, Reload

_TRACEBACK_CHARS = 4000


async def outcome_of(ctx: Context, tree: Tree, agent: Agent, change: Change) -> str:
    """Empty if there is nothing to say, as after a command that only read a plugin."""
    slips = await _prompt_slips(ctx, agent) if change.reloads else []
    lines = [line for reload in change.reloads for line in _told(reload, tree)]
    if change.files and not lines:
        lines.append(_why_not(ctx, change))
    return "\n".join([*lines, *map(Fault.describe, slips)])


def _told(reload: Reload, tree: Tree) -> Iterator[str]:
    done = reload.swapped
    if done.outcome != "applied" or done.failures:
        yield f"Not loaded: {reload.describe()}"
    else:
        yield f"{'Loaded' if reload.ok else 'Applied, with a problem'}: {reload.describe()}"
    for problem in reload.errors[1:]:
        yield problem.text
    for problem in reload.errors:
        if problem.traceback:
            yield problem.traceback[-_TRACEBACK_CHARS:].rstrip()
    for row in (*done.started, *done.restarted) if done.outcome == "applied" else ():
        if (fiber := tree.fibers.get(row)) and not fiber.error:
            yield _state_of(row, fiber)


def _state_of(row: str, fiber: Fiber) -> str:
    if fiber.missing:
        return f"{row} is not running: no plugin provides {', '.join(fiber.missing)}."
    return f"{row} has: {', '.join(registrations(fiber)) or 'no registrations'}."


def _why_not(ctx: Context, change: Change) -> str:
    host = ctx.use(HOST)
    if (reloads := ctx.get(RELOADS)) is None:
        return "Not loaded: reloading is off. The change takes effect when tether next starts."
    if host.safe:
        return "Not loaded: tether runs with --safe, which loads only built-in plugins."
    if not host.reload_code and any(file.suffix == ".py" for file in change.files.values()):
        return "Not loaded: code reload is off. It loads when tether next starts; `tether run --reload` has it on."
    problems = [each.text for each in reloads.problems() if each.file is None or change.caused(each.file)]
    return "\n".join(["Nothing was reloaded, and what ran before keeps running.", *problems])


async def _prompt_slips(ctx: Context, agent: Agent) -> list[Fault]:
    """A schema or a prompt section fails only when it is first used, so use them now."""
    slips: list[Fault] = []
    stop_listening = ctx.on(FAULT, slips.append)
    try:
        if prompt := ctx.get(PROMPT):
            await prompt.assemble(agent.session)
    finally:
        stop_listening()
    return slips
