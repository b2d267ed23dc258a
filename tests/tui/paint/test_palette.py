import pytest
from textual.theme import BUILTIN_THEMES

from tether_tui.paint import Line, Markdown, Palette


def palette(name="textual-dark", **options):
    theme = BUILTIN_THEMES[name]
    return Palette({**theme.to_color_system().generate(), **theme.variables}, **options)


@pytest.mark.parametrize("theme", BUILTIN_THEMES)
def test_states_differ_in_every_theme(theme):
    roles = ["body", "muted", "success", "error", "added-word", "removed-word", "selected"]
    assert len(set(map(palette(theme).style, roles))) == len(roles)


def test_without_colour_roles_fall_back_on_attributes():
    plain = palette(color=False)
    assert plain.style("muted").dim
    assert plain.style("added-word").reverse
    assert plain.style("selected").reverse


@pytest.mark.parametrize("width", [3, 20])
def test_a_strip_is_exactly_as_wide_as_asked(width):
    assert palette().strip(Line("你好\t!").clip(20), width).cell_length == width


def test_an_open_fence_is_highlighted_when_painted():
    (row,) = Markdown().rows("```python\nimport os", 20)
    styles = {segment.text: segment.style for segment in palette().strip(row, 20)}
    assert styles["import"].color == palette().style("keyword").color
