"""A formula means what it means in R. r_values/make.R wrote the reference values, with R 4.5."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import design, new_design
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs

FOLDER = Path(__file__).parent / "r_values"
OLD, NEW = (pd.read_csv(FOLDER / f"{name}.csv") for name in ("old", "new"))
TERMS, VALUES = ((FOLDER / f).read_text().splitlines() for f in ("terms.txt", "values.jsonl"))


@pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
@pytest.mark.parametrize("term, values", list(zip(TERMS, VALUES, strict=True)), ids=TERMS)
def test_columns_match_r(term, values):
    expected, data = json.loads(values), OLD.copy()
    built = rs.Lasso.from_formula(f"y ~ {term}", data)._design
    assert list(built.index) == expected["rows"] and data.equals(OLD)
    assert_allclose(built.sample.X, expected["old"], atol=1e-9)
    if expected["new"]:
        new = np.array(expected["new"], float)
        new[np.isnan(new).any(axis=1)] = np.nan
        assert_allclose(new_design(built.spec, NEW), new, atol=1e-9)


def test_learned_breaks_and_codes_stay_for_new_rows():
    """R learns these again from the new rows, which gives an error or a wrong value."""
    for term in ("cut(a, 3)", "as.numeric(factor(k))"):
        built = rs.Lasso.from_formula(f"y ~ {term}", OLD)._design
        assert_allclose(new_design(built.spec, OLD[2:4]), built.sample.X[2:4])


# Each operator's precedence in R's ?Syntax, and its value on plain floats.
OPERATORS = {
    "|": (1, lambda a, b: a != 0 or b != 0),
    "&": (2, lambda a, b: a != 0 and b != 0),
    "<": (4, lambda a, b: a < b),
    "==": (4, lambda a, b: a == b),
    "+": (5, lambda a, b: a + b),
    "-": (5, lambda a, b: a - b),
    "*": (6, lambda a, b: a * b),
}
WITH_A_NUMBER = {
    "/ 4": (6, lambda a: a / 4),
    "%% 3": (7, lambda a: a - 3 * np.floor(a / 3)),
    "%/% 3": (7, lambda a: np.floor(a / 3)),
    "%in% c(0, 2)": (7, lambda a: a in (0, 2)),
    "^ 2": (10, lambda a: a * a),
}
PREFIXES = {"!": (3, lambda a: a == 0), "-": (9, lambda a: -a)}
TREES = st.recursive(
    st.sampled_from(["k", "u", "v", "2.0", "TRUE"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(list(OPERATORS)), inner)
        | st.tuples(inner, st.sampled_from(list(WITH_A_NUMBER)))
        | st.tuples(st.sampled_from(list(PREFIXES)), inner)
    ),
    max_leaves=6,
)


def written(tree, row):
    """The tree's text with only the brackets that R needs, its precedence, and its value."""

    def operand(part, least):
        text, precedence, value = written(part, row)
        return text if precedence >= least else f"({text})", float(value)

    if isinstance(tree, str):
        return tree, 11, {"2.0": 2, "TRUE": 1, **row}[tree]
    if len(tree) == 3:
        rank, apply = OPERATORS[tree[1]]
        (left, a), (right, b) = operand(tree[0], rank + (rank == 4)), operand(tree[2], rank + 1)
        return f"{left} {tree[1]} {right}", rank, apply(a, b)
    if tree[0] in PREFIXES:
        rank, apply = PREFIXES[tree[0]]
        text, a = operand(tree[1], rank)
        return f"{tree[0]} {text}", rank, apply(a)
    rank, apply = WITH_A_NUMBER[tree[1]]
    text, a = operand(tree[0], rank + (rank == 10))
    return f"{text} {tree[1]}", rank, apply(a)


@settings(max_examples=300)
@given(TREES)
def test_random_expressions_follow_rs_precedence(tree):
    texts, _, values = zip(*(written(tree, row) for row in OLD.to_dict("records")))
    found = design(f"y ~ I(as.numeric({texts[0]}) + 0 * a)", OLD).iloc[:, 0]
    assert_allclose(found, np.array(values, float), atol=1e-9)


PIECES = [
    *"abgkmuy.()[],+-*/:^~|&!<=`'\" 012%$\\\né",
    *[
        "I(",
        "log(",
        "ns(",
        "cut(",
        "c(",
        "lag(",
        "offset(",
        "factor(",
        "poly(",
        "scale(",
        "is.na(",
        "C(",
    ],
    *["%in%", "%%", "TRUE", "NA", "np.", "if"],
]


