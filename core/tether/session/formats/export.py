"""A log as DSH wants it: the header alone in the first frame, and no record that only a plugin of ours knows."""

from tether.data import dumps
from tether.session import types
from tether.session.frames import pack
from tether.session.log import Log
from tether.session.record import Record, RecordType

_BATCH = 1000
_KNOWN = types.OTHER_FORMAT_TYPES | {
    kind.name for kind in vars(types).values() if isinstance(kind, RecordType)
}


def for_dsh(log: Log) -> bytes:
    lines = [_portable(record) + b"\n" for record in log.records]
    batches = (b"".join(lines[at : at + _BATCH]) for at in range(0, len(lines), _BATCH))
    return b"".join(map(pack, (dumps(log.header) + b"\n", *batches)))


def _portable(record: Record) -> bytes:
    """One required record of an unknown type would make DSH refuse the whole log."""
    if record.ignorable or record.type in _KNOWN:
        return record.line
    return dumps({**record.json(), "ignorable": True})
