import asyncio
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.session.test_views import plan, snapshot
from tests.kit import add_tool
from tests.tui.replay.story import summarise
from tether.agent.preamble import derive_request
from tether.session import SURFACE, TURN_START, Log, Projection, seek
from tether.session.seek import Reel
from tether.session.views.fates import FATES
from tether.testing import Say, running


@cache
def recorded():
    async def record():
        async with running() as app:
            add_tool(app.ctx, "plan", plan)
            for number in range(6):
                await app.send(f"Go {number}", Say("Hm.", [("plan", {"text": str(number)})] * 2), "Done.")
                if number % 2:
                    summarise(app.session, f"Summary {number}")
            return Log(app.session.header, app.session.records)

    return asyncio.run(record())


def _tally(state, record):
    """A plugin's fold, which changes the items of a list in place and holds one list twice."""
    if record.type == TURN_START.name:
        state["open"] = []
        state["turns"].append(state["open"])
    state["open"].append(record.seq)
    return state


TALLY = Projection("tally", {"turns": [], "open": []}, _tally)


def everything(log):
    request = derive_request(log)
    return (
        snapshot(log),
        log.view(SURFACE).nodes,
        request and (request.system, list(request.messages), request.tools),
        [log.view(FATES).of(record.seq) for record in log.records],
        log.view(TALLY),
        log.latest(TURN_START),
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 20)), min_size=1, max_size=6))
def test_the_view_at_a_seq_is_a_fresh_fold_of_the_records_up_to_it(stride, moves):
    log = recorded()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(seek, "_RUN", 4)
        reel = Reel(log, stride)
        everything(reel)
        for share, indexing in moves:
            for _ in range(indexing):
                reel.index()
            reel.seek(seq := round(share * reel.last))
            assert everything(reel) == everything(Log(log.header, log.records[: seq + 1]))


def test_an_indexed_seek_folds_less_than_one_stride():
    folded = []
    counted = Projection("counted", 0, lambda count, record: folded.append(record) or count + 1)
    reel = Reel(recorded(), 10)
    reel.view(counted)
    while reel.index():
        pass
    for seq in (reel.last, 3, 58, 57, 19):
        folded.clear()
        reel.seek(seq)
        assert reel.view(counted) == seq + 1
        assert len(folded) < 10


def test_a_fold_that_raises_does_not_hold_up_the_index():
    broken = Projection("broken", 0, lambda state, record: 1 // (record.seq - 15))
    reel = Reel(recorded(), 10)
    reel.view(broken), reel.view(SURFACE)
    while reel.index():
        pass
    assert reel.reach == reel.last
    reel.seek(20)
    with pytest.raises(ZeroDivisionError):
        reel.view(broken)
