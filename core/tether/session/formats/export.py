"""A log as DSH wants it: the header alone in the first frame, and no record that only a plugin of ours knows."""

from collections.abc import Iterable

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
    lines = [_portable(record) + b"\n" for record in under_id(log.records, log.id)]
    batches = (b"".join(lines[at : at + _BATCH]) for at in range(0, len(lines), _BATCH))
    return b"".join(map(pack, (dumps(log.header) + b"\n", *batches)))


def under_id(records: Iterable[Record], session_id: str) -> list[Record]:
    """For a copy with a new id. DSH refuses a log that holds another session's upload receipt, so those are voided."""
    return [_voided(record) if _is_foreign_receipt(record, session_id) else record for record in records]


def _is_foreign_receipt(record: Record, session_id: str) -> bool:
    if record.type != "session-log-deepseek/delivery-accepted":
        return False
    data = record.json()["data"]
    return not isinstance(data, dict) or data.get("sessionId") != session_id


def _voided(receipt: Record) -> Record:
    return Record(dumps({**receipt.json(), "type": "plugin:tether/void-receipt", "ignorable": True}))


def _portable(record: Record) -> bytes:
    """One required record of an unknown type would make DSH refuse the whole log."""
    if record.ignorable or record.type in _KNOWN:
        return record.line
    return dumps({**record.json(), "ignorable": True})
