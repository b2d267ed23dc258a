"""The `demo` row: a scripted model drives the real tools in a scratch folder. It loads nothing until it starts."""

from __future__ import annotations

from pathlib import Path

from tether.agent import AGENTS, Agent
from tether.data import Strict
from tether.kernel import Context, Service
from tether.llm import LLM, ModelConfig
from tether.session import NOTICE, Notice

DEMO: Service[Demo] = Service("demo")
"""Starts the scripted demo."""
MODEL = ModelConfig(provider="demo", model="scripted")

inject = (AGENTS, LLM)


class Config(Strict, frozen=True):
    pause: float = 0.03
    """Seconds between the pieces of a reply."""


class Demo:
    def __init__(self, ctx: Context, config: Config) -> None:
        self._ctx = ctx
        self._pause = config.pause

    async def start(self) -> Agent:
        """An agent that is already at work. Its folder goes when it does."""
        from tempfile import TemporaryDirectory

        from tether.testing import ScriptedModel
        from tether_plugins.demo import task

        scratch = TemporaryDirectory(prefix="tether-demo-", ignore_cleanup_errors=True)
        for name, text in task.FILES.items():
            Path(scratch.name, name).write_text(text)
        agent = await self._ctx.use(AGENTS).create(Path(scratch.name))
        agent.ctx.effect(lambda: scratch.cleanup)
        withdraw = self._ctx.use(LLM).register(MODEL.provider, ScriptedModel(task.answer, pause=self._pause))
        agent.ctx.effect(lambda: withdraw)
        agent.model = MODEL
        agent.session.append(NOTICE, Notice(text=task.LABEL))
        agent.followup(task.PROMPT)
        return agent


def apply(ctx: Context, config: Config) -> None:
    ctx.provide(DEMO, Demo(ctx, config))
