import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tether_tui.paint import Line, clean, one_line, reveal, shorten_path

prose = st.lists(
    st.sampled_from(["a", "word", " ", "  ", "\t", "\n", "你", "好。", "e\u0301", "❤️", "👩‍💻"]), max_size=40
).map("".join)


def texts(rows):
    return [row.text for row in rows]


@pytest.mark.parametrize(
    ("raw", "safe"),
    [
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("a\x1b]52;c;aGk=\x07b", "ab"),
        ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b]0;never ended\nnext", "\nnext"),
        ("a\x9b2Jb\x1b(Bc\x00\x08\x7f", "abc"),
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("10%\r50%\r", "50%"),
        ("one\r\ntwo\r\n", "one\ntwo\n"),
        ("a\u202eb\u2066c\ud800", "abc"),
        ("[/ [b + [a=1,b=2]\t你好", "[/ [b + [a=1,b=2]\t你好"),
    ],
)
def test_clean_leaves_only_what_is_meant_to_be_read(raw, safe):
    assert clean(raw) == safe


def test_reveal_hides_nothing_of_a_command():
    assert reveal("rm x\r\x1b[2Kls\u202e\u200b\n\ty") == "rm x\\r\\x1b[2Kls\\u202e\\u200b\n\ty"


def test_one_line_folds_white_space():
    assert one_line(" a\n\t\x1b[1mb ") == "a b"


@given(st.text(st.characters(max_codepoint=0xA0)))
def test_no_control_reaches_a_row(text):
    rows = [*Line(text).wrap(20), *Line().add(reveal(text)).wrap(20), Line(text).clip(20)]
    assert "Cc" not in map(unicodedata.category, "".join(texts(rows)))


def test_wrapping_breaks_at_words_and_hangs():
    assert texts(Line("one two three\nfour").wrap(9, margin="› ")) == ["› one two", "  three", "  four"]


def test_a_style_carries_over_a_break():
    rows = Line("a ", ("bb cc", "bold")).wrap(4)
    assert [row.spans for row in rows] == [(("a ", ""), ("bb", "bold")), (("cc", "bold"),)]


def test_chinese_wraps_without_spaces_and_keeps_its_punctuation():
    assert texts(Line("go 你好世界你好世。再见").wrap(7)) == ["go 你好", "世界你", "好世。", "再见"]
    assert texts(Line("你好世。再").wrap(6)) == ["你好", "世。再"]


def test_tabs_reach_the_next_stop():
    assert texts(Line("a\tb", "你\tc").wrap(40)) == ["a   b你 c"]


@given(prose, st.integers(6, 30), st.booleans())
def test_rows_fit_and_copy_back_as_the_text(text, width, words):
    text += "end"
    rows = Line(text).wrap(width, margin="> ", words=words)
    assert all(cell_len(row.text) <= width for row in rows)
    assert "".join(row.joint + row.copy() for row in rows) == "\n" + text


@pytest.mark.parametrize(
    ("text", "width", "clipped"),
    [("abcd", 4, "abcd"), ("abcde", 4, "abc…"), ("你好世", 4, "你…"), ("a\nb", 4, "a…"), ("a", 0, "")],
)
def test_clipping_marks_what_was_left_out(text, width, clipped):
    assert Line(text).clip(width).text == clipped


def test_a_path_loses_its_middle_first():
    assert shorten_path("src/very/long/path/retry.py", 14) == "src/…/retry.py"
    assert shorten_path("src/retry.py", 14) == "src/retry.py"


@given(st.text("ab/.你", max_size=40), st.integers(0, 30))
def test_a_shortened_path_fits(path, width):
    assert cell_len(shorten_path(path, width)) <= width
