"""The arrays that the diagnosis and the replay work on, where values are missing."""

import numpy as np
import pandas as pd

from acb.diagnosis.arrays import (
    Arrays,
    as_text,
    codes,
    examples,
    extreme,
    first_of,
    for_each,
    total,
)


def rows():
    names, tokens = pd.array(["b", None, "a", "b"], "str"), pd.array([5, 7, None, 1], "Int64")
    return Arrays(pd.DataFrame({"name": names, "tokens": tokens}))


def test_picked_rows_keep_their_blanks_and_see_what_is_added():
    s = rows()
    picked = s[np.array([False, True, True, True])][[1, 0]]
    s.add(double=2 * s.tokens)
    np.testing.assert_equal(picked.double, [np.nan, 14])
    assert as_text(picked.name).fillna("blank").tolist() == ["a", "blank"]


def test_a_blank_is_a_group_of_its_own():
    s = rows()
    group = codes(s.name)
    assert (group.tolist(), examples(group).tolist()) == ([0, 1, 2, 0], [0, 1, 2])
    assert total(None, group).tolist() == [2, 1, 1, 2]
    np.testing.assert_equal(extreme(np.fmin, s.tokens, group), [1, 7, np.nan, 1])


def test_a_blank_is_asked_about_as_empty_text_and_the_first_test_wins():
    s = rows()
    assert for_each(s.name, len).tolist() == [1, 0, 1, 1]
    assert first_of({"large": s.tokens > 4, "b": s.name == "b"}).tolist() == [
        "large",
        "large",
        "",
        "b",
    ]
