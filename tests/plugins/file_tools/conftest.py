import asyncio

import pytest

from tether.testing import running
from tether.tools import APPROVAL_REQUEST, Answer
from tether_plugins import approval, fs, jsonl, permissions, search, todo


class Bench:
    """The file tools in a real app, with a user who answers as told."""

    def __init__(self, app):
        self.app = app
        self.cwd = app.session.cwd
        self.asked = []
        self.answer = Answer("rejected")
        self.while_asking = lambda: None
        app.ctx.on(APPROVAL_REQUEST, self._answer)

    async def _answer(self, question, proceed):
        self.asked.append(question.ask)
        self.while_asking()
        return self.answer

    def approve(self, remember=None):
        self.answer = Answer("allowed-once", remember)

    def preset(self, preset):
        self.app.ctx.use(permissions.PERMISSIONS).set_preset(self.app.session, preset)

    def put(self, name, data="x\n"):
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    async def seen(self, name, data="x\n"):
        path = self.put(name, data)
        assert (await self.read(name)).code is None
        return path

    async def call(self, tool, **args):
        return Result(await self.app.call(tool, **args))

    def read(self, path, **more):
        return self.call("read", file_path=str(path), **more)

    def write(self, path, content, **more):
        return self.call("write", file_path=str(path), content=content, **more)

    def edit(self, path, old, new, **more):
        return self.call("edit", file_path=str(path), old_string=old, new_string=new, **more)

    def grep(self, pattern, **more):
        return self.call("grep", pattern=pattern, **more)

    async def glob(self, pattern, **more):
        result = await self.call("glob", pattern=pattern, **more)
        assert result.code is None, result.text
        return [] if result.meta["summary"] == "0 files" else result.text.split("\n")

    async def stop(self):
        self.app.agent.cancel()
        await asyncio.sleep(0)


class Result:
    def __init__(self, call):
        self.text = call.end.message.text
        self.code = call.end.error.code if call.end.error else None
        self.meta = call.meta
        self.state = call.state


@pytest.fixture
def user_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("user").resolve()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
async def tools(user_home):
    async with running(jsonl, permissions, approval, fs, search, todo) as app:
        yield Bench(app)
