import shutil
from dataclasses import replace

import pytest

from tether.host import Home, UsageError
from tether_plugins.launch import project_trust, trust

PATCH = """
- insert:
  - {id: tool, name: ../tools/tool.py}
  - {id: team, include: ../team.yml}
  - {id: g, group: true}
- {id: g, config: [{id: member, name: ../member.py}]}
"""
FILES = [
    ".tether/patch.yml",
    ".tether/plugins/pkg/__init__.py",
    ".tether/plugins/pkg/deep/part.py",
    "included.py",
    "member.py",
    "team.yml",
    "tools/tool.py",
]


@pytest.fixture
def project(place):
    for name in FILES:
        place.plugin(f"project/{name}")
    place.write("project/.tether/patch.yml", PATCH)
    place.write("project/team.yml", "- {id: included, name: ./included.py}")
    return place


def test_a_folder_with_nothing_to_run_needs_no_trust(place):
    place.write("project/.tether/notes.md", "")
    found = project_trust(place.host)
    assert (found.files, found.trusted) == ((), True)


async def test_nothing_runs_until_the_project_is_trusted(project):
    active, (problem,) = await project.outcome(permission="danger-full-access")
    assert (active, project.marker.exists()) == ([], False)
    assert ".tether/patch.yml" in problem
    assert "run `tether` in this folder" in problem

    found = project_trust(project.host)
    assert sorted(str(file.relative_to(project.host.cwd)) for file in found.files) == FILES
    found.grant()
    assert await project.outcome() == (["pkg", "tool", "team", "g"], [])
    (record,) = (project.host.home.config / "trusted").iterdir()
    assert record.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", [*FILES, ".tether/plugins/new.py"])
def test_any_change_withdraws_trust_even_between_the_question_and_the_answer(project, name):
    asked = project_trust(project.host)
    with (project.host.cwd / name).open("a") as file:
        file.write("\n")
    asked.grant()
    assert not project_trust(project.host).trusted


def test_trust_does_not_travel_with_a_copy(project):
    project_trust(project.host).grant()
    copy = shutil.copytree(project.host.cwd, project.path / "copy")
    assert not project_trust(replace(project.host, cwd=copy)).trusted


def test_bytecode_and_a_looping_link_do_not_disturb_trust(project):
    project_trust(project.host).grant()
    project.write("project/.tether/plugins/pkg/__pycache__/x.pyc", "")
    (project.host.cwd / ".tether/plugins/pkg/loop").symlink_to(".")
    assert project_trust(project.host).trusted


async def test_a_broken_patch_that_is_not_trusted_does_not_stop_the_start(place):
    place.write("project/.tether/patch.yml", "[")
    _, (problem,) = await place.outcome()
    assert "not trusted" in problem


def test_a_project_past_the_limit_cannot_be_trusted(project, monkeypatch):
    monkeypatch.setattr(trust, "MAX_FILES", 3)
    with pytest.raises(UsageError, match="limit of 3 files"):
        project_trust(project.host).grant()


async def test_a_home_inside_the_folder_is_not_also_a_project(place):
    place.plugin("project/.tether/plugins/mine.py")
    home = place.host.cwd / ".tether"
    assert await place.outcome(home=Home(home, home)) == (["mine"], [])
