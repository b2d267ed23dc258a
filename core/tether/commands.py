"""The `commands` row: slash commands by name. What looks like a command is never sent to the model."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tether.agent import Agent
from tether.kernel import Context, Disposer, PerCaller, Registry, Scope, Service

COMMANDS: Service[Commands] = Service("commands")
"""Slash commands by name."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_:-]*")
_TYPED = re.compile(rf"/({_NAME.pattern})(?:\s+(.*))?", re.DOTALL)

Body = Callable[[str, Agent], Awaitable[str | None]]
"""Gets the text after the name. What it returns, or a `UsageError` that it raises, is shown to the user."""


class Command(NamedTuple):
    name: str
    description: str
    run: Body
    aliases: tuple[str, ...] = ()
    key: str = ""
    """The key that runs it, such as `f6`."""


def parse(text: str) -> tuple[str, str] | None:
    """A command's name and the text after it. A path such as `/usr/bin/env` is no command."""
    match = _TYPED.fullmatch(text)
    return (match[1], (match[2] or "").strip()) if match else None


class Commands:
    def __init__(self, ctx: Context, commands: Registry[Command]) -> None:
        self._ctx = ctx
        self._commands = commands

    def register(self, command: Command) -> Disposer:
        for name in (command.name, *command.aliases):
            if not _NAME.fullmatch(name):
                raise ValueError(
                    f"{name!r} is no command name: use a letter, then letters, digits, _, : or -"
                )
        return self._commands.add(self._ctx, command.name, command)

    def find(self, name: str, scope: Scope | None = None) -> Command | None:
        visible = self._commands.visible(scope)
        return visible.get(name) or next((each for each in visible.values() if name in each.aliases), None)

    def starting(self, prefix: str, scope: Scope | None = None) -> list[Command]:
        """The commands that have a name with this start, an exact match first."""
        exact = self.find(prefix, scope)
        found = (
            command
            for command in self._commands.visible(scope).values()
            if any(name.startswith(prefix) for name in (command.name, *command.aliases))
        )
        return sorted(found, key=lambda command: command is not exact)


def apply(ctx: Context, config: object) -> None:
    commands: Registry[Command] = Registry("command", prefix="/")
    ctx.provide(COMMANDS, PerCaller(lambda caller: Commands(caller, commands)))
