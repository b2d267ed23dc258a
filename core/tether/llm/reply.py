"""Assemble chunks into a message, and into the packed stream that the log keeps beside it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tether.data import FrozenJson, well_formed
from tether.llm.chunks import BlockEnd, BlockStart, Chunk, Delta, Finish
from tether.llm.messages import Failure, Message, Reasoning, Source, Text, ToolUse, Usage, new_id
from tether.llm.request import ModelConfig


class Part:
    """One block of a reply, whole or still growing."""

    def __init__(self, start: BlockStart) -> None:
        self.kind = start.kind
        self.call_id = start.call_id
        self.name = start.name
        self.pieces: list[str] = []
        self.replay: Mapping[str, object] = {}

    @property
    def text(self) -> str:
        return well_formed("".join(self.pieces))

    def block(self) -> Text | Reasoning | ToolUse:
        if self.kind == "tool-call":
            return ToolUse(id=self.call_id, name=self.name, arguments=self.text)
        return Text(text=self.text) if self.kind == "text" else Reasoning(text=self.text)


class Reply:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.parts: dict[int, Part] = {}
        self.usage: Usage | None = None
        self.finish: Finish | None = None
        self._stream: list[dict[str, Any]] = []
        self._run: tuple[int, int] | None = None  # the block and time of the delta just before

    def add(self, chunk: Chunk, time: int) -> None:
        if isinstance(chunk, Delta):
            self._add_delta(chunk, time)
        else:
            self._run = None
            self._stream.append({"type": "chunk", "time": time, "chunk": self._take(chunk)})

    @property
    def failure(self) -> Failure | None:
        return self.finish.failure if self.finish else None

    @property
    def stream(self) -> FrozenJson:
        return FrozenJson(self._stream)

    def message(self, *, interrupted: bool = False) -> Message:
        """A reply that was cut short loses its calls, which must never run."""
        whole = not interrupted and self.finish is not None and self.finish.kind in ("stop", "tool-calls")
        parts = [
            part
            for part in self.parts.values()
            if (whole if part.kind == "tool-call" else part.replay or part.text.strip())
        ]
        replay = None
        if self.finish and (self.finish.replay or any(part.replay for part in parts)):
            blocks = [{"type": part.kind, **part.replay} for part in parts]
            replay = FrozenJson({"response": dict(self.finish.replay or {}), "blocks": blocks})
        source = Source(
            kind="model", provider=self.config.provider, model=self.config.model, replay_state=replay
        )
        return Message(id=new_id(), role="assistant", content=tuple(p.block() for p in parts), source=source)

    def _take(self, chunk: BlockStart | BlockEnd | Usage | Finish) -> dict[str, object]:
        if isinstance(chunk, BlockStart):
            part = Part(chunk)
            taken = {"", *(other.call_id for other in self.parts.values())}
            if part.kind == "tool-call" and part.call_id in taken:  # results are matched by id
                part.call_id = f"call_{new_id()[-12:]}"
            self.parts[chunk.block] = part
            return {"type": "block-start", "index": chunk.block, "blockType": chunk.kind}
        if isinstance(chunk, BlockEnd):
            part = self.parts[chunk.block]
            part.replay = chunk.replay or {}
            return {"type": "block-end", "index": chunk.block, "block": part.block()}
        if isinstance(chunk, Finish):
            self.finish = chunk
            failure = {"failure": chunk.failure} if chunk.failure else {}
            return {"type": "finish", "reason": {"kind": chunk.kind, **failure}}
        self.usage = chunk
        return {"type": "usage", "usage": chunk}

    def _add_delta(self, delta: Delta, time: int) -> None:
        part = self.parts[delta.block]
        part.pieces.append(delta.text)
        texts = "args" if part.kind == "tool-call" else "texts"
        if self._run and self._run[0] == delta.block:
            self._stream[-1]["dt"].append(time - self._run[1])
            self._stream[-1][texts].append(delta.text)
        else:
            call = {"id": part.call_id, "name": part.name} if part.kind == "tool-call" else {}
            run = {"type": f"{part.kind}-chunks", "time0": time, "index": delta.block, "dt": []}
            self._stream.append({**run, **call, texts: [delta.text]})
        self._run = delta.block, time
