"""A project's plugins and patches run unsandboxed, so they load only as the user last approved them.

The approval is a hash of every such file's path and bytes. It is kept in the home, out of the
project's reach. Finding and hashing the files runs none of them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tether.files import write_private
from tether.host import Host, UsageError
from tether_plugins.launch.folders import Folder, project_folder

MAX_FILES = 2000
MAX_BYTES = 64 * 1024 * 1024


@dataclass
class Trust:
    files: tuple[Path, ...] = ()
    """All that the project would have tether apply or run."""
    trusted: bool = True
    """Also true if there are no such files."""
    obstacle: str | None = None
    """Why the files cannot be trusted as they are, such as one being unreadable."""
    _record: tuple[Path, bytes] | None = None

    def grant(self) -> None:
        """Trust the files as they were when this was made: a change since then is not covered."""
        if self.obstacle:
            raise UsageError(f"This project cannot be trusted: {self.obstacle}")
        if self._record:
            try:
                write_private(*self._record)
            except OSError as error:
                raise UsageError(f"Cannot save {self._record[0]}: {error.strerror}") from None
        self.trusted = True


def project_trust(host: Host) -> Trust:
    folder = project_folder(host)
    if folder is None or not os.path.isdir(folder.path):
        return Trust()
    import hashlib

    files: dict[Path, None] = {}
    digest, size = hashlib.sha256(), 0
    try:
        for file in _files(folder):
            files[file] = None
            size += file.stat().st_size
            if len(files) > MAX_FILES or size > MAX_BYTES:
                return Trust(
                    tuple(files), False, f"its plugins exceed the limit of {MAX_FILES} files or 64 MB"
                )
            name = os.fsencode(os.path.relpath(file, folder.path))
            digest.update(name + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    except OSError as error:
        return Trust(tuple(files), False, f"cannot read {error.filename}: {error.strerror}")
    if not files:
        return Trust()
    place = hashlib.sha256(os.fsencode(host.cwd.resolve())).hexdigest()
    record, content = host.home.config / "trusted" / place, digest.hexdigest().encode()
    trusted = False
    with suppress(OSError):
        trusted = record.read_bytes() == content
    return Trust(tuple(files), trusted, None, (record, content))


def _files(folder: Folder) -> Iterator[Path]:
    for path in dict.fromkeys([*_named_by(folder.patch), *folder.plugins()]):
        if os.path.isfile(path):
            yield path
        elif os.path.isfile(path / "__init__.py"):
            yield from _package_files(path)


def _package_files(package: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(package, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        # Neither cached bytecode nor a hidden file can be imported, and both change by themselves.
        folders[:] = sorted(name for name in folders if name != "__pycache__" and name[0] != ".")
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names) if name[0] != "."))


def _raise(error: OSError) -> None:
    raise error


def _named_by(patch: Path) -> list[Path]:
    """The patch, and each path in it or in what it includes, disabled or not."""
    if not os.path.isfile(patch):
        return []
    from tether.kernel.entries.document import PatchError
    from tether.kernel.entries.rows import Insert, Row, read_patches, read_rows, rows_of, walk

    # What cannot be parsed cannot load either, so it points at nothing.
    rows: list[Row] = []
    includes: list[Path | None] = []
    with suppress(PatchError):
        for item in read_patches(patch):
            if isinstance(item, Insert):
                rows += item.rows
                continue
            includes.append(item.values.get("include"))
            with suppress(PatchError):  # If the target is a group, its config is new rows.
                rows += rows_of(item.values.get("config"), item.origin)
    includes += [row.include for row in walk(rows)]
    seen: dict[Path, None] = {}
    while includes and len(seen) <= MAX_FILES:
        if (file := includes.pop()) and file not in seen and os.path.isfile(file):
            seen[file] = None
            with suppress(PatchError):
                rows += (found := read_rows(file))
                includes += [row.include for row in walk(found)]
    return [patch, *seen, *(row.name for row in walk(rows) if isinstance(row.name, Path))]
