"""A provider row: one model server, reached over HTTP in one of three protocols."""

from tether.host import HOST
from tether.kernel import Context
from tether.llm import LLM
from tether_plugins.providers.endpoint import Config, Endpoint
from tether_plugins.providers.http import HTTP
from tether_plugins.providers.provider import HttpProvider

__all__ = ["Config", "apply", "inject"]

inject = (HOST, HTTP, LLM)


def apply(ctx: Context, config: Config) -> None:
    name = config.name or ctx.fiber.name
    ctx.use(LLM).register(name, HttpProvider(ctx, Endpoint(name, config, ctx.use(HOST))))
