"""The `fs` row: `read`, `write` and `edit`."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from tether.data import Strict
from tether.kernel import Context
from tether.session import SESSION_CREATED, SESSION_FORKED, Forked
from tether.tools import TOOLS, ToolCall, only_reads
from tether_plugins.fs import text
from tether_plugins.fs.change import plan_change
from tether_plugins.fs.crash import probe_change, sweep
from tether_plugins.fs.gate import Gate, Plan
from tether_plugins.fs.page import MAX_LINES, read_page
from tether_plugins.fs.place import Argument, Place
from tether_plugins.fs.undo import Copies
from tether_plugins.permissions import PERMISSIONS

inject = (TOOLS, PERMISSIONS)

FilePath = Annotated[Argument, Field(min_length=1, description="Absolute, or relative to the workspace.")]
Escalation = Literal["workspace-write", "danger-full-access"] | None
Justification = Annotated[str | None, Field(description="Why, for the user, should they have to approve it.")]


class Read(Strict, frozen=True):
    file_path: FilePath
    offset: int | None = Field(None, ge=0, description="First line, from 1.")
    limit: int | None = Field(None, ge=1, description=f"Lines, at most {MAX_LINES}.")


class Write(Strict, frozen=True):
    file_path: FilePath
    content: str
    sandbox_permissions: Escalation = None
    justification: Justification = None


class Edit(Strict, frozen=True):
    file_path: FilePath
    old_string: str = Field(description="Exactly as in the file, without read's line numbers.")
    new_string: str
    replace_all: bool = False
    sandbox_permissions: Escalation = None
    justification: Justification = None


def apply(ctx: Context, config: object) -> None:
    permissions = ctx.use(PERMISSIONS)
    gate = Gate(ctx)
    ctx.on(SESSION_CREATED, sweep)

    @ctx.on(SESSION_FORKED)
    async def bring_copies(fork: Forked) -> None:
        with suppress(OSError):  # the fork stands, and a rewind in it names the copies that it lacks
            await asyncio.to_thread(Copies(fork.parent).share_with, Copies(fork.child))

    @gate.tool(parallel=True, probe=only_reads)
    async def read(args: Read, call: ToolCall) -> Plan:
        """Read a text file. Each line follows its number and a tab. A long file comes in parts."""
        place = Place.find(call.session, args.file_path)
        run = partial(read_page, place, args.offset or 1, min(args.limit or MAX_LINES, MAX_LINES))
        return Plan(run, place.ask_to_read(permissions, "Read"))

    @gate.tool(probe=probe_change)
    async def write(args: Write, call: ToolCall) -> Plan:
        """Create a file and its folders, or replace all of a file that you have read. For a part, use edit."""
        place = Place.find(call.session, args.file_path)
        rewrite = partial(text.overwrite, content=args.content)
        return await plan_change(permissions, call.id, place, rewrite, args.justification, may_create=True)

    @gate.tool(probe=probe_change)
    async def edit(args: Edit, call: ToolCall) -> Plan:
        """Replace text in a file that you have read. old_string must occur once, unless replace_all is set."""
        place = Place.find(call.session, args.file_path)
        rewrite = partial(text.replace, old=args.old_string, new=args.new_string, everywhere=args.replace_all)
        return await plan_change(permissions, call.id, place, rewrite, args.justification, may_create=False)
