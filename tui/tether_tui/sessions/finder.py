"""Which sessions are listed. All that reads a disk runs in threads, and a newer request cancels an older."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from tether.kernel import Context
from tether.session import LIBRARY, Listed, SessionRefused
from tether.session.catalog import Summary, summaries
from tether_plugins.logs.search import search
from tether_tui.sessions.listing import Branch, short_id, tree

_PAUSE_S = 0.12
"""Text is searched once typing has stopped for this long."""


class Latest:
    """One task at a time."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._task: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, work: Coroutine[Any, Any, None], then: Callable[[], None]) -> None:
        self.cancel()
        self._task = self._ctx.spawn(work)
        self._task.add_done_callback(lambda task: None if task.cancelled() else then())

    async def finished(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()


class Finder:
    def __init__(self, ctx: Context, query: str, changed: Callable[[], None]) -> None:
        self.query = query
        self.branches: list[Branch] = []
        self.excerpts: dict[str, str] = {}
        """By id, for the sessions whose text has the query."""
        self.loading, self.searching = Latest(ctx), Latest(ctx)
        self._library = ctx.use(LIBRARY)
        self._changed = changed
        self._sessions: list[Summary] = []

    def load(self, folder: Path | None) -> None:
        self.loading.start(self._load(folder), self._changed)

    def find(self, query: str) -> None:
        """Titles match at once. Matches in the text are added below them, so no row moves."""
        self.query, self.excerpts = query, {}
        self.searching.cancel()
        if not (wanted := query.strip().casefold()):
            self.branches = tree(self._sessions)
            return
        self.branches, others = [], []
        for each in self._sessions:
            if wanted in each.title.casefold() or short_id(each.entry.id).startswith(wanted):
                self.branches.append(Branch(each))
            else:
                others.append(each)
        self.searching.start(self._search(others, wanted), self._changed)

    def mark_damaged(self, entry: Listed, damage: str) -> None:
        """The list reads less of a log than a preview does."""

        def marked(each: Summary) -> Summary:
            fresh = each.entry == entry and each.status in ("ok", "interrupted")
            return each._replace(status="damaged", detail=damage) if fresh else each

        self._sessions = [*map(marked, self._sessions)]
        self.branches = [Branch(marked(each), lines) for each, lines in self.branches]

    def stop(self) -> None:
        self.loading.cancel()
        self.searching.cancel()

    async def _load(self, folder: Path | None) -> None:
        self._sessions = await asyncio.to_thread(summaries, self._library, folder)
        self.find(self.query)

    async def _search(self, sessions: list[Summary], wanted: str) -> None:
        await asyncio.sleep(_PAUSE_S)
        for each in sessions:
            if excerpt := await asyncio.to_thread(_first_hit, each.entry, wanted):
                self.excerpts[each.entry.id] = excerpt
                self.branches.append(Branch(each))
                self._changed()


def _first_hit(entry: Listed, text: str) -> str:
    try:
        return next((hit.excerpt for hit in search(entry, text)), "")
    except SessionRefused:  # the list already says why
        return ""
