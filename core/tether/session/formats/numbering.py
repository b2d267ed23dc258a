"""Records refer to each other by seq, so a step that adds or drops one must map every reference."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


def cited(record: Json) -> Iterator[int]:
    for entry in record.get("sourceEventSeqs") or ():
        first, last = entry if isinstance(entry, list) else (entry, entry)
        if not 0 <= first <= last < record["seq"]:
            raise ValueError(f"it cites {entry}, which is not an earlier record")
        yield from range(first, last + 1)


class Numbering:
    def __init__(self) -> None:
        self._count = 0
        self._moved: dict[int, int] = {}

    def added(self, record: Json) -> Json:
        """A record that the old log did not have. Its references are new seqs already."""
        self._count += 1
        return {"type": record["type"], "seq": self._count - 1, **record}

    def kept(self, old: Json) -> Json:
        record = {**old, "seq": self._count, "data": self._data(old["type"], old["data"])}
        if old.get("sourceEventSeqs"):
            record["sourceEventSeqs"] = [*map(self._new, cited(old))]
        if isinstance(span := old.get("surfaceOp"), dict):
            record["surfaceOp"] = self._span(span)
        self._moved[old["seq"]] = self._count
        self._count += 1
        return record

    def _data(self, name: str, data: Json) -> Json:
        if name.startswith("compaction/") and "shadowedSeqs" in data:
            seqs = [*map(self._new, data["shadowedSeqs"])]
            return {**data, "shadowedRange": self._span(data["shadowedRange"]), "shadowedSeqs": seqs}
        if name.startswith("session/title") and "messageSeqs" in data:
            return {**data, "messageSeqs": [*map(self._new, data["messageSeqs"])]}
        if name == "command/done" and "sourceEventSeq" in data:
            return {**data, "sourceEventSeq": self._new(data["sourceEventSeq"])}
        return data

    def _span(self, span: Json) -> Json:
        return {**span, "start": self._new(span["start"]), "end": self._new(span["end"])}

    def _new(self, seq: int) -> int:
        if seq not in self._moved:
            raise ValueError(f"it refers to seq {seq}, which is no earlier record")
        return self._moved[seq]
