"""Find the secrets and protected names inside a workspace, at a bounded cost for each command.

The search is breadth first, so a limit costs only the deepest finds. A folder is listed again only if it changed.
"""

from __future__ import annotations

import os
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from tether_plugins.permissions.paths import PROTECTED_NAMES
from tether_plugins.permissions.secrets import is_secret_name

MAX_FOLDERS = 3000
MAX_FINDS = 200
"""Of each kind. Every find is one more mount."""

_INSTALLED = frozenset({"node_modules", "site-packages", "__pycache__"})
_CACHE_TAG = "CACHEDIR.TAG"
_CLOCK_GRAIN_NS = 2_000_000_000


class Finds(NamedTuple):
    secrets: list[Path]
    protected: list[Path]


class _Listing(NamedTuple):
    version: tuple[int, int] | None
    folders: list[str]
    finds: Finds


class Survey:
    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}

    def search(self, workspace: Path) -> Finds:
        secrets: list[Path] = []
        protected: list[Path] = []
        listings: dict[str, _Listing] = {}
        waiting = deque([str(workspace)])
        while waiting and len(listings) < MAX_FOLDERS:
            folder = waiting.popleft()
            try:
                listing = listings[folder] = self._list(folder)
            except OSError:
                continue
            waiting += listing.folders
            secrets += listing.finds.secrets
            protected += listing.finds.protected
        self._listings = listings
        return Finds(secrets[:MAX_FINDS], protected[:MAX_FINDS])

    def _list(self, folder: str) -> _Listing:
        status = os.stat(folder)
        version = status.st_ino, status.st_ctime_ns
        if (known := self._listings.get(folder)) and known.version == version:
            return known
        # A second change within one tick of the file system's clock would leave the version as it is.
        settled = time.time_ns() - status.st_ctime_ns > _CLOCK_GRAIN_NS
        listing = _Listing(version if settled else None, [], Finds([], []))
        is_cache = False
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.casefold() in PROTECTED_NAMES:
                    listing.finds.protected.append(Path(entry))
                elif entry.is_dir(follow_symlinks=False):
                    if entry.name not in _INSTALLED:
                        listing.folders.append(entry.path)
                elif is_secret_name(entry.name) and os.path.isfile(entry):
                    listing.finds.secrets.append(Path(entry))
                is_cache = is_cache or entry.name == _CACHE_TAG
        return listing._replace(folders=[]) if is_cache else listing
