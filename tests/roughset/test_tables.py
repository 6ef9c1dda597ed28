"""The forms that a table can take, and those it cannot."""

import numpy as np
import pandas as pd
import pytest

from omsfast import InputError, roughset
from tests.helpers import python

NAN = float("nan")
DECISION = ["p", "q", "q", "p"]
NUMBERS = np.array([[1, 5], [2, 5], [NAN, 6], [2, 6]])
TEXT = [["a", "x"], ["b", "x"], ["?", "y"], ["b", "y"]]


def filled(value):
    return np.where(np.isnan(NUMBERS), value, NUMBERS)


@pytest.mark.parametrize(
    ("table", "missing"),
    [
        (NUMBERS, None),
        (NUMBERS.astype(np.float16), None),
        (NUMBERS * 1e12, None),
        (NUMBERS / 4, None),
        (NUMBERS - 5, "?"),
        (NUMBERS.tolist(), None),
        (filled(-999).astype(np.int16), -999),
        (filled(0).astype(np.uint64), 0),
        (np.ma.masked_equal(filled(9).astype(int), 9), None),
        (TEXT, "?"),
        (np.array(TEXT), "?"),
        ([("a", 1), ("b", 1), (NAN, 2), ("b", 2.0)], None),
        (pd.DataFrame(NUMBERS), None),
        (pd.DataFrame(NUMBERS).astype("Int64"), None),
        (pd.DataFrame(TEXT).replace("?", None).astype("string"), None),
        (pd.DataFrame(TEXT).replace("?", None).astype("category"), None),
        (
            pd.DataFrame(
                {"day": pd.to_datetime(["2020", "2021", None, "2021"]), "n": [1, 1, 2, 2]}
            ),
            None,
        ),
    ],
)
def test_every_form_gives_one_answer(table, missing):
    region = roughset.positive_region(table, pd.Series(DECISION), missing=missing)
    assert region.tolist() == [True, True, False, False]
    assert roughset.tolerance_class(table, 2, [0], missing=missing).tolist() == [0, 1, 2, 3]


def test_a_marker_is_a_value_by_default():
    assert roughset.dependency(TEXT, DECISION) == 1


@pytest.mark.parametrize(
    "values", [[2**62, 2**62 + 1], [-(2**31), 2**31 - 1], [0, 2**32], [0, np.inf], [True, False]]
)
def test_extreme_values_stay_apart(values):
    assert roughset.dependency(np.array(values)[:, None], [0, 1]) == 1


@pytest.mark.parametrize("marker", [0, 1, "in", "out"])
def test_no_marker_touches_a_concept(marker):
    assert roughset.lower_approximation([[5], [6]], [True, False], missing=marker).tolist() == [
        True,
        False,
    ]


def test_tables_that_say_nothing():
    for table in np.empty((4, 0)), np.full((4, 2), NAN):
        assert roughset.dependency(table, DECISION) == 0
        assert roughset.reducts(table, DECISION) == [[]]
        assert not roughset.relevance(table, DECISION).any()


def test_continuous_columns_are_refused_by_name(rng):
    frame = pd.DataFrame({"rooms": [1.5, 2.5] * 10, "price": rng.random(20)})
    with pytest.raises(InputError, match=r"column 'price' looks continuous.*discretise"):
        roughset.reduct(frame, range(20))
    with pytest.raises(InputError, match="column 1 looks continuous"):
        roughset.relevance(frame.to_numpy(), range(20))
    with pytest.raises(InputError, match="the decision looks continuous"):
        roughset.dependency(frame, frame["price"], [0])
    assert roughset.dependency(roughset.discretise(frame), frame["rooms"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: roughset.reduct([[1, 2], [3]], [0, 1]), "rows of equal length"),
        (lambda: roughset.reduct([], []), "one or more rows"),
        (lambda: roughset.reduct([[[1], 2], [3, 4]], [0, 1]), "column 0 must hold single values"),
        (lambda: roughset.reduct(TEXT, "class"), "one class for each of the 4 rows"),
        (lambda: roughset.reduct(TEXT, [0, 1, None, 0]), "decision of row 2 is missing"),
        (lambda: roughset.reduct(TEXT, DECISION, missing=["?"]), "missing must be one value"),
        (lambda: roughset.reducts(TEXT, DECISION, limit=0), "limit must be"),
        (lambda: roughset.dependency(TEXT, DECISION, [2]), "from 0 to 1, not 2"),
        (lambda: roughset.dependency(TEXT, DECISION, 1), "list of column positions"),
        (lambda: roughset.classes(NUMBERS), "row 2 has a missing value"),
        (lambda: roughset.lower_approximation(TEXT, [0, 2]), "True or False for each row"),
        (lambda: roughset.relevance(TEXT, DECISION, [0]), "each of the 2 columns"),
        (lambda: roughset.relevance(TEXT, DECISION, [0, -1]), "from 0"),
        (lambda: roughset.discretise(TEXT), "only rows of numbers"),
        (lambda: roughset.discretise([1.0, 2.0]), "rows, columns"),
        (lambda: roughset.discretise(NUMBERS, 1), "bins must be"),
        (lambda: roughset.discretise(NUMBERS, [[2, 1], [1]]), "rising cuts"),
        (lambda: roughset.discretise(NUMBERS, 2, "entropy"), "method must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_it_needs_neither_pandas_nor_images():
    code = """
        import sys
        from omsfast import roughset
        print(roughset.reduct([["a"], ["b"]], [0, 1]), {"pandas", "PIL"} & set(sys.modules))
    """
    assert python(code).strip() == "[0] set()"
