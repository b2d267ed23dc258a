from pathlib import Path

from tether.testing import trying

PLUGIN = Path(__file__).parents[1] / "memory.py"


def test_a_note_outlives_a_reload_and_reaches_the_model():
    with trying((PLUGIN, {"limit": 1})) as app:
        app.call("remember", fact="Tests need Redis.")
        app.reload()
        assert "full" in app.call("remember", fact="One too many.").text
        assert "- Tests need Redis." in app.command("/memory")
        assert any("on this project:\n- Tests" in message.text for message in app.model.requests[-1].messages)
