"""The one splicer."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurovec.edit.replacement import Replacement, insertion, splice


@pytest.mark.parametrize(
    ("replacements", "expected"),
    [
        ([], b"abcdef"),
        ([Replacement(4, 6, b""), Replacement(0, 1, b"AA")], b"AAbcd"),
        ([Replacement(0, 3, b"x"), Replacement(3, 6, b"y")], b"xy"),
        ([insertion(6, b">"), insertion(0, b"<")], b"<abcdef>"),
        ([insertion(2, b"z"), insertion(2, b"a")], b"abzacdef"),
        ([Replacement(2, 4, b"-"), insertion(4, b")"), insertion(2, b"(")], b"ab(-)ef"),
    ],
)
def test_offsets_are_those_of_the_original_text(replacements, expected):
    assert splice(b"abcdef", replacements) == expected


@pytest.mark.parametrize(
    "ranges",
    [[(0, 3), (2, 4)], [(1, 5), (3, 3)], [(1, 2), (1, 2)], [(0, 6), (2, 3)], [(5, 7)], [(3, 2)], [(-1, 0)]],
)
def test_a_conflict_or_a_range_outside_the_text_is_refused(ranges):
    with pytest.raises(ValueError, match="overlaps"):
        splice(b"abcdef", [Replacement(start, end, b"x") for start, end in ranges])


@given(
    st.lists(st.tuples(st.binary(min_size=1, max_size=4), st.none() | st.binary(max_size=4))), st.randoms()
)
def test_only_the_replaced_pieces_change_in_any_order(pieces, random):
    text, replacements = b"", []
    for old, new in pieces:
        if new is not None:
            replacements.append(Replacement(len(text), len(text) + len(old), new))
        text += old
    random.shuffle(replacements)
    assert splice(text, replacements) == b"".join(old if new is None else new for old, new in pieces)


def test_a_replacement_can_be_sent_to_a_worker():
    copy = pickle.loads(pickle.dumps(Replacement(1, 2, b"x")))
    assert isinstance(copy, Replacement) and copy == (1, 2, b"x")
