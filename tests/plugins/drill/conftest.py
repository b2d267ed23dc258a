import os
import textwrap

import pytest

from tether.host import Home, Host

PRELUDE = """\
import asyncio, os, subprocess, time
from tether.session import *
from tether.tools import *
from tether.llm import LLM_STREAM
from tether.agent import AGENT_CREATED
from tether_plugins import jsonl
from tether_plugins.drill import DRILL_SCENARIO, Scenario

def wrap(owner, name):
    def install(new):
        old = getattr(owner, name)
        setattr(owner, name, lambda *args, **more: new(old, *args, **more))
    return install

inject = (TOOLS,)

def apply(ctx, config):
"""


@pytest.fixture
def host_with(tmp_path):
    """A host whose patch holds these rows, and a plugin with this body."""

    def make(body="pass", rows="", **env):
        home, work = tmp_path / "home", tmp_path / "work"
        work.mkdir(exist_ok=True)
        (tmp_path / "mine.py").write_text(PRELUDE + textwrap.indent(textwrap.dedent(body), "    "))
        (patch := tmp_path / "patch.yml").write_text(f"- insert: [{{id: mine, name: ./mine.py}}]\n{rows}")
        return Host(Home(home, home), work, {**os.environ, **env}, patches=(patch,))

    return make
