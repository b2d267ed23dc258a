"""Durable before it acts: flush ahead of each model request and each tool body. A failed flush stops the action."""

import contextlib
from collections.abc import AsyncGenerator

from tether.agent import INBOX_INSERTED, Posted
from tether.kernel import Context, Next
from tether.llm import LLM_STREAM, Chunk, Request
from tether.session import SESSION_EVENT, SESSIONS, TURN_END, Appended, NotSaved, Session
from tether.tools import EXECUTE, ToolCall, ToolResult

inject = (SESSIONS,)


def apply(ctx: Context, config: object) -> None:
    live = ctx.use(SESSIONS).live

    @ctx.on(LLM_STREAM, prepend=True)
    async def before_request(
        request: Request, proceed: Next[AsyncGenerator[Chunk, None]]
    ) -> AsyncGenerator[Chunk, None]:
        if session := live.get(request.session_id or ""):
            await session.flush()
        return await proceed()

    @ctx.on(EXECUTE, prepend=True)
    async def before_tool(call: ToolCall, proceed: Next[ToolResult]) -> ToolResult:
        await call.session.flush()
        return await proceed()

    @ctx.on(INBOX_INSERTED)
    def on_input(posted: Posted) -> None:
        if posted.message.is_human and ctx.fiber.active:
            ctx.spawn(flush_in_passing(posted.agent.session))

    @ctx.on(SESSION_EVENT)
    def at_turn_end(event: Appended) -> None:
        if event.record.type == TURN_END.name and ctx.fiber.active:
            ctx.spawn(flush_in_passing(event.session))


async def flush_in_passing(session: Session) -> None:
    with contextlib.suppress(NotSaved):  # the watermark shows it, and the next action is refused
        await session.flush()
