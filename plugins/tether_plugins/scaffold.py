"""A first plugin that works, and its test. No file that exists is ever overwritten."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tether.host import UsageError

_PLUGIN = '''\
"""The {name} plugin. Save this file, and a running tether takes the change."""

from pydantic import BaseModel, Field

from tether.agent import Agent
from tether.commands import COMMANDS, Command
from tether.kernel import Context
from tether.tools import TOOLS, ToolCall

inject = (COMMANDS, TOOLS)


class Config(BaseModel, frozen=True, extra="forbid"):
    greeting: str = "Hello"


class Greet(BaseModel, frozen=True, extra="forbid"):
    who: str = Field(description="Whom to greet.")


def apply(ctx: Context, config: Config) -> None:
    # The model is told a tool's name, its docstring and its arguments.
    @ctx.use(TOOLS).tool(name="{name}_greet")
    async def greet(args: Greet, call: ToolCall) -> str:
        """Greet someone, if the user asks you to."""
        return f"{{config.greeting}}, {{args.who}}!"

    async def command(text: str, agent: Agent) -> str:
        return f"{{config.greeting}} from {name}."

    ctx.use(COMMANDS).register(Command("{name}-hello", "Say hello", command))
'''

_TEST = """\
from pathlib import Path

from tether.testing import trying

PLUGIN = Path(__file__).parents[1] / "{name}.py"


def test_it_greets():
    with trying((PLUGIN, {{"greeting": "Hi"}})) as app:
        assert app.call("{name}_greet", who="Ada").text == "Hi, Ada!"
        assert app.command("/{name}-hello") == "Hi from {name}."
"""


def new_plugin(folder: Path, name: str) -> Path:
    """Write `NAME.py` and its test, and return the first."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise UsageError(f"{name!r} is no plugin name: use a letter, then up to 39 letters, digits, _ or -.")
    plugin = folder / f"{name}.py"
    test = path_of_test(plugin)
    for path in (plugin, folder / name, test):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists already. Choose another name.")
    try:
        test.parent.mkdir(parents=True, exist_ok=True)
        for path, template in ((test, _TEST), (plugin, _PLUGIN)):
            with path.open("x", encoding="utf-8") as file:
                file.write(template.format(name=name))
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename or plugin}: {error.strerror}.") from None
    return plugin


def path_of_test(plugin: Path) -> Path:
    """A folder with no `__init__.py` is no plugin, so the test is never loaded as one."""
    return plugin.parent / "tests" / f"test_{plugin.stem}.py"
