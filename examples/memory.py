"""Notes that the agent keeps from one session to the next, for each project. `/memory` shows them."""

from pathlib import Path

from pydantic import BaseModel, Field

from tether.agent import PROMPT, Agent
from tether.commands import COMMANDS, Command
from tether.files import write_private
from tether.host import HOST
from tether.kernel import Context
from tether.session import Session
from tether.session.layout import project_folder
from tether.tools import TOOLS, ToolCall, ToolError

inject = (COMMANDS, HOST, PROMPT, TOOLS)


class Config(BaseModel, frozen=True, extra="forbid"):
    limit: int = 50
    """Every note is in every request, so there cannot be many."""


class Note(BaseModel, frozen=True, extra="forbid"):
    fact: str = Field(
        min_length=1, max_length=300, description="One sentence that will still hold next week."
    )


def apply(ctx: Context, config: Config) -> None:
    folder = ctx.use(HOST).home.data / "memory"

    def file_of(session: Session) -> Path:
        return project_folder(folder, str(session.cwd)) / "notes.md"

    def notes(session: Session) -> str:
        file = file_of(session)
        return file.read_text("utf-8-sig", "replace").strip() if file.exists() else ""

    @ctx.use(TOOLS).tool
    async def remember(args: Note, call: ToolCall) -> str:
        """Keep a fact about this project for later sessions, such as how to run its tests."""
        lines = dict.fromkeys([*notes(call.session).splitlines(), f"- {' '.join(args.fact.split())}"])
        if len(lines) > config.limit:
            raise ToolError("The notes are full. Ask the user to prune them; /memory names the file.")
        write_private(file_of(call.session), "".join(f"{line}\n" for line in lines).encode())
        return "Remembered."

    def recall(session: Session) -> str:
        return f"Your notes on this project:\n{text}" if (text := notes(session)) else ""

    async def show(text: str, agent: Agent) -> str:
        return f"{notes(agent.session) or 'No notes yet.'}\nEdit them in {file_of(agent.session)}"

    # A context, unlike a section, may change without spoiling the provider's cache.
    ctx.use(PROMPT).context("memory", recall)
    ctx.use(COMMANDS).register(Command("memory", "Show what the agent remembers here", show))
