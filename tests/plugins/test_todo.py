import pytest

from tether.session import TODO_WRITE, Todo
from tether.session.views import TODOS
from tether.testing import running, use
from tether_plugins import todo


def tasks(*pairs):
    return [{"content": content, "status": status} for content, status in pairs]


async def test_each_write_replaces_the_list():
    first = use("todo_write", todos=tasks(("Read", "in_progress"), ("Fix", "in_progress")))
    async with running(todo) as app:
        await app.send("Go.", first, use("todo_write", todos=tasks((" Test\n", "completed"))), "Done.")
        assert app.session.view(TODOS) == (Todo(content="Test", status="completed"),)
        assert (await app.call("todo_write", todos=[])).state == "done"
        assert app.session.latest(TODO_WRITE).todos == ()


@pytest.mark.parametrize(
    "pairs", [[(" ", "pending")], [("a", "pending"), ("a ", "completed")], [("a", "someday")]]
)
async def test_a_bad_list_is_refused_whole(pairs):
    async with running(todo) as app:
        assert (await app.call("todo_write", todos=tasks(*pairs))).end.error.code == "INVALID_ARGS"
        assert app.session.latest(TODO_WRITE) is None
