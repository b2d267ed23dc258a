"""A reply as it streams, alike for every provider.

Blocks may overlap, but a delta belongs to an open block. At most one `Usage` comes, and `Finish` is last.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from tether.llm.messages import Failure, Usage

BlockKind = Literal["text", "reasoning", "tool-call"]


class BlockStart(NamedTuple):
    block: int
    kind: BlockKind
    call_id: str = ""
    name: str = ""


class Delta(NamedTuple):
    block: int
    text: str
    """More text, reasoning or argument JSON."""


class BlockEnd(NamedTuple):
    block: int
    replay: Mapping[str, object] | None = None
    """Opaque parts to send back with this block, such as `signature`."""


class Finish(NamedTuple):
    kind: Literal["stop", "tool-calls", "max-tokens", "error"]
    failure: Failure | None = None
    replay: Mapping[str, object] | None = None
    """Opaque parts that belong to the whole reply."""


Chunk = BlockStart | Delta | BlockEnd | Usage | Finish


class ModelError(Exception):
    """A provider raises this; the stream then finishes with its failure."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure
