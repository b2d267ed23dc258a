import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from tests.kit import add_tool, echo
from tether.data import FrozenJson
from tether.kernel import Context
from tether.llm import Message
from tether.session import (
    NOTICE,
    SESSION_EVENT,
    SURFACE,
    TOOL_RESULT,
    USER_MESSAGE,
    Header,
    InvalidRecord,
    Notice,
    Projection,
    RecordType,
    Session,
    tool_end,
)
from tether.testing import running, use


class Note(BaseModel):
    tags: list[str]


NOTE = RecordType("test/note", Note, ignorable=True)


def bare(tmp="."):
    return Session(Context(), Header.new("/"), cwd=tmp, folder=tmp)


def test_a_record_type_must_say_whether_it_is_ignorable():
    with pytest.raises(TypeError, match="ignorable"):
        RecordType("test/other", Note)


def test_an_undeclared_type_is_refused():
    with pytest.raises(InvalidRecord, match="not a declared record type"):
        bare().append("test/note", {})


def test_data_of_the_wrong_shape_is_refused_and_leaves_no_gap():
    session = bare()
    with pytest.raises(InvalidRecord, match="tags"):
        session.append(NOTE, {"tags": 3})
    assert session.append(NOTE, Note(tags=[])).seq == 0


def test_a_record_does_not_follow_later_changes_to_its_data():
    session, note = bare(), Note(tags=["a"])
    record = session.append(NOTE, note)
    note.tags.append("b")
    assert session.latest(NOTE).tags == ["a"]
    assert record.json()["ignorable"] is True
    with pytest.raises(AttributeError, match="frozen"):
        record.seq = 7


def test_a_record_is_matched_by_name_after_its_type_is_declared_again():
    record = bare().append(NOTE, Note(tags=["a"]))

    class Reloaded(BaseModel):
        tags: list[str]

    assert RecordType("test/note", Reloaded, ignorable=True).match(record) == Reloaded(tags=["a"])


def test_a_record_over_the_limit_is_refused():
    with pytest.raises(InvalidRecord, match="64 MB"):
        bare().append(NOTICE, Notice(text="x" * (64 << 20)))


async def test_a_listener_cannot_append_and_cannot_break_the_append():
    async with running() as app:
        app.ctx.on(SESSION_EVENT, lambda event: event.session.append(NOTE, Note(tags=[])), once=True)
        app.session.append(NOTICE, Notice(text="hi"))
        assert len(app.session.records) == 1
        assert "session/event listener" in app.faults.pop().describe()


def test_a_view_folds_each_record_once():
    session, seen = bare(), []
    count = Projection("count", 0, lambda state, record: seen.append(record.seq) or state + 1)
    for total in (1, 2, 3):
        session.append(NOTE, Note(tags=[]))
        assert session.view(count) == session.view(count) == total
    assert seen == [0, 1, 2]


@given(st.lists(st.none() | st.tuples(st.integers(0, 30), st.integers(0, 5)), max_size=25))
def test_the_surface_agrees_with_a_plain_list(moves):
    session, expected, replacements = bare(), [], 0
    for seq, move in enumerate(moves):
        before = session.view(SURFACE).history()
        texts = [message.text for message in before]
        if move is None or not expected:
            session.append(USER_MESSAGE, Message.user(str(seq)))
            expected.append(seq)
            assert [message.text for message in session.view(SURFACE).history().since(before)] == [str(seq)]
        else:
            start = move[0] % len(expected)
            hidden = expected[start : start + move[1] + 1]
            session.append(
                USER_MESSAGE, Message.user(str(seq)), replaces=(hidden[0], hidden[-1]), cites=hidden
            )
            expected[start : start + len(hidden)] = [seq]
            replacements += 1
            assert session.view(SURFACE).history().since(before) is None
        assert [message.text for message in before] == texts
    surface = session.view(SURFACE)
    assert [node.seq for node in surface.nodes] == [int(m.text) for m in surface.history()] == expected
    assert surface.generation == replacements


async def test_replacements_that_break_a_rule_are_refused():
    async with running() as app:
        add_tool(app.ctx, "echo", echo)
        await app.send("Hi", use("echo", text="long"), "Done.")
        session = app.session
        system, user, _, result, last = session.view(SURFACE).nodes
        summary, other = Message.user("summary"), tool_end(1, 1, "other", "short")
        for kind, data, span, cites, cause in [
            (USER_MESSAGE, summary, (user.seq, last.seq), [user.seq], "cite every node"),
            (USER_MESSAGE, summary, (last.seq, user.seq), [user.seq], "ends before"),
            (USER_MESSAGE, summary, (0, 0), [0], "not on the surface"),
            (USER_MESSAGE, summary, (system.seq, system.seq), [system.seq], "only a system message"),
            (TOOL_RESULT, other, (result.seq, result.seq), [result.seq], "changes only its content"),
        ]:
            with pytest.raises(InvalidRecord, match=cause):
                session.append(kind, data, replaces=span, cites=cites)
        assert session.view(SURFACE).generation == 0


def test_frozen_json_gives_a_fresh_copy():
    value = FrozenJson({"a": [1]})
    value.thaw()["a"].append(2)
    assert value.thaw() == {"a": [1]}
