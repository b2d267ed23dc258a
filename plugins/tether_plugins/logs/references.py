"""Every place where a record names another by its seq."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tether.session import Record


def renumbered(record: Record, seqs: Mapping[int, int]) -> dict[str, Any]:
    """The record's fields, with new seqs for old. Raises `KeyError` if it cannot do without one that is gone."""
    fields: dict[str, Any] = record.json()
    if fields.pop("sourceEventSeqs", None) and (cites := [seqs[seq] for seq in record.cites if seq in seqs]):
        fields["sourceEventSeqs"] = cites
    data = fields["data"]
    _map(fields.get("surfaceOp"), seqs, "startSeq", "endSeq")
    if isinstance(data, dict):
        _map(data, seqs, "shadowedSeqs", "messageSeqs", "sourceEventSeq", "headerSeq", "throughSeq")
        _map(data.get("shadowedRange"), seqs, "start", "end")
        for target in data["targets"] if record.type == "image/offload" else ():
            _map(target, seqs, "seq")
    return fields


def _map(holder: object, seqs: Mapping[int, int], *keys: str) -> None:
    if isinstance(holder, dict):
        for key in holder.keys() & keys:
            old = holder[key]
            holder[key] = [seqs[seq] for seq in old] if isinstance(old, list) else seqs[old]
