import pytest

from tether_tui.cli.config import show_config


def test_it_shows_who_set_what_and_imports_nothing(place, capsys):
    plugin = place.plugin("home/plugins/notes.py")
    patch = place.write(
        "home/patch.yml", "- id: notes\n  config: {max_tokens: 3, key_env: MY_KEY}\n- id: nope"
    )
    assert show_config(place.host) == 0
    out, err = capsys.readouterr()
    assert [" ".join(line.split()) for line in out.splitlines() if "# screen.yml" not in line] == [
        f"notes: {plugin} # {plugin}",
        f'config: {{max_tokens: 3, key_env: "MY_KEY"}} # {patch}:2',
    ]
    assert err == f"warning: {patch}:3: skipped: no row has the id 'nope'\n"
    assert not place.marker.exists()


@pytest.mark.parametrize(
    "config",
    [
        "{api_key: hunter2}",
        "{providers: [{apiKey: hunter2}]}",
        "{headers: {X-Thing: hunter2}}",
        "{url: 'https://me:hunter2@example.invalid/v1'}",
        "{url: 'https://example.invalid/v1?sig=hunter2'}",
        "{args: [--token, hunter2]}",
        "{args: [--api-key=hunter2]}",
        "{note: sk-hunter2hunter2}",
        """{token: !expr "env.TOKEN or 'hunter2'"}""",
    ],
)
def test_secrets_are_masked(place, capsys, config):
    place.write("home/patch.yml", f"- insert: [{{name: a, config: {config}}}]")
    show_config(place.host)
    out = capsys.readouterr().out
    assert "***" in out
    assert "hunter2" not in out


def test_control_characters_do_not_reach_the_terminal(place, capsys):
    place.write("home/patch.yml", r'- insert: [{id: "a\e[2J", name: a}]')
    show_config(place.host)
    assert capsys.readouterr().out.splitlines()[-1].startswith(r"a\x1b[2J: a")
