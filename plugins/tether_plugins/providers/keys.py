"""Keys and choices kept in the home. A file that cannot be read is reported, and never written over."""

from pathlib import Path

from tether.data import dumps, loads
from tether.files import write_private
from tether.host import Home, UsageError


class Saved:
    """A JSON object of strings. It is read at each use, so every running tether sees a change."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[str, str]:
        try:
            entries = loads(self.path.read_text("utf-8-sig").strip() or "{}")
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read {self.path}: {error}. Mend or delete it.") from None
        if not isinstance(entries, dict) or not all(isinstance(value, str) for value in entries.values()):
            raise UsageError(f"{self.path} must hold a JSON object of strings. Mend or delete it.")
        return entries

    def update(self, changes: dict[str, str]) -> None:
        """An empty value removes its entry."""
        entries = {name: value for name, value in (self.read() | changes).items() if value}
        try:
            write_private(self.path, dumps(entries) + b"\n")
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.") from None


def saved_keys(home: Home) -> Saved:
    return Saved(home.config / "keys.json")
