"""A search first learns which files count, then fetches lines from only as many as it will show.

So the walk runs on every core, and yet the order is stable, the totals are exact and the output is small.
"""

import asyncio
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from tether.tools import ToolError, ToolResult
from tether_plugins.fs.disk import require_regular
from tether_plugins.fs.place import Place, shown
from tether_plugins.fs.text import counted
from tether_plugins.permissions import Permissions
from tether_plugins.search.globs import GlobPattern
from tether_plugins.search.ripgrep import ripgrep

MAX_FILES = 200
MAX_MATCHES = 250
MAX_BYTES = 30_000
MAX_COLUMNS = 300

_COUNT = re.compile(r"\./([^\0]*)\0(\d+)\r?\n")
_LINE = re.compile(rb"\./([^\0]*)\0(\d+):([^\n]*)\n")
_LEFT_OUT = "Git-ignored files and secrets are searched only when path names them."


class Search:
    def __init__(self, permissions: Permissions, place: Place, pattern: GlobPattern) -> None:
        with place.explaining("search"):
            mode = os.stat(place.real).st_mode
        if stat.S_ISDIR(mode):
            self._folder, self._start = place.real, "./"
        else:
            require_regular(place, mode)
            self._folder, name = os.path.split(place.real)
            self._start = f"./{name}"
        self._prefix = os.path.join(self._folder, "")
        self._permissions = permissions
        self._place = place
        self._pattern = pattern
        self._wants_secrets = permissions.is_secret(Path(place.real))

    async def files(self) -> ToolResult:
        listing, notes = await self._walk("--files")
        paths = await asyncio.to_thread(self._select, (path[2:] for path in listing.split("\0")[:-1]))
        rows = list(_fitting(map(self._name, paths[:MAX_FILES])))
        summary = counted(len(paths), "file")
        if len(rows) < len(paths):
            notes.append(
                f"[Showing the first {len(rows)} of {summary}. Narrow pattern or path for the rest.]"
            )
        return ToolResult("\n".join((rows or [f"No files. {_LEFT_OUT}"]) + notes), meta={"summary": summary})

    async def lines(self, regex: str) -> ToolResult:
        query = ("--crlf", "--with-filename", f"--regexp={regex}")
        listing, notes = await self._walk("--count", *query)
        counts = await asyncio.to_thread(self._counts, listing)
        if not counts:
            return ToolResult("\n".join([f"No matches. {_LEFT_OUT}", *notes]), meta={"summary": "no matches"})
        rows = list(_fitting(await self._fetch(query, counts)))
        total = sum(counts.values())
        summary = f"{counted(total, 'match', 'es')} in {counted(len(counts), 'file')}"
        if len(rows) < total:
            notes.append(
                f"[Showing the first {len(rows)} of {summary}. Narrow pattern, path or include for the rest.]"
            )
        return ToolResult("\n".join(rows + notes), meta={"summary": summary})

    async def _walk(self, *options: str) -> tuple[str, list[str]]:
        """What ripgrep prints, and notes for the model."""
        if os.path.realpath(self._place.real) != self._place.real:
            raise ToolError(f"{self._place.name} now leads somewhere else. Try again.", "FS_STALE_VERSION")
        narrowing = [f"--type-add=wanted:{name}" for name in self._pattern.names]
        if narrowing:
            narrowing.append("--type=wanted")
        with self._place.explaining("search"):
            output, problems = await ripgrep(self._folder, [*options, *narrowing], [self._start])
        notes = [f"[Could not search {counted(len(problems), 'path')}: {min(problems)}]"] if problems else []
        return os.fsdecode(output), notes

    def _select(self, paths: Iterable[str]) -> list[str]:
        """The walk follows no link, so each path is already resolved."""
        is_secret = self._permissions.is_secret_resolved
        return sorted(
            path
            for path in paths
            if self._pattern.matches(path) and (self._wants_secrets or not is_secret(self._prefix + path))
        )

    def _counts(self, listing: str) -> dict[str, int]:
        counts = {match[1]: match[2] for match in _COUNT.finditer(listing)}
        return {path: int(counts[path]) for path in self._select(counts)}

    async def _fetch(self, query: tuple[str, ...], counts: dict[str, int]) -> list[str]:
        """One row for each of the first matches. A file's first row starts with its name."""
        paths, room = [], MAX_MATCHES
        for path, count in counts.items():
            if room <= 0:
                break
            paths.append(f"./{path}")
            room -= count
        layout = ("--threads=1", "--line-number", "--no-heading", "--text", "--max-columns-preview")
        limits = (f"--max-count={MAX_MATCHES}", f"--max-columns={MAX_COLUMNS}")
        found = await ripgrep(self._folder, [*query, *layout, *limits], paths)
        rows, current = [], None
        for path, number, line in _LINE.findall(found.output)[:MAX_MATCHES]:
            heading = "" if path == current else f"{self._name(os.fsdecode(path))}\n"
            text = line.removesuffix(b"\r").decode(errors="replace")
            rows.append(f"{heading}{int(number)}: {text}")
            current = path
        return rows

    def _name(self, path: str) -> str:
        return shown(self._place.session, self._prefix + path).replace("\n", "\\n")


def _fitting(rows: Iterable[str]) -> Iterator[str]:
    room = MAX_BYTES
    for row in rows:
        room -= len(row.encode()) + 1
        if room < 0:
            return
        yield row
