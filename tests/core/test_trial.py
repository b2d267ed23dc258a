import pytest

from tether.testing import trying
from tether_plugins import todo

COMMAND = """\
from tether.commands import COMMANDS, Command
inject = (COMMANDS,)
def apply(ctx, config):
    async def version(text, agent):
        return f"{VERSION} {text}"
    ctx.use(COMMANDS).register(Command("version", "", version))
"""


def test_a_reload_reads_the_file_again_and_an_unload_removes_it(tmp_path):
    (file := tmp_path / "p.py").write_text(COMMAND + "VERSION = 1")
    with trying(str(file)) as app:
        assert app.command("/version please") == "1 please"
        file.write_text(COMMAND + "VERSION = 2")
        app.reload()
        assert app.command("/version now") == "2 now"
        app.unload()
        with pytest.raises(AssertionError, match="no command"):
            app.command("/version")


def test_questions_are_refused_until_the_test_answers_them():
    with trying() as app:
        assert "no one to ask" in app.call("write", file_path=".mcp.json", content="").text
        app.reject("Not today.")
        assert "Not today." in app.call("write", file_path=".mcp.json", content="").text
        app.approve()
        assert app.call("write", file_path=".mcp.json", content="").state == "done"
        assert [".mcp.json" in ask.title for ask in app.asked] == [True] * 3


@pytest.mark.parametrize("plugin", [todo, "tether_plugins.todo"])
def test_a_plugin_can_stand_in_for_a_built_in_row(plugin):
    with trying(plugin, without=["todo"]) as app:
        assert app.call("todo_write", todos=[]).state == "done"


def test_a_plugin_that_cannot_start_fails_the_test(tmp_path):
    (file := tmp_path / "p.py").write_text("inject = ['absent']\ndef apply(ctx): pass")
    with pytest.raises(AssertionError, match="p waits for absent"), trying(file):
        pass


def test_an_error_in_the_background_fails_the_test():
    async def fail():
        raise ValueError("later")

    def plugin(ctx):
        ctx.spawn(fail())

    with pytest.raises(ExceptionGroup, match="plugins reported"), trying(plugin) as app:
        app.until(lambda: app.faults)
