"""Format 1 to 2: streamed chunks move into the record of their reply, and a marker ends what a fork inherited."""

from collections.abc import Iterable, Iterator

from tether.session.formats.numbering import Json, Numbering, cited

RUNS = {"text-chunks": "texts", "reasoning-chunks": "texts", "tool-call-chunks": "args"}
"""Rows that pack several deltas, and the field that lists them. Each delta has a seq."""
_DELTAS = {
    "text-delta": "text-chunks",
    "reasoning-delta": "reasoning-chunks",
    "tool-call-delta": "tool-call-chunks",
}
_AFTER_A_REPLY = {"step/end", "turn/end", "llm/retry", "llm/retry-started", "session/end-seed"}


def first_seq(row: Json) -> int:
    seq: int = row["seq0" if row["type"] in RUNS else "seq"]
    return seq


class _Stream:
    """The chunks of one request."""

    def __init__(self, row: Json) -> None:
        self.place = {"turn": row["data"]["turn"], "step": row["data"]["step"]}
        self.start = first_seq(row)
        self.entries: list[Json] = []
        self.time = 0
        self.finished = False

    def add(self, row: Json) -> None:
        data = {key: value for key, value in row["data"].items() if key not in self.place}
        if row["type"] in RUNS:
            self._add_run({"type": row["type"], "time0": row["time0"], **data})
        elif run := _DELTAS.get((chunk := data["chunk"])["type"]):
            names = {key: chunk[key] for key in ("index", "id", "name") if key in chunk}
            delta = chunk["argumentsDelta" if run == "tool-call-chunks" else "text"]
            self._add_run({"type": run, "time0": row["time"], **names, "dt": [], RUNS[run]: [delta]})
        else:
            self.entries.append({"type": "chunk", "time": row["time"], "chunk": chunk})
            self.time, self.finished = row["time"], chunk["type"] == "finish"

    def as_attempt(self) -> Json:
        return {
            "type": "assistant/attempt",
            "time": self.time,
            "data": {**self.place, "stream": self.entries},
        }

    def _add_run(self, run: Json) -> None:
        gap, self.time = run["time0"] - self.time, run["time0"] + sum(run["dt"])
        last = self.entries[-1] if self.entries else {}
        if all(last.get(key) == run.get(key) for key in ("type", "index", "id", "name")):
            last["dt"] += [gap, *run["dt"]]
            last[RUNS[run["type"]]] += run[RUNS[run["type"]]]
        else:
            self.entries.append(run)


def upgrade(header: Json, records: Iterable[Json]) -> Iterator[Json]:
    numbering, stream = Numbering(), None
    for record in _with_seed_marker(header, records):
        name = record["type"]
        is_chunk, is_reply = name == "assistant/chunk" or name in RUNS, name == "assistant/message"
        if stream and (
            name in _AFTER_A_REPLY
            or (is_chunk and stream.finished)
            or (is_reply and stream.start not in cited(record))
        ):
            yield numbering.added(stream.as_attempt())
            stream = None
        if is_chunk:
            stream = stream or _Stream(record)
            stream.add(record)
            continue
        if is_reply:
            data = {**record["data"], "stream": stream.entries if stream else []}
            record, stream = {**record, "data": data}, None
            record.pop("sourceEventSeqs", None)
        yield numbering.kept(record) if "seq" in record else numbering.added(record)
    if stream:
        yield numbering.added(stream.as_attempt())


def _with_seed_marker(header: Json, records: Iterable[Json]) -> Iterator[Json]:
    """The marker that it adds has no seq yet."""
    cut, time = header.get("seedLength"), header["createdAt"]
    marker = {"type": "session/end-seed", "data": {"inherited": True}}
    for record in records:
        if cut is not None and first_seq(record) >= cut:
            cut = None
            if record["type"] == marker["type"]:
                record = {**record, **marker}
            else:
                yield {**marker, "time": time}
        time = record.get("time", time)
        yield record
    if cut is not None:
        yield {**marker, "time": time}
