"""Whose code is this, and where is it? Told from module names, so it holds however tether is installed."""

from __future__ import annotations

import inspect
from functools import partial
from typing import NamedTuple

_OWN_PACKAGES = frozenset({"tether", "tether_plugins", "tether_tui"})


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_built_in(module: str | None) -> bool:
    return package_of(module) in _OWN_PACKAGES


def module_of(function: object) -> str | None:
    return getattr(_bare(function), "__module__", None)


class Definition(NamedTuple):
    name: str
    file: str | None
    line: int | None

    @classmethod
    def of(cls, function: object) -> Definition:
        bare = _bare(function)
        name = getattr(bare, "__name__", type(bare).__name__)
        code = getattr(bare, "__code__", None)
        return cls(name, code.co_filename, code.co_firstlineno) if code else cls(name, None, None)


def _bare(function: object) -> object:
    while isinstance(function, partial):
        function = function.func
    return inspect.unwrap(function) if inspect.isfunction(function) else function
