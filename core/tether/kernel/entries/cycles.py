"""Rows that wait for each other have never run, so what they would provide is read from their source."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from importlib.machinery import SourceFileLoader
from itertools import pairwise
from types import ModuleType

from tether.kernel.entries.imports import parse
from tether.kernel.errors import KernelError
from tether.kernel.fiber import Fiber
from tether.kernel.services import Service


class Cycle(KernelError):
    code = "CYCLE"


def cycles(waiting: Mapping[str, tuple[Fiber, ModuleType]]) -> dict[str, Cycle]:
    """The error of each of these PENDING rows that is on a cycle."""
    providers = {name: id for id, (_, module) in waiting.items() for name in _promised(module)}
    needs = {
        id: {providers[name]: name for name in fiber.missing if name in providers}
        for id, (fiber, _) in waiting.items()
    }
    found: dict[str, Cycle] = {}
    while True:
        try:
            TopologicalSorter({id: each for id, each in needs.items() if id not in found}).prepare()
        except CycleError as error:
            ring = error.args[1][::-1]
            steps = (f"{id} waits for {needs[id][other]} from {other}" for id, other in pairwise(ring))
            found |= dict.fromkeys(ring, Cycle(f"dependency cycle: {', and '.join(steps)}"))
        else:
            return found


def _promised(module: ModuleType) -> set[str]:
    """The keys in its calls of `provide`, given as a global or as `Service("name")`."""
    loader = module.__spec__ and module.__spec__.loader
    if not isinstance(loader, SourceFileLoader):
        return set()
    try:
        source = loader.get_data(loader.path)
    except OSError:
        return set()
    names = set()
    for node in ast.walk(parse(source)):
        match node:
            case ast.Call(func=ast.Attribute(attr="provide"), args=[key, *_]):
                if name := _name_in(key, module):
                    names.add(name)
    return names


def _name_in(key: ast.expr, module: ModuleType) -> str | None:
    value: object = None
    match key:
        case ast.Constant(value=text) | ast.Call(args=[ast.Constant(value=text)]):
            value = text
        case ast.Name(id=name):
            value = getattr(module, name, None)
        case ast.Attribute(value=ast.Name(id=owner), attr=name):
            value = getattr(getattr(module, owner, None), name, None)
    return value.name if isinstance(value, Service) else value if isinstance(value, str) else None
