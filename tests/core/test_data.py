import pytest
from hypothesis import given
from hypothesis import strategies as st

from tether.data import FrozenJson, dumps, loads

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(values)
def test_json_survives_a_round_trip(value):
    assert loads(dumps(value)) == value
    assert loads(dumps([FrozenJson(value)])) == [value]


def test_a_lone_surrogate_is_replaced_both_ways_and_a_pair_is_joined():
    assert loads(b'"a\\ud83d"') == "a\ufffd"
    assert loads(dumps({"name": "x\udcb0", "kept": FrozenJson([1])})) == {"name": "x\ufffd", "kept": [1]}
    assert loads(dumps("\ud83d\ude00")) == "😀"


@pytest.mark.parametrize("text", ["{", "NaN", "[" * 5000 + "]" * 5000, b'"\xff"'])
def test_what_is_not_json_raises_value_error(text):
    with pytest.raises(ValueError):  # noqa: PT011
        loads(text)
