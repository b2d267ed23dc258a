"""Local code is compiled from bytes that were read beforehand, never from the disk or from cached bytecode.

So what runs is what was checked, and a version that stays after a failed reload still finds its own
files when it imports one late. The plugins of a folder share a package whose name can shadow no other.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tether.kernel.code import LOCAL_PREFIX
from tether.kernel.entries.imports import INIT, code_of, files_for
from tether.kernel.errors import KernelError

_numbers = itertools.count(1)


def import_path(path: Path) -> ModuleType:
    """Run a file or package, as it is on disk now, as a new module."""
    path = path.absolute()
    return Code(code_of(path)).load(path)


class Code:
    def __init__(self, sources: Mapping[Path, bytes]) -> None:
        self.sources = dict(sources)
        self._places: dict[str, Path] = {}
        """Where each top-level name that is served from `sources` lies."""
        self._packages: dict[Path, str] = {}
        self._builtins: dict[str, dict[str, Any]] = {}

    def load(self, name: str | Path) -> ModuleType:
        if isinstance(name, str):
            return importlib.import_module(name.partition(":")[0])
        file = next((each for each in (name / INIT, name) if each in self.sources), None)
        if file is None:
            file = name / INIT if os.path.isdir(name) else name
            raise KernelError(f"cannot read {file}" if os.path.exists(file) else f"there is no file {file}")
        dotted = f"{self._package_for(name.parent)}.{name.stem.replace('.', '_')}"
        while (known := sys.modules.get(dotted)) and known.__file__ != str(file):
            dotted += "_"  # as with `notes.py` beside `notes/`
        if known:
            return known
        spec = self._spec(dotted, file)
        module = sys.modules[dotted] = importlib.util.module_from_spec(spec)
        try:
            assert spec.loader
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[dotted]
            raise
        return module

    def serve(self, top: str, place: Path) -> None:
        """From now on, the files of this module or package that are in `sources` are imported from there."""
        self._places[top] = place
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def replace(self, files: Mapping[Path, bytes | None], stale: Collection[Path]) -> Callable[[], None]:
        """Take new bytes (None for a file that is gone), and forget the modules of `stale`. Returns the undo."""
        before = self.sources
        self.sources = {file: data for file, data in {**before, **files}.items() if data is not None}
        names = set(map(str, stale))
        old = self._evict(names)

        def undo() -> None:
            self.sources = before
            self._evict(names)
            sys.modules.update(old)
            for name, module in old.items():
                parent, _, child = name.rpartition(".")
                if parent in sys.modules:
                    vars(sys.modules[parent]).setdefault(child, module)

        return undo

    def close(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in self._builtins]:
            del sys.modules[name]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        top, *parts = name.split(".")
        if top not in self._places:
            return None
        place = self._places[top].joinpath(*parts)
        if file := next((each for each in files_for(place) if each in self.sources), None):
            return self._spec(name, file)
        if top not in self._builtins:
            return None
        if self._has(place):
            return _bare_package(name, place)
        # Returning None would let Python's own finder read the disk.
        raise ModuleNotFoundError(f"No module named {'.'.join(parts)!r} in {self._places[top]}", name=name)

    def _has(self, place: Path) -> bool:
        return files_for(place)[1] in self.sources or any(place in file.parents for file in self.sources)

    def _spec(self, name: str, file: Path) -> ModuleSpec:
        loader = _FromBytes(name, str(file), self.sources[file], self._builtins.get(name.partition(".")[0]))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec
        return spec

    def _package_for(self, folder: Path) -> str:
        if folder not in self._packages:
            name = self._packages[folder] = f"{LOCAL_PREFIX}{next(_numbers)}"
            self._builtins[name] = {**vars(builtins), "__import__": self._importer(name, folder)}
            sys.modules[name] = importlib.util.module_from_spec(_bare_package(name, folder))
            self.serve(name, folder)
        return self._packages[folder]

    def _importer(self, package: str, folder: Path) -> Callable[..., ModuleType]:
        """`import _util` falls back on a neighbour, for this folder's code alone."""

        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            if level or top in sys.modules or not self._has(folder / top) or importlib.util.find_spec(top):
                return builtins.__import__(name, globals, locals, fromlist, level)
            return builtins.__import__(name, {"__package__": package}, None, fromlist, 1)

        return import_

    def _evict(self, files: Collection[str]) -> dict[str, ModuleType]:
        gone = {
            name: module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] in self._places and getattr(module, "__file__", None) in files
        }
        for name in gone:
            del sys.modules[name]
        for name, module in gone.items():
            parent, _, child = name.rpartition(".")
            if parent in sys.modules and vars(sys.modules[parent]).get(child) is module:
                delattr(sys.modules[parent], child)
        return gone


def _bare_package(name: str, folder: Path) -> ModuleSpec:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    return spec


class _FromBytes(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes, own_builtins: dict[str, Any] | None) -> None:
        super().__init__(name, path)
        self._source = source
        self._builtins = own_builtins

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path else super().get_data(path)

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        if self._builtins:
            vars(module)["__builtins__"] = self._builtins
        if hasattr(
            module, "__path__"
        ):  # A new version of a package keeps the submodules that did not change.
            for name, other in list(sys.modules.items()):
                parent, _, child = name.rpartition(".")
                if parent == self.name:
                    setattr(module, child, other)
        super().exec_module(module)
