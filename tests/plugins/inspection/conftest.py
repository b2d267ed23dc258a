import asyncio
from contextlib import asynccontextmanager
from textwrap import dedent

import pytest

from tests.core.kernel.loops import FACTORIES
from tether.agent import AGENTS
from tether.host import Home, Host
from tether.kernel import FAULT
from tether.llm import LLM
from tether.testing import SCRIPTED, App, ScriptedModel
from tether_plugins.launch import launch

HEAD = (
    "import asyncio, subprocess, threading, time; from tether.kernel import *; from tether.tools import *; "
    "from tether.agent import *; from tether.session import *; from pydantic import BaseModel\n"
)


class Bench:
    """The shipped tree, and one plugin file in the home. Its text begins on line 2."""

    def __init__(self, path):
        self.home = path / "home"
        self.file = self.home / "plugins" / "mine.py"
        self.file.parent.mkdir(parents=True)
        (path / "project").mkdir()
        self.host = Host(Home(self.home, self.home), path / "project", {})

    def write(self, text):
        self.file.write_text(HEAD + dedent(text).lstrip("\n"))

    @asynccontextmanager
    async def run(self, text, patch="[]"):
        self.write(text)
        (self.home / "patch.yml").write_text(patch)
        async with launch(self.host) as root:
            faults, model = [], ScriptedModel()
            root.on(FAULT, faults.append)
            root.use(LLM).register(SCRIPTED.provider, model)
            agent = await root.use(AGENTS).create()
            agent.model = SCRIPTED
            yield App(root, agent, model, faults, tested=None)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(params=FACTORIES)
async def either_tasks(request):
    loop = asyncio.get_running_loop()
    loop.set_task_factory(FACTORIES[request.param])
    yield
    loop.set_task_factory(None)
