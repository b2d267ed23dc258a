"""CPU time of one request through a provider row, beside a bare httpx client sending as many bytes.

python -m tests.bench.provider
"""

import asyncio
import subprocess
import sys
import time

import httpx

from tether.llm import LLM, History, Message, ModelConfig, Request, Source, Text
from tether.testing import running
from tether_plugins import providers
from tether_plugins.providers import http

SERVE = """
import sys, tests.server as s
s.objection = lambda request: None
with s.ModelServer(lambda _: server.requests.clear() or "Hi") as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""
ANSWER = Message(id="a", role="assistant", content=(Text(text="Hi"),), source=Source(kind="model"))
ROUNDS = 200


async def cpu_ms(work):
    await work()
    start = time.process_time()
    for _ in range(ROUNDS):
        await work()
        await asyncio.sleep(0.001)  # as a tool would: the connection goes back to the pool
    return (time.process_time() - start) * 1000 / ROUNDS


async def compare(provider, client, url, kilobytes):
    history, body = [Message.user("x" * 1000), ANSWER] * kilobytes, b"x" * 1100 * kilobytes

    async def step():
        history.extend((Message.user("Go on."), ANSWER))
        request = Request(ModelConfig(provider="bench", model="m"), "", History(history))
        async for _ in provider.stream(request):
            pass

    async def bare():
        await client.post(f"{url}/v1/messages", content=body)

    print(f"{kilobytes:>5} KB of history: {await cpu_ms(step):.2f} ms; httpx {await cpu_ms(bare):.2f} ms")


async def main(url):
    row = {"name": "bench", "base_url": url, "vendor": "deepseek", "context_window": 10**7}
    async with running(http, (providers, row)) as app, httpx.AsyncClient(trust_env=False) as client:
        for kilobytes in (1, 4000):
            await compare(app.ctx.use(LLM).provider("bench"), client, url, kilobytes)


if __name__ == "__main__":
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", SERVE], stdin=pipe, stdout=pipe, text=True) as server:
        asyncio.run(main(server.stdout.readline().strip()))
