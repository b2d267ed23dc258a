"""Rows, and the patches that make and change them. A wrong shape is an error that names its line."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tether.kernel.entries.document import Fields, Items, Origin, PatchError, Read, from_disk, read_document
from tether.kernel.entries.expression import Expression


@dataclass(frozen=True)
class Row:
    """One entry of the tree. Rows are equal if they would run alike, wherever they were written."""

    id: str
    origin: Origin = field(compare=False)
    name: str | Path | None = None
    """A module, or the path of a file or package. None for a group or an include."""
    config: object = None
    disabled: bool | Expression = False
    required: bool = False
    inject: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    isolate: Mapping[str, str | bool] = field(default_factory=dict)
    intercept: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    group: bool = False
    include: Path | None = None
    children: tuple[Row, ...] = ()
    origins: Mapping[str, Origin] = field(default_factory=dict, compare=False)
    """Where each key was last set."""


class Insert(NamedTuple):
    origin: Origin
    rows: tuple[Row, ...]
    into: str | None = None


class Change(NamedTuple):
    origin: Origin
    id: str | None
    values: Mapping[str, Any]
    origins: Mapping[str, Origin]


Patch = Insert | Change


def walk(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        yield row
        yield from walk(row.children)


def read_patches(file: Path, read: Read = from_disk) -> list[Patch]:
    if file.suffix == ".py":
        row = f"- insert: [{{id: {file.stem}, name: ./{file.name}}}]"
        raise PatchError(
            Origin(file), f"this is a plugin, not a patch; to load it, write a patch with `{row}`"
        )
    return [_patch(fields) for fields in _mappings(read_document(file, read), Origin(file, 1))]


def read_rows(file: Path, read: Read = from_disk) -> tuple[Row, ...]:
    return rows_of(read_document(file, read), Origin(file, 1))


def rows_of(value: object, origin: Origin) -> tuple[Row, ...]:
    return tuple(_row(fields) for fields in _mappings(value, origin))


def _mappings(value: object, origin: Origin) -> list[Fields]:
    if value is None:
        return []
    if not isinstance(value, Items):
        raise PatchError(origin, "expected a list of rows, each starting with `- `")
    for item, where in zip(value, value.origins, strict=True):
        if not isinstance(item, Fields):
            raise PatchError(where, "a row must be a mapping, such as `{id: notes, disabled: true}`")
    return value


def _patch(fields: Fields) -> Patch:
    if "insert" in fields:
        into = _values(fields, ("insert", "id")).get("id")
        return Insert(fields.origin, rows_of(fields["insert"], fields.origins["insert"]), into)
    values = _values(fields, (*_ROW_KEYS, "insert"))
    return Change(fields.origin, values.pop("id", None), values, fields.origins)


def _row(fields: Fields) -> Row:
    values = _values(fields, _ROW_KEYS)
    if sum(bool(values.get(kind)) for kind in ("name", "group", "include")) != 1:
        raise PatchError(fields.origin, "a new row needs exactly one of `name`, `group: true` and `include`")
    if values.get("group"):
        values["children"] = rows_of(values.pop("config", None), fields.origins.get("config", fields.origin))
    if "id" not in values:
        # Not random: the same files must compose to the same tree.
        label = values.get("name") or values.get("include") or "group"
        place = zlib.crc32(os.fsencode(f"{fields.origin}:{fields.column}"))
        values["id"] = f"{label.stem if isinstance(label, Path) else label}-{place:08x}"
    return Row(origin=fields.origin, origins=fields.origins, **values)


def _values(fields: Fields, allowed: tuple[str, ...]) -> dict[str, Any]:
    values = {}
    for key, value in fields.items():
        origin = fields.origins[key]
        if key not in allowed:
            raise PatchError(origin, f"unknown key {key!r}; this row takes {', '.join(allowed)}")
        if key in _SHAPES and not _SHAPES[key][0](value):
            raise PatchError(origin, f"`{key}` must be {_SHAPES[key][1]}")
        if key == "include" or (key == "name" and _is_path(value)):
            value = Path(os.path.abspath(origin.file.parent / os.path.expanduser(value)))
        elif key == "inject" and isinstance(value, list):
            value = {name: {} for name in value}
        values[key] = value
    return values


def _is_path(name: str) -> bool:
    return "/" in name or name.startswith(".") or name.endswith(".py")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


def _maps_names_to(value: object, kind: type | tuple[type, ...]) -> bool:
    return isinstance(value, dict) and all(_is_text(k) and isinstance(v, kind) for k, v in value.items())


def _is_inject(value: object) -> bool:
    return all(map(_is_text, value)) if isinstance(value, list) else _maps_names_to(value, dict)


_SHAPES: dict[str, tuple[Callable[[object], bool], str]] = {
    "id": (_is_text, "text"),
    "name": (_is_text, "a module name or a path"),
    "disabled": (lambda value: isinstance(value, bool | Expression), "true, false or an !expr"),
    "required": (lambda value: isinstance(value, bool), "true or false"),
    "inject": (_is_inject, "a list of service names, or a mapping from name to settings"),
    "isolate": (
        lambda value: _maps_names_to(value, (bool, str)),
        "a mapping from service to true or a label",
    ),
    "intercept": (lambda value: _maps_names_to(value, dict), "a mapping from service to settings"),
    "group": (lambda value: isinstance(value, bool), "true or false"),
    "include": (_is_text, "the path of a file"),
}
_ROW_KEYS = (*_SHAPES, "config")
