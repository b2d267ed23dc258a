"""Bring an old log to the current format, in memory. What precedes a malformed record is still given."""

from collections.abc import Iterable, Iterator

from tether.data import dumps, loads
from tether.session.formats import v0, v1, v2, v3
from tether.session.formats.numbering import Json
from tether.session.header import FORMAT

_STEPS = (v0.upgrade, v1.upgrade, v2.upgrade, v3.upgrade)


def upgrade_header(header: Json) -> Json:
    fields = {**header, "version": FORMAT}
    if header["version"] < 2:
        fields["isSeeded"] = fields.pop("seedLength", None) is not None
    return fields


def upgrade_records(header: Json, lines: Iterable[bytes]) -> tuple[list[bytes], str | None]:
    """The lines in the current format, and what is wrong with the first that could not be brought there."""
    reached = 0

    def parsed() -> Iterator[Json]:
        nonlocal reached
        for line in lines:
            record = loads(line)
            deltas = v1.RUNS.get(record["type"])
            if (seq := v1.first_seq(record)) != reached:
                raise ValueError(f"seq {seq} follows {reached - 1}")
            yield record
            reached += len(record["data"][deltas]) if deltas else 1

    records = parsed()
    for step in _STEPS[header["version"] :]:
        records = step(header, records)
    upgraded: list[bytes] = []
    try:
        for record in records:
            upgraded.append(dumps(record))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = (
            f"a record lacks {error}" if isinstance(error, KeyError) else f"a record is malformed ({error})"
        )
        return upgraded, f"the log (format {header['version']}) is damaged at seq {reached}: {cause}"
    return upgraded, None
