"""Mask secrets in a tool's result, before the model or the log gets it.

It matches by shape, so it lowers the risk and promises nothing. A command's live output and spill file stay whole.
"""

import re

from pydantic import BaseModel

from tether.kernel import Context, Next
from tether.tools import POST_EXECUTE, Outcome, ToolResult

KNOWN = (
    re.compile(r"\b(?:sk|gh[pousr]|github_pat|glpat|xox[abp])[-_][\w-]{20,}"),
    re.compile(r"\bAKIA[0-9A-Z]{16}\b"),
    re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL),
)


class Config(BaseModel, frozen=True, extra="forbid"):
    also: tuple[re.Pattern[str], ...] = ()
    """Your own regular expressions."""


def apply(ctx: Context, config: Config) -> None:
    def mask(text: str) -> str:
        for pattern in (*KNOWN, *config.also):
            text = pattern.sub("[redacted]", text)
        return text

    # The first listener is the outermost, so it also sees what the others add.
    @ctx.on(POST_EXECUTE, prepend=True)
    async def redact(outcome: Outcome, proceed: Next[ToolResult]) -> ToolResult:
        result = await proceed()
        meta = result.meta and {
            key: mask(value) if isinstance(value, str) else value for key, value in result.meta.items()
        }
        return result._replace(text=mask(result.text), meta=meta)
