"""The phases after damage that no crash could cause. Each must refuse, and leave the stored bytes as they are."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable

from tether.agent import AGENTS
from tether.data import dumps
from tether.session import LIBRARY, SESSIONS, SessionRefused, Store
from tether_plugins.drill.evidence import Evidence, brief


async def refuse(seen: Evidence) -> AsyncIterator[None]:
    ctx, drill = seen.ctx, seen.drill
    damage = seen.files.corrupt() if drill.point == "corrupt-prefix" else _add_unknown_record(seen)
    drill.check(True, f"Then {damage}.", "")
    for key in ("crash_point", "physical_tail"):
        drill.fields[key]["damage"] = damage
        drill.fields[key]["summary"] += f"; then {damage}"
    before, revision = seen.files.image(), seen.entry().revision

    def conclude(key: str, refusal: str | None, **facts: object) -> None:
        drill.check(refusal, f"Refused: {refusal}", "The damaged session was accepted.")
        same = drill.check(
            seen.files.image() == before, "The stored bytes are unchanged.", "The stored bytes changed."
        )
        summary = f"{'refused' if refusal else 'accepted'}, file {'untouched' if same else 'changed'}"
        drill.conclude(key, summary, refused=refusal, file_unchanged=same, **facts)

    drill.begin(
        "inspect", "What comes before the damage can still be read, but it never passes for the whole."
    )
    found = await ctx.use(LIBRARY).inspect(seen.entry())
    drill.inspected = view = [*found.log.records]
    closers = [*map(brief, view[found.kept :])]
    conclude("inspect", found.refusal, closers=closers, last_record=brief(view[-1]) if view else None)
    yield

    drill.begin("load", "A load refuses to guess: it names the cause and writes nothing.")
    first, second = [await _refusal_of(ctx.use(SESSIONS).resume(seen.header.id)) for _ in range(2)]
    changed = seen.entry().revision != revision
    conclude(
        "load", first, repair_committed=changed, revision_changed=changed, second_load_agreed=first == second
    )
    yield

    drill.begin(
        "resume", "No request is made from a log that cannot be trusted, so the model is told nothing."
    )
    refusal = await _refusal_of(ctx.use(AGENTS).resume(seen.header.id))
    conclude("resume", refusal, request_header=None, derived_messages=0, first_new_seq=None)
    yield

    drill.begin("fork", "Nothing is copied behind your back: `tether log repair` salvages only when you ask.")
    alone = len(ctx.use(LIBRARY).list(seen.host.cwd)) == 1
    drill.check(alone, "No second session was made.", "A second session was made from the damaged one.")
    nothing = dict.fromkeys(("boundary", "seed_length", "first_live_record"))
    drill.conclude("fork", "none, as the session is refused", parent_id=seen.header.id, **nothing)
    yield


def _add_unknown_record(seen: Evidence) -> str:
    entry, last, kind = seen.entry(), seen.drill.disk[-1], "drill/from-the-future"
    assert isinstance(entry.store, Store)
    _, writer = entry.store.open(entry)
    try:
        writer.write([dumps({"type": kind, "seq": last.seq + 1, "time": last.time, "data": {}})])
    finally:
        writer.close()
    return f"a record of type {kind} was added at seq {last.seq + 1}"


async def _refusal_of(attempt: Awaitable[object]) -> str | None:
    try:
        await attempt
    except SessionRefused as refusal:
        return str(refusal)
    return None
