"""Send the agent back to work if it stops with edits that the tests have not passed on.

The agent runs the tests itself, so they stay in the sandbox. It is sent back once a turn, and so never loops.
"""

from pydantic import BaseModel

from tether.agent import TURN_STOPPING, Stopping
from tether.kernel import Context
from tether.session import RecordType, Session
from tether.session.views import PIPELINE


class Config(BaseModel, frozen=True, extra="forbid"):
    command: str = "make test"


class SentBack(BaseModel, frozen=True):
    turn: int


SENT_BACK = RecordType("require-tests/sent-back", SentBack, ignorable=True)


def untested(session: Session, turn: int, command: str) -> bool:
    """Whether this turn made an edit after the tests last passed."""
    for call in reversed(session.view(PIPELINE).calls):
        if call.end is None or call.end.turn != turn:
            break
        if call.use.name == "bash" and command in call.args.get("command", ""):
            if call.meta.get("exitCode") == 0:
                break
        elif call.use.name in ("write", "edit") and call.state == "done":
            return True
    return False


def apply(ctx: Context, config: Config) -> None:
    @ctx.on(TURN_STOPPING)
    async def send_back(event: Stopping) -> None:
        session, this_turn = event.agent.session, SentBack(turn=event.turn)
        if session.latest(SENT_BACK) != this_turn and untested(session, event.turn, config.command):
            session.append(SENT_BACK, this_turn)
            event.agent.inject(f"Run `{config.command}` and fix what fails, or say why you cannot.")
