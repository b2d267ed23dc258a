"""The core in memory, with a scripted model and the plugins under test."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tether.agent import AGENTS, Agent, invariants, loop, prompt
from tether.agent import service as agents
from tether.host import HOST, Home, Host
from tether.kernel import FAULT, Context, Fault, State
from tether.llm import LLM, ModelConfig
from tether.llm import service as llm
from tether.session import EndReason
from tether.session import service as sessions
from tether.session.views import PIPELINE, Call
from tether.testing.model import Say, Script, ScriptedModel, use
from tether.tools import service as tools

SCRIPTED = ModelConfig(provider="scripted", model="test")


class App:
    def __init__(self, ctx: Context, agent: Agent, model: ScriptedModel, faults: list[Fault]) -> None:
        self.ctx = ctx
        self.agent = agent
        self.session = agent.session
        self.model = model
        self.faults = faults
        """Errors that plugins reported. Leaving the app raises if any are left here."""

    async def send(self, text: str = "Go.", *replies: Say | str) -> EndReason:
        """Run a turn to its end, on these replies if any are given."""
        if replies:
            self.model.play(replies)
        self.agent.followup(text)
        await self.agent.idle()
        assert self.agent.last_end is not None
        return self.agent.last_end

    async def call(self, tool: str, /, **args: object) -> Call:
        """Run a turn in which the model calls one tool."""
        await self.send("Go.", use(tool, **args), "Done.")
        return self.session.view(PIPELINE).calls[-1]


@asynccontextmanager
async def running(
    *plugins: object, script: Script = (), cwd: Path | None = None, host: Host | None = None
) -> AsyncIterator[App]:
    """Each plugin is a module, a function, or a `(plugin, config)` pair. The invariants are checked throughout."""
    with TemporaryDirectory() as scratch:
        home, workspace = Path(scratch, "home").resolve(), Path(scratch, "workspace")
        workspace.mkdir()
        ctx, model = Context(), ScriptedModel(script)
        faults: list[Fault] = []
        ctx.on(FAULT, faults.append)
        ctx.provide(HOST, host or Host(Home(home, home), cwd or workspace))
        try:
            await _mount(ctx, (llm, sessions, tools, prompt, agents, loop, invariants, *plugins))
            ctx.use(LLM).register(SCRIPTED.provider, model)
            agent = await ctx.use(AGENTS).create()
            agent.model = agent.model or SCRIPTED
            try:
                yield App(ctx, agent, model, faults)
            finally:
                await ctx.use(AGENTS).dispose_all()
        finally:
            await ctx.fiber.dispose()
        if faults:
            raise ExceptionGroup("plugins reported errors", [AssertionError(f.describe()) for f in faults])


async def _mount(ctx: Context, plugins: tuple[object, ...]) -> None:
    fibers = [ctx.plugin(*entry) if isinstance(entry, tuple) else ctx.plugin(entry) for entry in plugins]
    while busy := [fiber for fiber in fibers if fiber.state in (State.LOADING, State.UNLOADING)]:
        await busy[0]
    for fiber in fibers:
        await fiber
        if fiber.state is State.PENDING:
            raise AssertionError(f"{fiber.name} waits for {', '.join(fiber.missing)}")
