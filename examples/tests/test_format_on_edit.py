from pathlib import Path

from tether.testing import trying

PLUGIN = Path(__file__).parents[1] / "format_on_edit.py"


def test_an_edited_file_is_formatted_and_a_missing_formatter_is_named():
    formatters = {".txt": ["sh", "-c", 'sort -o "$0" "$0"'], ".md": ["no-such-formatter"]}
    with trying((PLUGIN, {"formatters": formatters})) as app:
        assert "reformatted" in app.call("write", file_path="list.txt", content="b\na\n").text
        assert (app.cwd / "list.txt").read_text() == "a\nb\n"
        assert "no-such-formatter did not" in app.call("write", file_path="a.md", content="# A").text
