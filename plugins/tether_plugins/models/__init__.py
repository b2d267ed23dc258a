"""The `model` row: it gives each agent its model. Importing this loads no provider."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tether.kernel import Context, Service

if TYPE_CHECKING:
    from tether_plugins.models.service import Models

MODELS: Service[Models] = Service("models")

inject = ("host", "http", "llm")


def apply(ctx: Context, config: object) -> None:
    from tether.agent import AGENT_CREATED
    from tether_plugins.models.service import Models

    models = Models(ctx)
    ctx.provide(MODELS, models)
    ctx.on(AGENT_CREATED, models.assign)
