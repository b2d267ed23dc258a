from pathlib import Path

from tether.testing import trying, use

PLUGIN = Path(__file__).parents[1] / "require_tests.py"


def test_the_agent_is_sent_back_once_unless_the_tests_passed():
    with trying((PLUGIN, {"command": "test -f a"})) as app:
        app.approve()  # where there is no sandbox, a command asks
        app.send("Go.", use("write", file_path="a", content=""), "Done.", "I will not.")
        assert "Run `test -f a`" in app.model.requests[-1].messages[-1].text
        run_tests = use("bash", description="Test", command="test -f a")
        app.send("Go.", use("write", file_path="b", content=""), run_tests, "Done.")
        assert len(app.model.requests) == 6
