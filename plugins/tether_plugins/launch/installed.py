"""The entry-point group `tether.plugins`. `importlib.metadata` would add 20 ms to every start."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tether.kernel.entries.document import Origin
from tether.kernel.entries.rows import Row

GROUP = "tether.plugins"


def installed_rows() -> Iterator[Row]:
    seen = set()
    for file in _declarations():
        from importlib.metadata import PathDistribution

        with suppress(ValueError, TypeError, AttributeError):  # Malformed metadata names no plugin.
            for point in PathDistribution(file.parent).entry_points.select(group=GROUP):
                name = f"{point.module}:{point.attr}" if point.attr else point.module
                if (point.name, name) not in seen:
                    seen.add((point.name, name))
                    yield Row(point.name, Origin(file), name)


def _declarations() -> Iterator[Path]:
    """Each `entry_points.txt` that mentions the group."""
    for folder in dict.fromkeys(sys.path):
        try:
            names = sorted(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info")))
        except OSError:
            continue
        for name in names:
            with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb") as file:
                if GROUP.encode() in file.read():
                    yield Path(file.name)
