"""Where a session's folder is under a root. The names are those of log format 4."""

import re
from pathlib import Path

LOG_NAME = "session.v4.jsonl.zstd"


def project_folder(root: Path, cwd: str | None) -> Path:
    if cwd is None:
        return root / "_no-cwd"
    name = _escape(re.sub(r"[/\\:]+", "-", cwd)).lstrip("-")
    return root / f"--{name[:251] or 'root'}--"


def session_folder(root: Path, cwd: str | None, session_id: str) -> Path:
    dots = session_id in (".", "..")
    return project_folder(root, cwd) / (session_id.replace(".", "~002E") if dots else _escape(session_id))


def unescape(name: str) -> str:
    units = re.sub(r"~([0-9A-F]{4})", lambda match: chr(int(match[1], 16)), name)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _escape(text: str) -> str:
    def as_units(match: re.Match[str]) -> str:
        digits = match[0].encode("utf-16-be", "surrogatepass").hex().upper()
        return "".join(f"~{digits[at : at + 4]}" for at in range(0, len(digits), 4))

    return re.sub(r"[^A-Za-z0-9._-]+", as_units, text)
