"""Which layers make the tree, and in what order. Nothing here imports a plugin."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tether.host import Host, UsageError
from tether.kernel.entries.compose import Composition, compose, expand_includes
from tether.kernel.entries.document import Origin, PatchError
from tether.kernel.entries.rows import Change, Insert, Patch, Row, read_patches, walk
from tether_plugins.launch.folders import Folder, home_folder, project_folder
from tether_plugins.launch.trust import Trust, project_trust

DEFAULT = Path(__file__).parents[1] / "default.yml"
_OWN_PACKAGES = ("tether", "tether_plugins", "tether_tui")


class Plan(NamedTuple):
    composition: Composition
    sources: list[Path]
    """Every file and folder from which a user's code or patches would be read."""


def plan(host: Host, extra: Sequence[Path] = (), unused: Sequence[Path] = ()) -> Plan:
    """The rows of `unused` layers can be patched, and are then left out."""
    try:
        (rows, warnings), sources = _plan(host, [DEFAULT, *extra, *unused])
    except PatchError as error:
        raise UsageError(str(error)) from None
    return Plan(Composition(tuple(row for row in rows if row.origin.file not in unused), warnings), sources)


def _plan(host: Host, built_in_layers: Sequence[Path]) -> Plan:
    notes: list[str] = []
    folders = {"home": home_folder(host)}
    given = [host.cwd.absolute() / file for file in host.patches]
    sources = [folders["home"].patch, folders["home"].plugin_folder, *given]
    if project := project_folder(host):
        sources += [project.patch, project.plugin_folder]
        if (trust := project_trust(host)).trusted:
            folders["project"] = project
        else:
            notes.append(_untrusted(trust, host.cwd))

    built_in = [patch for file in built_in_layers for patch in read_patches(file)]
    own: list[Patch] = []
    for file in [*(folder.patch for folder in folders.values() if os.path.isfile(folder.patch)), *given]:
        try:
            own += read_patches(file)
        except PatchError as error:
            if not host.safe:
                raise
            notes.append(f"--safe skipped a patch file: {error}")
    if host.safe:
        own = list(_sparing_required_rows(own, compose(built_in).rows, notes))

    composition = compose([*built_in, *_found(folders, [*built_in, *own]), *own])
    if not host.safe:
        composition = expand_includes(composition)
    for row in walk(composition.rows):
        if row.origin.file not in built_in_layers:
            sources += [path for path in (row.name, row.include) if isinstance(path, Path)]
    rows = _built_in_only(composition.rows, built_in_layers) if host.safe else composition.rows
    # A write through a link reaches the same file, so both spellings count.
    spellings = dict.fromkeys(each for path in sources for each in (path, Path(os.path.realpath(path))))
    return Plan(Composition(rows, [*notes, *composition.warnings]), list(spellings))


def _found(folders: dict[str, Folder], patches: Iterable[Patch]) -> Iterator[Insert]:
    """A row for each plugin in the folders, unless a patch inserts that plugin itself."""
    inserted = [row for patch in patches if isinstance(patch, Insert) for row in walk(patch.rows)]
    paths, ids = {row.name for row in inserted}, {row.id for row in inserted}
    for label, folder in folders.items():
        for path in folder.plugins():
            if path not in paths:
                id = f"{label}/{path.name}" if path.stem in ids else path.stem
                ids.add(id)
                yield Insert(Origin(path), (Row(id, Origin(path), path),))


def _sparing_required_rows(patches: list[Patch], shipped: Sequence[Row], notes: list[str]) -> Iterator[Patch]:
    """A patch may have broken a store or a guard, or swapped it for a plugin that `--safe` leaves out."""
    spared = {row.id for row in walk(shipped) if any(inner.required for inner in walk([row]))}
    for patch in patches:
        if isinstance(patch, Change) and patch.id in spared:
            notes.append(f"{patch.origin}: skipped: --safe keeps the required row {patch.id!r} as shipped")
        else:
            yield patch


def _built_in_only(rows: Iterable[Row], built_in_layers: Sequence[Path]) -> tuple[Row, ...]:
    return tuple(
        replace(row, children=_built_in_only(row.children, built_in_layers))
        for row in rows
        if row.group
        or row.origin.file in built_in_layers
        or (isinstance(row.name, str) and row.name.partition(".")[0] in _OWN_PACKAGES)
    )


def _untrusted(trust: Trust, cwd: Path) -> str:
    names = [repr(os.path.relpath(file, cwd)) for file in trust.files[:5]]
    if len(trust.files) > len(names):
        names.append(f"and {len(trust.files) - len(names)} more")
    remedy = trust.obstacle or "to review and trust them, run `tether` in this folder"
    return f"skipped project files that are not trusted as they now are ({', '.join(names)}): {remedy}"
