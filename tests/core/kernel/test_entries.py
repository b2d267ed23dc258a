from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tether.kernel import InvalidConfig
from tether.kernel.entries.compose import compose, expand_includes
from tether.kernel.entries.document import PatchError, parse_document
from tether.kernel.entries.expression import Expression
from tether.kernel.entries.rows import read_patches, walk

BASE = """\
- insert:
    - {id: a, name: pkg.a, config: {x: 1, y: 2}}
    - id: g
      group: true
      config:
        - {id: b, name: ./b.py}
"""
BOMB = "- &a0 [xxxxxxxx]\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
TOWER = "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(300))


@pytest.fixture
def layers(tmp_path):
    def layers(*texts):
        patches = []
        for index, text in enumerate(texts):
            file = tmp_path / f"{index}.yml"
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
            patches += read_patches(file)
        return expand_includes(compose(patches))

    return layers


def ids(composition):
    return [row.id for row in walk(composition.rows)]


def test_a_key_replaces_the_whole_value_and_remembers_its_line(layers, tmp_path):
    row = layers(BASE, "\n- id: a\n  name: pkg.a\n  config: {x: 3}").rows[0]
    assert row.config == {"x": 3}
    assert (row.origin, row.origins["config"]) == ((tmp_path / "0.yml", 2), (tmp_path / "1.yml", 4))


def test_later_patches_reach_inserted_rows_and_groups(layers, tmp_path):
    tree = layers(BASE, "- {id: g, insert: [{id: c, name: c.py}]}\n- {id: c, disabled: true}")
    assert [(row.name, row.disabled) for row in tree.rows[1].children] == [
        (tmp_path / "b.py", False),
        (tmp_path / "c.py", True),
    ]


def test_a_new_config_replaces_the_members_of_a_group(layers):
    tree = layers(BASE, "- {id: g, config: [{id: c, name: c}]}\n- insert: [{id: b, name: b}]")
    assert (ids(tree), tree.warnings) == (["a", "g", "c", "b"], [])


@pytest.mark.parametrize(
    ("patch", "warning"),
    [
        ("{disabled: true}", "no `id`"),
        ("{id: z, disabled: true}", "no row has the id 'z'"),
        ("{id: a, name: other, disabled: true}", "cannot rename"),
        ("{id: a, insert: [{name: c}]}", "'a' is not a group"),
        ("{id: a, group: true}", "what kind of row"),
        ("{insert: [{id: b, name: c}]}", "the id 'b' is taken"),
        ("{id: g, config: {x: 1}}", "lists its rows"),
    ],
)
def test_a_patch_that_cannot_apply_warns_and_changes_nothing(layers, patch, warning):
    tree = layers(BASE, f"- {patch}")
    assert tree.rows == layers(BASE).rows
    (only,) = tree.warnings
    assert "1.yml:1: skipped: " in only
    assert warning in only


def test_rows_without_ids_get_distinct_and_stable_ones(layers):
    text = "- insert: [{name: a, config: 1}, {name: a, config: 2}]"
    assert ids(layers(text)) == ids(layers(text))
    assert len(set(ids(layers(text)))) == 2


def test_no_patch_reaches_into_an_include(layers, tmp_path):
    (tmp_path / "team.yml").write_text("- {id: a, name: team.a}")
    tree = layers(BASE, "- insert: [{id: t, include: team.yml}]\n- {id: t/a, disabled: true}")
    assert ids(tree) == ["a", "g", "b", "t", "t/a"]
    assert len(tree.warnings) == 1
    (tmp_path / "team.yml").write_text("- {include: team.yml}")
    with pytest.raises(PatchError, match="includes itself"):
        layers("- insert: [{include: team.yml}]")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(layers, encoding):
    assert layers(f"\n{BASE}\n".replace("\n", "\r\n").encode(encoding)) == layers(BASE)


def test_a_file_of_comments_is_an_empty_layer(layers):
    assert layers("# nothing yet\n", "") == ((), [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id: a", ":1: expected a list"),
        ("- id: a\n- b", ":2: a row must be a mapping"),
        ("- id: a\n  disable: true", ":2: unknown key 'disable'"),
        ("- id: a\n  disabled: 'no'", ":2: `disabled` must be true, false"),
        ("- id: a\n  config: 1\n  config: 2", ":3: the key 'config' is given twice"),
        ("- id: a\n\tconfig: 1", ":2: found a tab"),
        ("- insert:\n\t- id: a", ":2: .*indent with spaces"),
        ("- insert:\n  - id: a", ":2: a new row needs exactly one of"),
        ("- config: 2025-13-01", ":1: month must be"),
        ("- config: !!js process.env.X", ":1: !!js is not supported"),
        ("- config: !!python/name:os.getcwd ''", ":1: could not determine a constructor"),
        ("- config: !expr open('x')", ":1: .*not a call"),
        ("- config: !expr cwd.__class__", ":1: .*private attribute"),
        ("- config: !expr HOME", ":1: unknown name 'HOME'"),
        (b"- id: a\n- id: caf\xe9 x", ":2: .*UTF-8"),
        ("- &a [*a]", ":1: .*contains itself"),
        pytest.param("[" * 500_000, "limit of 200", id="deep"),
        pytest.param(TOWER, "limit of 200", id="deep-by-aliases"),
        pytest.param(BOMB, "1 MB once its aliases", id="large-by-aliases"),
        pytest.param("#" * 1_100_000, "limit of 1 MB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(layers, text, message):
    with pytest.raises(PatchError, match=message):
        layers(text)


PIECES = [*"[]{},\n'|", ": ", "- ", "? ", "  ", "a", "1", "&a ", "*a ", "<<: ", "!expr "]
TAGS = [f"!!{tag} " for tag in ("map", "seq", "set", "int", "bool", "float", "timestamp", "binary", "omap")]


@given(st.lists(st.sampled_from(PIECES + TAGS)).map("".join))
def test_any_text_is_read_or_refused_cleanly_whatever_its_line_ends(text):
    def outcome(data):
        try:
            return repr(parse_document(data, Path("patch.yml")))
        except PatchError as error:
            return str(error)

    assert outcome(text.replace("\n", "\r\n").encode()) == outcome(text.encode())


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("env.A", "1"),
        ("env['B'] or cwd + '/x'", "/w/x"),
        ("env.B and env.B.real", None),
        ("'A' in env and not env.B", True),
        ("1 if cwd not in ['/w'] else 2", 2),
        ("cwd != '/w'", False),
    ],
)
def test_an_expression_means_what_it_would_in_python(source, value):
    assert Expression(source).evaluate({"env": {"A": "1"}, "cwd": "/w"}) == value


def test_an_expression_that_fails_quotes_itself():
    with pytest.raises(InvalidConfig, match=r"cannot evaluate !expr env\.B \+ 'x'"):
        Expression("env.B + 'x'").evaluate({"env": {}})
