"""The model seam: messages, requests, streamed chunks, and providers by name."""

from tether.llm.chunks import BlockEnd, BlockKind, BlockStart, Chunk, Delta, Finish, ModelError
from tether.llm.messages import (
    Attached,
    Block,
    Failure,
    History,
    Message,
    Reasoning,
    Source,
    Text,
    ToolChange,
    ToolUse,
    Usage,
    new_id,
)
from tether.llm.reply import Part, Reply
from tether.llm.request import ModelConfig, ModelInfo, Provider, Request, RetryPolicy, ToolSpec
from tether.llm.service import LLM, LLM_STREAM, Llm

__all__ = [
    "LLM",
    "LLM_STREAM",
    "Attached",
    "Block",
    "BlockEnd",
    "BlockKind",
    "BlockStart",
    "Chunk",
    "Delta",
    "Failure",
    "Finish",
    "History",
    "Llm",
    "Message",
    "ModelConfig",
    "ModelError",
    "ModelInfo",
    "Part",
    "Provider",
    "Reasoning",
    "Reply",
    "Request",
    "RetryPolicy",
    "Source",
    "Text",
    "ToolChange",
    "ToolSpec",
    "ToolUse",
    "Usage",
    "new_id",
]
