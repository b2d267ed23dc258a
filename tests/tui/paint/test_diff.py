from difflib import unified_diff

from tether_tui.paint import diff_counts, diff_rows


def diff(old, new, context=1):
    return "\n".join(unified_diff(old, new, "a", "b", n=context, lineterm=""))


def drawn(text, width=40):
    return [row.text for row in diff_rows(text, width)]


def marked(text):
    return [piece for row in diff_rows(text, 60) for piece, style in row.spans if style.endswith("-word")]


def test_lines_are_numbered_and_hunks_parted():
    old = list("abcdefghijk")
    new = ["A", "A2", *old[1:-1], "K"]
    assert drawn(diff(old, new)) == [
        *[" 1 - a", " 1 + A", " 2 + A2", " 3   b"],
        "     …",
        *["11   j", "11 - k", "12 + K"],
    ]
    assert diff_counts(diff(old, new)) == (3, 2)


def test_file_headers_are_optional_and_not_confused_with_lines():
    text = diff(["-- a"], ["++ b"])
    assert drawn(text) == drawn(text.split("\n", 2)[2]) == ["1 - -- a", "1 + ++ b"]


def test_changed_words_are_marked_unless_the_line_is_all_new():
    assert marked(diff(["delay = base * 2"], ["delay = min(base * 3)"])) == ["2", "min(", "3)"]
    assert marked(diff(["return delay"], ["raise Stop"])) == []


def test_a_long_line_wraps_under_itself():
    assert drawn(diff([], ["abcdef你好"]), 11) == ["1 + abcdef", "    你好"]


def test_hidden_characters_are_spelled_out_but_crlf_is_not():
    assert drawn("@@ -0,0 +1 @@\n+a\x1b[8m\u202eb\r\n") == ["1 + a\\x1b[8m\\u202eb"]


def test_a_missing_final_newline_is_noted():
    rows = drawn("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n")
    assert rows == ["1 - a", "    No newline at end of file", "1 + a"]
