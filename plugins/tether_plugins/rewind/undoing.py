"""Carry out a rewind. Each file is checked again, and what it holds is kept before it is replaced."""

from pathlib import Path

from tether.files import write_private
from tether.tools import ToolError
from tether_plugins.fs import disk
from tether_plugins.fs.seen import stale, version_of
from tether_plugins.fs.undo import draft_name
from tether_plugins.rewind.plan import Restore, Rewind, obstacle


def restore(rewind: Rewind) -> list[str]:
    """Returns a line for each file that had to be left as it is."""
    skipped: list[str] = []
    emptied: set[str] = set()
    for item in rewind.restores:
        if reason := _undo(rewind, item):
            skipped.append(f"{item.file.name}: {reason}")
        elif item.before is None:
            emptied.update(map(str, Path(item.file.real).parents))
    disk.remove_empty(sorted(emptied & rewind.folders, reverse=True))
    return skipped


def _undo(rewind: Rewind, item: Restore) -> str | None:
    file = item.file
    old = rewind.copies.content(item.before) if item.before else None
    if item.before and old is None:
        return "its copy is missing or damaged"
    try:
        present = disk.load(file)
        if version_of(present) != item.now:
            raise stale(file)
        try:
            write_private(rewind.kept / file.real.lstrip("/"), present)
        except OSError as error:
            return f"its present content cannot be kept: {error.strerror}"
        if old is None:
            disk.remove(file, holding=present)
        else:
            disk.store(file, present, old, draft_name())
    except (OSError, ToolError) as error:
        return obstacle(error)
    return None
