from dataclasses import replace
from textwrap import dedent

import pytest

from tether.host import Home, Host
from tether.kernel import TREE
from tether_plugins.launch import launch, layers

RECORDER = """\
from pathlib import Path
from tether.kernel import Service
Path({marker!r}).touch()
def apply(ctx, config):
    ctx.provide(Service(ctx.fiber.name), config)
"""


class Place:
    """A home, a project and a built-in layer of their own, so the shipped rows play no part."""

    def __init__(self, path):
        self.path = path
        self.marker = path / "imported"
        self.host = Host(Home(path / "home", path / "home"), path / "project", {"COLOUR": "red"})
        self.host.cwd.mkdir()

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(text))
        return file

    def plugin(self, name):
        """One that leaves a mark when imported, and provides its config under its row's id."""
        return self.write(name, RECORDER.format(marker=str(self.marker)))

    def launch(self, extra=(), **options):
        return launch(replace(self.host, **options), extra=extra)

    async def outcome(self, **options):
        async with self.launch(**options) as root:
            return [fiber.name for fiber in root.fiber.children if fiber.active], root.use(TREE).problems()


@pytest.fixture
def place(tmp_path, monkeypatch):
    place = Place(tmp_path)
    monkeypatch.setattr(layers, "DEFAULT", place.write("shipped/default.yml", ""))
    return place
