"""A plugin given by path is compiled from its source. Cached bytecode can be stale, or not the source's."""

from __future__ import annotations

import importlib.util
import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from tether.kernel.errors import KernelError

_PREFIX = "tether_local_"


def import_path(path: Path) -> ModuleType:
    """Run a file or package as a new module, under a name that can shadow no other."""
    file = path / "__init__.py" if path.is_dir() else path
    if not file.is_file():
        raise KernelError(f"there is no file {file}")
    name = f"{_PREFIX}{zlib.crc32(os.fsencode(path)):08x}_{path.stem.replace('.', '_')}"
    for stale in [other for other in list(sys.modules) if other.partition(".")[0] == name]:
        del sys.modules[stale]
    if _SubmoduleFinder not in sys.meta_path:
        sys.meta_path.insert(0, _SubmoduleFinder)
    loader = _FromSource(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


class _FromSource(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _SubmoduleFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if path and name.startswith(_PREFIX):
            return FileFinder(next(iter(path)), (_FromSource, [".py"])).find_spec(name)
        return None
