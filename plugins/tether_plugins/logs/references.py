"""A salvaged record may outlive what it cites."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tether.session import Record
from tether.session.formats.numbering import repoint


def renumbered(record: Record, seqs: Mapping[int, int]) -> dict[str, Any]:
    """The record's fields, with new seqs for old. Raises `KeyError` if it cannot do without one that is gone."""
    fields: dict[str, Any] = record.json()
    if fields.pop("sourceEventSeqs", None) and (cites := [seqs[seq] for seq in record.cites if seq in seqs]):
        fields["sourceEventSeqs"] = cites
    repoint(fields, seqs.__getitem__)
    if record.type == "session-log-deepseek/delivery-accepted":
        fields["data"]["throughSeq"] = seqs[fields["data"]["throughSeq"]]
    return fields
