import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.tui.cli.logs import store, title, turn, turns
from tether.session import SURFACE, TOOL_CALL, Log, SessionRefused
from tether.session.audit import AUDIT
from tether.session.frames import pack
from tether.session.logfile import LogFiles
from tether_plugins.logs.salvage import plan_salvage

WHOLE = turns("one", "two", "three", "four")
NOTHING_LOST = "No prompt, reply or tool result is lost."


@pytest.fixture
def plan(tmp_path):
    def plan(rows, **header):
        return plan_salvage(LogFiles.single(store(tmp_path, rows, path=tmp_path / "log.zstd", **header)))

    return plan


def rows_of(salvage):
    return [record.json() for record in salvage.records]


def prompts(salvage):
    history = Log(salvage.header, salvage.records).view(SURFACE).history()
    return [message.text for message in history if message.is_human]


@pytest.mark.parametrize(
    "rows",
    [WHOLE[:21] + WHOLE[17:], WHOLE + WHOLE, WHOLE[:10] + WHOLE[15:20] + WHOLE[10:15] + WHOLE[20:]],
    ids=["overlap", "twice", "out of order"],
)
def test_repeated_and_stray_records_are_mended_whole(plan, rows):
    salvage = plan(rows)
    assert (salvage.needed, rows_of(salvage), salvage.report[0]) == (True, WHOLE, NOTHING_LOST)


def test_a_repair_that_was_written_under_a_live_writer_gives_way(plan):
    made_up = turn(2, "two", 11, output="Unknown.")[5:7]
    made_up[0]["data"]["message"]["id"] = "interrupted-tool-result-call-2-16"
    salvage = plan(WHOLE[:16] + made_up + [WHOLE[21] | {"seq": 18}] + WHOLE[16:])
    assert (rows_of(salvage), salvage.report[0]) == (WHOLE, NOTHING_LOST)


def test_a_short_stray_run_does_not_displace_the_long_one(plan):
    assert rows_of(plan([*WHOLE, WHOLE[3] | {"time": 5}])) == WHOLE


def test_the_turns_of_two_writers_are_both_kept_with_their_references(plan):
    salvage = plan(turns("one", "mine") + turn(2, "yours", 11) + [title("Yours", 22, prompt_seq=13)])
    assert prompts(salvage) == ["one", "mine", "yours"]
    assert rows_of(salvage)[22]["data"] == {"turn": 3}
    assert (salvage.records[27].cites, rows_of(salvage)[33]["data"]["messageSeqs"]) == ((26,), [24])


def test_a_counter_that_slipped_back_is_renumbered(plan):
    slipped = [row | {"seq": row["seq"] - 4} for row in WHOLE[21:22]] + turn(3, "three", 18)
    salvage = plan(WHOLE[:21] + slipped)
    assert (prompts(salvage), len(salvage.records)) == (["one", "two", "three"], 33)


def test_a_record_of_a_plugin_that_is_gone_is_kept_as_ignorable(plan):
    note = {"type": "gone/note", "seq": 11, "time": 1, "data": {"text": "mine"}}
    salvage = plan([*turns("one"), note, *turn(2, "two", 12)])
    assert (rows_of(salvage)[11], prompts(salvage)) == (note | {"ignorable": True}, ["one", "two"])
    assert "gone/note" in salvage.report[1]


def test_a_record_that_was_deleted_by_hand_leaves_the_rest(plan):
    salvage = plan(turns("one") + turn(2, "two", 12))
    assert (prompts(salvage), salvage.records[16].cites) == (["one", "two"], (15,))
    assert "seq 11" in salvage.report[0]


def test_what_follows_a_bad_frame_is_named_before_it_is_given_up(plan):
    salvage = plan([*WHOLE[:15], pack(b"x" * 40)[:-2] + b"??", *WHOLE[16:]])
    assert prompts(salvage) == ["one", "two"]
    assert [line for line in salvage.report if line[0] == " "] == ['  turn 3: "three"', '  turn 4: "four"']
    assert TOOL_CALL.read(salvage.records[15]).call_id == "call-2", (
        "it may have run, so its outcome is unknown"
    )


def test_a_fork_that_is_cut_inside_its_seed_gets_its_marker_back(plan):
    salvage = plan(WHOLE[:11] + WHOLE[13:], isSeeded=True, parentSession="session-parent")
    assert rows_of(salvage)[11]["data"] == {"inherited": True}


def test_a_sound_log_needs_none_and_a_newer_one_gets_none(plan):
    assert not plan(WHOLE[:15]).needed
    with pytest.raises(SessionRefused, match="newer"):
        plan(WHOLE, version=999)


@settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.integers(0, 44), st.integers(0, 44), st.booleans()), max_size=4))
def test_any_splice_of_two_logs_salvages_to_a_valid_one_and_names_each_lost_prompt(plan, pieces):
    other = turns("uno", "dos", "tres", "cuatro")
    rows = WHOLE[:13] + [row for start, stop, own in pieces for row in (WHOLE if own else other)[start:stop]]
    salvage = plan(rows)
    assert [record.seq for record in salvage.records] == [*range(len(salvage.records))]
    assert AUDIT.over(salvage.records).breach is None
    for row in rows:
        if row["type"] == "user/message" and (text := row["data"]["content"][0]["text"]) not in prompts(
            salvage
        ):
            assert f'"{text}"' in "\n".join(salvage.report)


def test_a_bad_last_frame_is_a_loss_and_bytes_between_records_are_not(plan):
    bad = pack(b"x" * 40)[:-2] + b"??"
    assert plan([*WHOLE[:22], bad]).report[0].startswith("Lost: all after turn 2")
    assert plan([*WHOLE[:22], bad, *WHOLE[22:]]).report[0] == NOTHING_LOST
