"""Who would provide a service that is missing. A plugin declares no such thing, so its source is read."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

from tether.kernel import TREE, Context, Service
from tether.kernel.entries.rows import walk
from tether_tui.workbench.nodes import source_of

_PROVIDES = re.compile(r"""\.provide\(\s*(?:Service\S*?\(\s*)?(?:["']([^"']+)["']|(?:\w+\.)*(\w+))""")
_DECLARES = re.compile(r"""^(\w+)\b.*= *Service\S*?\(\s*["']([^"']+)["']""", re.MULTILINE)


def suppliers(service: str, ctx: Context) -> list[str]:
    """The ids of the rows that are not running and that have a `provide` for it."""
    tree, found = ctx.use(TREE), []
    fibers = tree.fibers
    idle = [row for row in walk(tree.rows) if row.id not in fibers or not fibers[row.id].active]
    spellings = {service} | {
        name
        for row in idle
        if row.name and (module := tree.modules.get(row.name))
        for name, value in vars(module).items()
        if isinstance(value, Service) and value.name == service
    }
    for row in idle:
        try:
            if (file := source_of(row, ctx)) and spellings & _offered(file, file.stat().st_mtime_ns):
                found.append(row.id)
        except OSError:  # The row's own line says that its file is gone.
            continue
    return found


@lru_cache(128)
def _offered(file: Path, modified: int) -> frozenset[str]:
    """Services by name, or by the constant that stands for one where the file does not declare it."""
    source = file.read_text(encoding="utf-8", errors="replace")
    declared = dict(_DECLARES.findall(source))
    return frozenset(name or declared.get(constant, constant) for name, constant in _PROVIDES.findall(source))
