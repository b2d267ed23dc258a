"""An uncompressed log may have been through an editor. It has no checksums, so a bad line is all that shows a tear."""

from codecs import BOM_UTF8
from collections.abc import Sequence

from tether.data import loads
from tether.session.frames import Frame


def plain_frames(data: bytes) -> list[Frame]:
    """Its lines as one frame. A bad line starts the torn tail, unless a turn ends after it: then it is damage."""
    rows = data.removeprefix(BOM_UTF8).splitlines(keepends=True)
    torn = _tear(rows)
    whole = Frame(0, b"".join(line + b"\n" for row in rows[:torn] if (line := row.strip())))
    lost = sum(map(len, rows[torn:]))
    return [whole, Frame(len(data) - lost, b"", torn=True)] if lost else [whole]


def _tear(rows: Sequence[bytes]) -> int:
    tear = len(rows)
    for at in reversed(range(1, len(rows))):
        try:
            if rows[at].strip() and loads(rows[at])["type"] == "turn/end":
                break
        except (ValueError, KeyError, TypeError):
            tear = at
    return tear
