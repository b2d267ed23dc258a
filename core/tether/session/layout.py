"""Where a session's folder is under a root. The names are those of log format 4."""

import re
from collections.abc import Iterable
from pathlib import Path

LOG_NAME = "session.v4.jsonl.zstd"
_ANY_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(\.zstd)?")


def newest_log(names: Iterable[str]) -> str | None:
    """Of the files in a session's folder. Migration adds a file, so the highest format is the session."""
    logs = [(int(log[1] or 0), bool(log[2]), name) for name in names if (log := _ANY_LOG.fullmatch(name))]
    return max(logs)[2] if logs else None


def project_folder(root: Path, cwd: str | None) -> Path:
    if cwd is None:
        return root / "_no-cwd"
    name = _escape(re.sub(r"[/\\:]+", "-", cwd)).lstrip("-")
    return root / f"--{name[:251] or 'root'}--"


def session_folder(root: Path, cwd: str | None, session_id: str) -> Path:
    dots = session_id in (".", "..")
    return project_folder(root, cwd) / (session_id.replace(".", "~002E") if dots else _escape(session_id))


def unescape(name: str) -> str:
    if "~" not in name:
        return name
    units = re.sub(r"~([0-9A-F]{4})", lambda match: chr(int(match[1], 16)), name)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _escape(text: str) -> str:
    def as_units(match: re.Match[str]) -> str:
        digits = match[0].encode("utf-16-be", "surrogatepass").hex().upper()
        return "".join(f"~{digits[at : at + 4]}" for at in range(0, len(digits), 4))

    return re.sub(r"[^A-Za-z0-9._-]+", as_units, text)
