"""The `model` row: it gives each agent its model. Importing this loads no provider."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tether.kernel import Context, Service

if TYPE_CHECKING:
    from tether_plugins.models.service import Models

MODELS: Service[Models] = Service("models")
"""Chooses a session's model, and saves keys and endpoints."""

inject = ("host", "http", "llm")


async def apply(ctx: Context, config: object) -> None:
    from tether.agent import each_agent
    from tether_plugins.models.service import Models

    models = Models(ctx)
    ctx.provide(MODELS, models)
    await each_agent(ctx, models.adopt)
