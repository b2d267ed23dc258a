"""The `drafts` row: what is typed and not yet sent outlasts the process.

A saved session keeps it in its side folder. Until a session is saved it is kept under the process's id, for the
next start in the same folder.
"""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from tether.agent import Agent
from tether.files import write_private
from tether.host import HOST
from tether.kernel import Context
from tether.session import SESSION_SAVED
from tether.session.layout import project_folder
from tether_tui.service import SCREEN, SCREEN_SWITCHED, SCREEN_TYPED

inject = (HOST, SCREEN)

_NAME = "draft.txt"
_WAIT_S = 0.3
"""Longer than a record waits to be written, so a sent message is in the log before its draft goes."""


class Drafts:
    def __init__(self, ctx: Context) -> None:
        host = ctx.use(HOST)
        self._screen = ctx.use(SCREEN)
        self._homeless = project_folder(host.home.data / "drafts", str(host.cwd.resolve()))
        self._agent = self._screen.agent
        self._files: dict[Path, str] = {}
        """What is on disk of the composer's text."""
        self._stale = asyncio.Event()
        self._writing: asyncio.Future[None] | None = None
        self._failed = False
        own = [self._homeless / str(os.getpid())]
        self._take_over(
            [*own, self._agent.session.folder / _NAME] if self._agent else _orphans(self._homeless)
        )

    def touch(self, _: object) -> None:
        self._stale.set()

    def switch(self, agent: Agent) -> None:
        """There is one composer, so its text comes along to the next session."""
        self._agent = agent
        self._take_over([agent.session.folder / _NAME])

    async def keep(self) -> None:
        while await self._stale.wait():
            await asyncio.sleep(_WAIT_S)
            self._stale.clear()
            await self.save()

    async def save(self) -> None:
        if self._writing:
            await asyncio.wait([self._writing])
        text, session = "\n\n".join(self._screen.unsent()), self._agent.session if self._agent else None
        path = (
            session.folder / _NAME
            if session and session.saved.seq >= 0
            else self._homeless / str(os.getpid())
        )
        old, self._files = self._files, {path: text} if text else {}
        if old != self._files:
            self._writing = asyncio.ensure_future(self._write(old, dict(self._files)))
            await asyncio.shield(self._writing)

    async def _write(self, old: dict[Path, str], new: dict[Path, str]) -> None:
        try:
            await asyncio.to_thread(_replace, old, new)
        except OSError as error:
            self._files |= dict.fromkeys(old | new, "")  # the next save tries again
            if not self._failed:
                self._screen.say(f"The draft is not being saved: {error.strerror}", "warning")
            self._failed = True

    def _take_over(self, paths: list[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                if path not in self._files:
                    self._files[path] = text = path.read_text("utf-8", "replace")
                    # After a restart, of tether or of this row, the composer has it already.
                    if not "\n\n".join(self._screen.unsent()).startswith(text):
                        self._screen.give_back(text)
        self._stale.set()


def _replace(old: dict[Path, str], new: dict[Path, str]) -> None:
    for path, text in new.items():
        write_private(path, text.encode(errors="replace"))
    for path in old.keys() - new.keys():
        path.unlink(missing_ok=True)


def _orphans(folder: Path) -> list[Path]:
    """The drafts that no other running tether is typing."""
    return [path for path in folder.glob("*") if path.name.isdecimal() and not _is_other(int(path.name))]


def _is_other(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return pid != os.getpid()


def apply(ctx: Context, config: object) -> None:
    drafts = Drafts(ctx)
    ctx.effect(lambda: drafts.save)
    ctx.on(SCREEN_SWITCHED, drafts.switch)
    ctx.on(SCREEN_TYPED, drafts.touch)
    ctx.on(SESSION_SAVED, drafts.touch)  # a new session's first save gives the draft its home
    ctx.spawn(drafts.keep())
