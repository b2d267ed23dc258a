"""The order that a compaction's records must keep: a start, one summary and an end, all within one turn or none."""

from __future__ import annotations

from tether.llm import Message
from tether.session.record import InvalidRecord, Record, require
from tether.session.surface import Surface


class Compactions:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A resume or a fork voids the one that is open."""
        self._open: str | None = None
        self._turn: int | None = None
        self._summarised = self._outlived = False

    def pass_turn_edge(self) -> None:
        """A crash repair does this to an open one, so only going on with it is a breach."""
        self._outlived = self._open is not None

    def check_checkpoint(self, message: Message) -> None:
        self._require_open((message.source.model_extra or {}).get("compactionId"))

    def add(self, record: Record, turn: int | None, surface: Surface) -> None:
        match record.type, data := record.json()["data"]:
            case "compaction/start", {"compactionId": str(name), "turn": claimed}:
                require(self._open is None, "a compaction starts inside another")
                require(claimed == turn, "the compaction names another turn than the open one")
                self._open, self._turn = name, turn
            case "compaction/summary", {"compactionId": name}:
                self._require_open(name)
                require(not self._summarised, "the compaction has two summaries")
                _check_shadow(data, surface)
                self._summarised = True
            case "compaction/end", {"compactionId": name, "turn": claimed}:
                self._require_open(name)
                require(claimed == self._turn, "the compaction ends in another turn than it began")
                require(self._summarised or "error" in data, "the compaction succeeds with no summary")
                self.forget()
            case "compaction/prune", _:
                _check_shadow(data, surface)
            case _:
                raise InvalidRecord(f"{record.type} is malformed")

    def _require_open(self, name: object) -> None:
        require(self._open is not None and name == self._open, f"the compaction {name} is not open")
        require(not self._outlived, "the compaction crosses the edge of a turn")


def _check_shadow(data: object, surface: Surface) -> None:
    seqs = [node.seq for node in surface.nodes]
    match data:
        case {"shadowedRange": {"start": start, "end": end}, "shadowedSeqs": [_, *_] as shadowed} if (
            start in seqs and end in seqs and shadowed == seqs[seqs.index(start) : seqs.index(end) + 1]
        ):
            return
    raise InvalidRecord("shadowedSeqs is not the span of the surface that shadowedRange names")
