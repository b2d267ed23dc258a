"""Whose code is this, and where is it? Told from module names, so it holds however tether is installed."""

from __future__ import annotations

import inspect
import sys
from functools import partial
from typing import NamedTuple

LOCAL_PREFIX = "tether_local_"
"""Begins the module name of a plugin that is given by path."""
_OWN_PACKAGES = frozenset({"tether", "tether_plugins", "tether_tui"})


def package_of(module: str | None) -> str:
    """The top-level package. Local plugins share one with their folder, so there it is one level down."""
    parts = (module or "").split(".")
    return ".".join(parts[: 2 if parts[0].startswith(LOCAL_PREFIX) else 1])


def is_built_in(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _OWN_PACKAGES


def module_of(function: object) -> str | None:
    return getattr(_bare(function), "__module__", None)


def constructing_module() -> str:
    """Called from an `__init__`: the module that is making the object."""
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_name == "__init__" or frame.f_globals.get("__name__") == "typing"
    ):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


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
