"""The `recovery` row: save what is in flight, and after a kill put it into the repair."""

import asyncio

from tether.agent import ASSISTANT_STREAM
from tether.kernel import Context, Next
from tether.session import (
    SESSION_CREATED,
    SESSION_DISPOSED,
    SESSION_EVENT,
    SESSION_REPAIR,
    SESSION_SAVED,
    SESSIONS,
    Crash,
    Mending,
)
from tether.tools import TOOLS_OUTPUT
from tether_plugins.recovery.output import LiveOutput
from tether_plugins.recovery.replies import Replies


def apply(ctx: Context, config: object) -> None:
    replies, output = Replies(ctx), LiveOutput()
    ctx.effect(lambda: replies.close)
    ctx.on(ASSISTANT_STREAM, replies.on_frame)
    ctx.on(SESSION_CREATED, output.adopt)
    ctx.on(TOOLS_OUTPUT, output.on_output)
    ctx.on(SESSION_EVENT, output.on_record)
    ctx.on(SESSION_SAVED, output.on_saved)
    ctx.on(SESSION_DISPOSED, output.on_disposed)
    if sessions := ctx.get(SESSIONS):
        for session in sessions.live.values():
            output.adopt(session)

    @ctx.on(SESSION_REPAIR)
    async def mend(crash: Crash, proceed: Next[Mending]) -> Mending:
        from tether_plugins.recovery.streamed import cut_off_reply
        from tether_plugins.recovery.verdicts import verdict_on

        inner, calls = await proceed(), crash.progress.started
        verdicts = await asyncio.gather(*(verdict_on(ctx, crash, call_id) for call_id in calls))
        return Mending(
            (*cut_off_reply(crash), *inner.first),
            {**dict(zip(calls, verdicts, strict=True)), **inner.verdicts},
        )
