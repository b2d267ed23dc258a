"""Notes each task, thread and process that a user's plugin starts. It holds none of them alive.

The call stack says whose it is: the nearest frame of a plugin, through any library. If built-in code comes
first, as in `ctx.spawn`, then that code answers for it. So a task of tether's own costs a look at two frames.
"""

from __future__ import annotations

import asyncio
import functools
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any, Literal, TypeAlias

from tether.kernel.code import LOCAL_PREFIX, Definition, is_built_in, module_of, package_of
from tether.kernel.context import Context
from tether.kernel.entries.rows import walk
from tether.kernel.errors import is_library
from tether.kernel.fiber import STATUS, Fiber, State, Status
from tether.kernel.services import Service
from tether.kernel.tree import TREE

Kind: TypeAlias = Literal["task", "thread", "subprocess"]
Alive: TypeAlias = Callable[[], bool]

_POOLS = frozenset({"asyncio", "concurrent", "anyio"})
"""Their threads are shared workers, whoever happened to need one first."""


@dataclass(eq=False)
class Start:
    kind: Kind
    name: str
    alive: Alive
    file: str
    line: int
    package: str
    owners: list[Fiber]
    """The running instances of the plugin that may have started it. Each leaves when it unloads."""
    module: weakref.ref[ModuleType] | None
    """If an import started it: that module, which outlasts a restart of its plugin."""
    plugin: str | None
    version: int | None = None
    said: bool = False


class Starts:
    def __init__(self, root: Context) -> None:
        self._root = root
        self._packages: set[str] = set()
        """Those that are plugins, and no mere libraries or helpers."""
        self.on_stray: Callable[[], object] | None = None
        """Called, in any thread, on a start that no running plugin owns."""
        self._starts: dict[Start, None] = {}
        self._prune_at = 64
        self._loaded: dict[Fiber, str] = {}
        root.on(STATUS, self._track)

    def alive(self) -> list[Start]:
        for start in list(self._starts):
            if not start.alive():
                self._starts.pop(start, None)
        return list(self._starts)

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not _watchers:
            _hook()
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.remove(self)
            if not _watchers:
                _unhook()

    def note(self, kind: Kind, thing: Any, caller: FrameType) -> None:
        if not (frames := list(_down_to_built_in(caller))) or (
            kind == "thread" and _package(caller) in _POOLS
        ):
            return
        importing = next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)
        if importing:
            self._learn_rows()
        own = [frame for frame in frames if self._is_plugin(_package(frame))]
        if not own or (importing and importing not in own):  # A library is imported once, and never unloaded.
            return
        package = next((each for each in map(_package, own) if each in self._packages), _package(own[0]))
        module = sys.modules.get(importing.f_globals["__name__"]) if importing else None
        place = next(frame for frame in frames if frame in own or not is_library(frame.f_code.co_filename))
        owners = [] if module else self._owners(package, own)
        start = Start(
            kind,
            *_DESCRIBE[kind](thing),
            file=place.f_code.co_filename,
            line=place.f_lineno,
            package=package,
            owners=owners,
            module=weakref.ref(module) if module else None,
            plugin=owners[0].name if owners else None,
        )
        self._starts[start] = None
        if len(self._starts) > self._prune_at:
            self._prune_at = 64 + 2 * len(self.alive())
        if not owners and self.on_stray:
            self.on_stray()

    def runs(self, fiber: Fiber, package: str) -> bool:
        """Whether this is the Fiber's code. A helper module counts for every plugin in its folder."""
        its = package_behind(fiber)
        if its is None or package in self._packages:
            return its == package
        return its.partition(".")[0] == package.partition(".")[0]

    def _learn_rows(self) -> None:
        """An installed plugin is imported before it has a Fiber."""
        if tree := self._root.get(TREE):
            names = (row.name.partition(":")[0] for row in walk(tree.rows) if isinstance(row.name, str))
            self._packages.update(package_of(name) for name in names if not is_built_in(name))

    def _is_plugin(self, package: str) -> bool:
        return package.startswith(LOCAL_PREFIX) or package in self._packages

    def _owners(self, package: str, frames: list[FrameType]) -> list[Fiber]:
        owners = [fiber for fiber in list(self._loaded) if self.runs(fiber, package)]
        if len(owners) > 1:  # Several rows share the code. A `ctx` in reach tells them apart.
            for frame in frames:
                if isinstance(ctx := frame.f_locals.get("ctx"), Context) and ctx.fiber in owners:
                    return [ctx.fiber]
        return owners

    def _track(self, status: Status) -> None:
        fiber = status.fiber
        if status.old is State.UNLOADING and fiber in self._loaded:
            del self._loaded[fiber]
            for start in list(self._starts):
                if fiber in start.owners:
                    start.owners.remove(fiber)
                    start.plugin = fiber.name
        if fiber.state is State.LOADING and (package := package_behind(fiber)):
            self._packages.add(package)
            if not any(self._loaded.get(above) == package for above in fiber.ancestors):
                self._loaded[fiber] = package


