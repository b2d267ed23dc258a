"""The `feedback` row: /feedback notes a rating or a remark in the log. The model never sees it."""

import re
from typing import Literal

from tether.agent import Agent
from tether.commands import COMMANDS, Command
from tether.data import Data
from tether.host import UsageError
from tether.kernel import Context
from tether.session import RecordType

inject = (COMMANDS,)


class Feedback(Data, frozen=True):
    rating: Literal["good", "bad"] | None = None
    text: str | None = None


FEEDBACK = RecordType("feedback/record", Feedback, ignorable=False)
"""The user's rating or remark."""


async def _note(text: str, agent: Agent) -> str:
    if not text:
        raise UsageError("Give a rating, a remark or both: /feedback [good|bad] [REMARK]")
    word = re.split(r"[\s,.:;!]", text, maxsplit=1)[0].lower()
    rating = word if word in ("good", "bad") else None
    # The remark keeps its first word, which may belong to the sentence: "bad paths are accepted".
    remark = None if text.lower() == rating else text
    agent.session.append(FEEDBACK, Feedback.model_validate({"rating": rating, "text": remark}))
    return f"{f'Rated {rating}' if rating else 'Noted'} in this session's log. Nothing was sent."


def apply(ctx: Context, config: object) -> None:
    ctx.use(COMMANDS).register(Command("feedback", "Note good, bad or a remark in the log", _note))
