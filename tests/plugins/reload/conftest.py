import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.plugins.launch.conftest import Place
from tether.kernel import TREE, Service
from tether_plugins import reload
from tether_plugins.launch import layers

SHIPPED = """\
- insert:
  - {id: tools, name: tether.tools.service}
  - {id: commands, name: tether.commands}
  - {id: reload, name: tether_plugins.reload}
"""


class Live(Place):
    def __init__(self, path, stack):
        super().__init__(path)
        self.stack, self.heard = stack, asyncio.Queue()

    def gives(self, name, value, head=""):
        """A plugin that provides `value`, an expression, under its row's id."""
        body = f"def apply(ctx, config):\n    ctx.provide(Service(ctx.fiber.name), {value})\n"
        return self.write(name, f"from tether.kernel import Service\n{head}\n{body}")

    async def start(self, **options):
        self.root = await self.stack.enter_async_context(self.launch(**{"reload_code": True, **options}))
        self.root.on(reload.RELOADED, self.heard.put_nowait)
        self.tree = self.root.use(TREE)

    @property
    def reloads(self):
        return self.root.use(reload.RELOADS)

    def __getitem__(self, name):
        return self.root.get(Service(name))

    async def sync(self):
        (done,) = await self.reloads.sync()
        return done

    async def until(self, name, value):
        while self[name] != value:
            await self.heard.get()


@pytest.fixture
async def live(tmp_path, monkeypatch):
    """It does not watch, unless a test asks for `watching`."""
    monkeypatch.setattr(reload, "HEAD_START", 3600)
    async with AsyncExitStack() as stack:
        live = Live(tmp_path, stack)
        monkeypatch.setattr(layers, "DEFAULT", live.write("shipped/default.yml", SHIPPED))
        yield live


@pytest.fixture
def watching(live, monkeypatch):
    monkeypatch.setattr(reload, "HEAD_START", 0)
    return live