@settings(max_examples=600)
@given(st.sampled_from(["y ~ ", "y ~ a + I(", ""]), st.lists(st.sampled_from(PIECES), max_size=9))
def test_random_text_gives_a_design_or_an_input_error(start, pieces):
    text = start + "".join(pieces)
    text += ")" * (text.count("(") - text.count(")"))
    try:
        with warnings.catch_warnings(action="ignore"):
            assert np.isfinite(design(text, OLD).to_numpy()).all()
    except rs.InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    "terms, message",
    [
        ("a + (1 | g)", "random effect.*factor"),
        ("a + (a || g)", "random effect"),
        ("ti(a)", r"smooth term.*ns\("),
        ("Surv(a, u)", "on the left"),
        ("cbind(a, b)", "matrix of columns"),
        ("a + b > 0", r"single condition.*I\("),
        ("a:offset(b)", "term of its own"),
        ("I(u && v)", "write '&'"),
        ("splines::ns(a, 3)", "package prefix"),
        ("I(a - mean(a))", "center"),
        ("sqrt(k^2, b)", "Cannot evaluate"),
        ("lag(a, -1)", r"lead\("),
    ],
)
def test_what_is_not_supported_is_named(terms, message):
    with pytest.raises(rs.InputError, match=message):
        design(f"y ~ {terms}", OLD)


@pytest.mark.parametrize(
    "term, expected",
    [
        ("lag(a)", lambda d: d.a.shift()),
        ("a.shift(1)", lambda d: d.a.shift()),
        ("a.diff()", lambda d: d.a.diff()),
        ("lead(a, 2, default = 0)", lambda d: d.a.shift(-2, fill_value=0)),
        ("lag(y)", lambda d: d.y.shift()),
        ("center(lag(a))", lambda d: d.a.shift() - d.a.shift()[d.y.notna()].mean()),
    ],
)
def test_a_lag_is_taken_before_rows_are_dropped(table, term, expected):
    data = table.assign(y=table.y.mask(table.index % 15 == 3))
    wanted = expected(data)[data.y.notna()].dropna()
    found = design(f"y ~ {term}", data).iloc[:, 0]
    assert found.index.equals(wanted.index)
    assert_allclose(found, wanted, atol=1e-12)


@pytest.mark.parametrize("method", ["awlasso", "lad_lasso", "svr"])
def test_an_offset_has_a_slope_of_one(table, method):
    data = table.assign(y=table.y + 50 * table.c**2)
    ours, by_hand = (
        rs.fit(formula, data, method)
        for formula in ("y ~ a + b + offset(50 * c^2)", "I(y - 50 * c^2) ~ a + b")
    )
    assert_allclose(ours.predict(data), by_hand.fittedvalues + 50 * data.c**2, atol=1e-6)
    assert_allclose(ours.fittedvalues + ours.resid, data.y)
    assert_allclose(ours.model.endog, data.y)


def test_levels_are_in_code_point_order():
    data = OLD.assign(g=np.resize(["apple", "Zebra", "mango"], len(OLD)))
    assert list(design("y ~ g", data)) == ["g[T.apple]", "g[T.mango]"]


@pytest.mark.parametrize("factor", ["factor(g)", "cut(a, 3)", "relevel(g, 2)", "as.factor(k)"])
def test_a_factor_has_no_order_to_compare_by(factor):
    with pytest.raises(rs.InputError, match="needs an order"):
        design(f"y ~ I({factor} > 'lo')", OLD)


@pytest.mark.parametrize("dtype", [object, "string", "category", "string[pyarrow]"])
def test_a_blank_is_in_a_table_that_has_one(dtype):
    data = pd.DataFrame({"g": pd.Series(["a", None, "b", "1"], dtype=dtype), "y": [1, 2, 3, 5.0]})
    assert design("y ~ I(g %in% c('a', NA))", data).iloc[:, 0].tolist() == [1, 1, 0, 0]
    assert design("y ~ I(g %in% c('a', 1))", data).iloc[:, 0].tolist() == [1, 0, 0, 1]


def test_a_contrast_keeps_a_factors_order_and_named_arguments_may_come_first():
    assert list(design("y ~ C(relevel(g, 'mid'), Sum)", OLD))[0].endswith("[S.mid]")
    assert_allclose(design("y ~ bs(df = 4, a)", OLD), design("y ~ bs(a, df = 4)", OLD))
