"""The mounted entry tree, as other plugins see it. It fails closed: no action without its guards."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from tether.kernel.errors import KernelError
from tether.kernel.services import Service


class NotReady(KernelError):
    """An enabled row that is marked `required` is not ACTIVE."""

    code = "NOT_READY"


class Tree(Protocol):
    async def admit(self) -> None:
        """Wait while rows load or unload, then raise `NotReady` unless all required rows are ACTIVE."""

    def problems(self) -> list[str]:
        """Patch warnings, failed rows and waiting rows, one line each."""

    def sources(self) -> list[Path]:
        """Every patch file, plugin file and plugin folder that is not built in, existing or not."""


TREE: Service[Tree] = Service("tree")
