"""What the provider tests share."""

from contextlib import asynccontextmanager

from tests.server import ModelServer, sse
from tether.llm import ModelConfig, Reply
from tether.session import NOTICE, RETRY
from tether.testing import running
from tether_plugins import providers, retry
from tether_plugins.providers import http
from tether_plugins.providers.encoder import PROTOCOLS

MODEL = ModelConfig(provider="test", model="scripted")
QUICK_RETRY = {"retries": 2, "first_delay_ms": 0}


def parse(protocol, *pieces, max_tokens=None):
    parser, reply = PROTOCOLS[protocol].parser(max_tokens), Reply(MODEL)
    for chunk in [*(chunk for piece in pieces for chunk in parser.feed(piece)), *parser.end()]:
        reply.add(chunk, 0)
    return reply


def chat_stream(*deltas, reason="tool_calls"):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    return sse(*events, {"choices": [{"finish_reason": reason}]}, "[DONE]")


@asynccontextmanager
async def served(script, *plugins, host=None, key=None, pages=None, **row):
    """An app whose agent talks to a `ModelServer` through a provider row with this config."""
    with ModelServer(script, key=key, pages=pages) as server:
        config = {"name": "test", "base_url": server.url, "retry": QUICK_RETRY, **row}
        async with running(http, (providers, config), retry, *plugins, host=host) as app:
            app.agent.model = MODEL
            yield app, server


def logged(session, kind):
    return [data for record in session.records if (data := kind.match(record))]


def retried(app):
    return [entry.failure.code for entry in logged(app.session, RETRY)]


def notices(session):
    return [notice.text for notice in logged(session, NOTICE)]
