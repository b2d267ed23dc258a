"""Code that rows reach by module name. It is local unless it is installed, or part of Python."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from tether.kernel.entries.imports import INIT, imported_names, package_files
from tether.kernel.entries.rows import Row
from tether_plugins.launch.layers import OWN_PACKAGES


def local_code(
    rows: Iterable[Row], by_path: Mapping[Path, bytes], read: dict[Path, dict[Path, bytes]]
) -> dict[str, tuple[Path, dict[Path, bytes]]]:
    """The place and the files of each top-level module or package that the rows import, however indirectly.

    `read` holds those that need not be read again, and gains the others.
    """
    waiting = {parts_of(row.name)[0] for row in rows if isinstance(row.name, str)}
    waiting |= _tops(by_path.values())
    found, seen = {}, set()
    while waiting:
        seen.add(top := waiting.pop())
        if origin := _origin(top):
            files = read[origin] = read.get(origin) or _read(origin)
            found[top] = (origin.parent if origin.name == INIT else origin.with_suffix(""), files)
            if top not in OWN_PACKAGES:
                waiting |= _tops(files.values()) - seen
    return found


def parts_of(name: str) -> list[str]:
    return name.partition(":")[0].split(".")


def _tops(sources: Iterable[bytes]) -> set[str]:
    return {parts[0] for source in sources for level, parts in imported_names(source) if not level}


def _origin(top: str) -> Path | None:
    if top in sys.stdlib_module_names:
        return None
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return None
    origin = Path(spec.origin)
    return origin if {"site-packages", "dist-packages"}.isdisjoint(origin.parts) else None


def _read(origin: Path) -> dict[Path, bytes]:
    files = {}
    with suppress(OSError):
        for file in package_files(origin.parent) if origin.name == INIT else [origin]:
            if os.fspath(file).endswith(".py"):
                with suppress(OSError):
                    files[file] = file.read_bytes()
    return files