STARTS: Service[Starts] = Service("starts")
"""Who started each task, thread and process. The leak detector reads it."""


def package_behind(fiber: Fiber) -> str | None:
    """None for a built-in plugin, and for a Fiber that has no code."""
    module = module_of(fiber.plugin.apply)
    return None if is_built_in(module) else package_of(module) or None


def _package(frame: FrameType) -> str:
    return package_of(frame.f_globals.get("__name__"))


def _down_to_built_in(frame: FrameType | None) -> Iterator[FrameType]:
    while frame and not is_built_in(frame.f_globals.get("__name__")) and frame.f_code is not _LOOP_TURN:
        yield frame
        frame = frame.f_back


_LOOP_TURN = asyncio.Handle._run.__code__


def _task(made: tuple[asyncio.Task[Any], object]) -> tuple[str, Alive]:
    task, coroutine = made
    ref = weakref.ref(task)
    name = getattr(coroutine, "__name__", task.get_name())
    return f"{name}()", lambda: (now := ref()) is not None and not now.done()


def _thread(thread: threading.Thread) -> tuple[str, Alive]:
    ref = weakref.ref(thread)
    name = f"Timer ({Definition.of(thread.function).name})" if isinstance(thread, threading.Timer) else None
    return name or thread.name, lambda: (now := ref()) is not None and now.is_alive()


def _process(process: subprocess.Popen[Any]) -> tuple[str, Alive]:
    """Only the program is named, as its arguments may hold secrets."""
    words: Any = process.args if isinstance(process.args, list | tuple) else [process.args]
    program = next((word for word in os.fsdecode(words[0]).split() if "=" not in word), "sh")
    return f"{os.path.basename(program)} (pid {process.pid})", functools.partial(_runs, process.pid)


def _runs(pid: int) -> bool:
    """Unlike `Popen.poll`, this leaves the exit status to whoever waits for it."""
    try:
        if hasattr(os, "waitid"):
            return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
        os.getpgid(pid)  # macOS before Python 3.13
    except OSError:
        return False
    return True


_DESCRIBE: dict[Kind, Callable[[Any], tuple[str, Alive]]] = {
    "task": _task,
    "thread": _thread,
    "subprocess": _process,
}

# Tasks are hooked on the loop's class, because Textual replaces the task factory.
_HOOKED: dict[Kind, tuple[type, str]] = {
    "task": (asyncio.BaseEventLoop, "create_task"),
    "thread": (threading.Thread, "start"),
    "subprocess": (subprocess.Popen, "__init__"),
}
_watchers: list[Starts] = []
_originals: dict[Kind, Callable[..., Any]] = {}


def _hook() -> None:
    for kind, (owner, method) in _HOOKED.items():
        _originals[kind] = getattr(owner, method)
        setattr(owner, method, _noting(kind, _originals[kind]))


def _unhook() -> None:
    for kind, (owner, method) in _HOOKED.items():
        setattr(owner, method, _originals.pop(kind))


def _noting(kind: Kind, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def hooked(self: object, *args: object, **options: object) -> object:
        result = original(self, *args, **options)
        thing = (result, args[0] if args else options["coro"]) if kind == "task" else self
        for starts in dict.fromkeys(_watchers):
            starts.note(kind, thing, sys._getframe(1))
        return result

    return hooked
