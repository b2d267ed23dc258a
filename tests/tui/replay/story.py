"""A session with all that a timeline marks: a pruned result, a summary, a crash and its repair."""

from tests.tui.kit import crashed_copy
from tether.llm import Message, Text
from tether.session import SURFACE, TOOL_RESULT, USER_MESSAGE
from tether_tui.service import SCREEN


async def turn(user, prompt):
    ended = sum(record.type == "turn/end" for record in user.agent.session.records)
    await user.send(prompt)
    await user.until(
        lambda: (
            sum(record.type == "turn/end" for record in user.agent.session.records) > ended
            and user.agent.status == "idle"
        )
    )


def summarise(session, text, last=None):
    """All but the system prompt, up to a seq."""
    seqs = [node.seq for node in session.view(SURFACE).nodes[1:]]
    seqs = seqs[: seqs.index(last) + 1] if last else seqs
    session.append(USER_MESSAGE, Message.user(text, "summary"), replaces=(seqs[0], seqs[-1]), cites=seqs)


def prune(session, text):
    """The latest result."""
    record = next(node.record for node in session.view(SURFACE).nodes[::-1] if node.message.role == "tool")
    end = TOOL_RESULT.read(record)
    end = end.model_copy(update={"message": end.message.model_copy(update={"content": (Text(text=text),)})})
    session.append(TOOL_RESULT, end, replaces=(record.seq, record.seq), cites=[record.seq])


async def crash(user):
    """Go on in a copy of the session, as if it had been killed just now."""
    copy = await crashed_copy(user)
    await user.press("escape")
    await user.until(lambda: user.agent.status == "idle")
    await user.ctx.get(SCREEN).open(copy)
    await user.sees("Recovered")
