"""A hidden secret that git tracks would look modified, and `git diff` would print what it held.

So the sandbox shows git a copy of its index in which those files are taken to be unchanged.
"""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tether.files import make_private_folder
from tether_plugins.permissions.paths import git_folders, resolve

# It runs outside the sandbox, so the repository's own settings must start nothing.
_INERT = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")


class QuietIndex:
    def __init__(self) -> None:
        self._made_for: object = None
        self._stand_ins: dict[Path, Path] = {}

    def stand_ins(
        self, git: str | None, workspace: Path, secrets: Sequence[Path], copy: Path
    ) -> dict[Path, Path]:
        """The index and what to show in its place; empty if git tracks no secret."""
        top = next((folder for folder in (workspace, *workspace.parents) if (folder / ".git").exists()), None)
        if not (git and top and secrets):
            return {}
        index = resolve(next(git_folders(top / ".git"), top / ".git") / "index")
        try:
            stat = index.stat()
            if (wanted := (copy, stat.st_ino, stat.st_mtime_ns, *secrets)) != self._made_for:
                self._stand_ins = {index: copy} if _mark(git, top, index, secrets, copy) else {}
                self._made_for = wanted
        except (OSError, subprocess.SubprocessError):  # then git cannot read the index in the sandbox either
            return {}
        return self._stand_ins


def _mark(git: str, top: Path, index: Path, secrets: Sequence[Path], copy: Path) -> bool:
    def run(*arguments: str | Path, names: bytes = b"", on: Path = index) -> bytes:
        env = {"GIT_INDEX_FILE": str(on), "GIT_LITERAL_PATHSPECS": "1", "PATH": os.defpath}
        command = [git, *_INERT, *arguments]
        return subprocess.run(
            command, cwd=top, env=env, input=names, capture_output=True, check=True, timeout=10
        ).stdout

    inside = [path for path in secrets if path.is_relative_to(top)]
    if not (tracked := inside and run("ls-files", "-z", "--", *inside)):
        return False
    make_private_folder(copy.parent)
    shutil.copy2(index, copy)  # with its time, by which git knows which entries to distrust
    run("update-index", "--assume-unchanged", "-z", "--stdin", names=tracked, on=copy)
    copy.chmod(0o600)
    return True
