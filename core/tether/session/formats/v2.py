"""Format 2 to 3: the system prompt leaves the request header for the surface's first node."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from tether.data import dumps
from tether.session.formats.numbering import Json, Numbering


def upgrade(header: Json, records: Iterable[Json]) -> Iterator[Json]:
    numbering, prompt = Numbering(), ""
    step: Json = {}
    node: Json | None = None
    for record in records:
        if record["type"] == "request/header":
            shape = dict(record["data"]["header"])
            before, prompt = prompt, shape.pop("system", "")
            record = {**record, "data": {**record["data"], "header": shape}}
            if prompt != before:
                yield (node := numbering.added(_system(header, record, step, prompt, node)))
        yield _renamed(numbering.kept(record))
        if record["type"] == "step/start":
            step = {"turn": record["data"]["turn"], "step": record["data"]["step"]}
            if node is None:
                yield (node := numbering.added(_system(header, record, step, "", None)))


def _system(header: Json, cause: Json, step: Json, text: str, replaced: Json | None) -> Json:
    # The id is the one that DSH derives, so both programs make the same log of an old one.
    identity = dumps(["session-format-v2-to-v3", header["id"], cause["seq"], cause["type"]])
    message = {
        "id": f"v2-to-v3-system-{sha256(identity).hexdigest()}",
        "role": "system",
        "source": {"kind": "system-prompt"},
        "content": [{"type": "text", "text": text}] if text else [],
    }
    record = {"type": "system/message", "time": cause["time"], "data": {**step, "message": message}}
    if replaced is None:
        return {**record, "surfaceOp": "append"}
    seq = replaced["seq"]
    return {
        **record,
        "surfaceOp": {"op": "replace", "startSeq": seq, "endSeq": seq},
        "sourceEventSeqs": [seq],
    }


def _renamed(record: Json) -> Json:
    if isinstance(span := record.get("surfaceOp"), dict):
        return {**record, "surfaceOp": {"op": span["op"], "startSeq": span["start"], "endSeq": span["end"]}}
    return {**record, "type": record["type"].replace("tool/code-dispatch", "tool/ptc-dispatch")}
