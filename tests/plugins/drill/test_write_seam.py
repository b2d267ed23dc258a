import pytest

from tether.host import Home, Host
from tether.session import LIBRARY, NOTICE, SESSION_WRITE, SESSIONS, Notice, NotSaved, Pause
from tether_plugins.launch import launch


@pytest.fixture(params=["jsonl", "sqlite"])
async def ctx(request, tmp_path):
    async with launch(
        Host(Home(tmp_path / "home", tmp_path / "home"), tmp_path, {}, backend=request.param)
    ) as ctx:
        yield ctx


async def noted(ctx, session, count):
    """Add records and flush; returns what is then stored."""
    for number in range(count):
        session.append(NOTICE, Notice(text=str(number), level="warning"))
    await session.flush()
    entry = ctx.use(LIBRARY).find(session.id)
    return entry.store.read(entry).records


async def test_writes_that_are_cut_and_paused_lose_nothing(ctx):
    session, pauses = ctx.use(SESSIONS).create(), []
    before = len(await noted(ctx, session, 1))

    @ctx.on(SESSION_WRITE)
    async def meddle(write, proceed):
        write.records = write.records[:2]
        write.pause = Pause(lambda size: size // 2, lambda: pauses.append(write.records[0].seq))
        await proceed()

    assert await noted(ctx, session, 5) == session.records
    assert pauses == [before, before + 2, before + 4]


async def test_a_write_that_a_listener_skips_or_breaks_is_not_saved(ctx):
    session = ctx.use(SESSIONS).create()
    await noted(ctx, session, 1)

    def full():
        raise OSError("full")

    async def skip(write, proceed):
        pass

    async def break_off(write, proceed):
        write.pause = Pause(lambda size: size // 2, full)
        await proceed()

    for listener in (skip, break_off):
        remove = ctx.on(SESSION_WRITE, listener)
        with pytest.raises(NotSaved):
            await noted(ctx, session, 2)
        remove()
    assert await noted(ctx, session, 0) == session.records
