import subprocess
import sys
from math import log  # noqa: F401  (a caller's scalar log must not hide the vector one)

import numpy as np
import pandas as pd
import patsy
import pytest
from designs import design
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.formula.columns import quoted


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (".", "a + b + c + g"),
        (". - c", "a + b + g"),
        (". - 1", "a + b + c + g - 1"),
        (".^2", "(a + b + c + g)**2"),
        (".:.", "(a + b + c + g):(a + b + c + g)"),
        ("(. - g)^3", "a*b*c"),
        (". + a:g", "a + b + c + g + a:g"),
        ("a:g", "a:g"),
        ("g/a", "g/a"),
        ("0 + g:factor(c > 0) + b", "0 + g:C(c > 0) + b"),
        ("C(g, Sum) * bs(a, df=4)", "C(g, Sum) * bs(a, df=4)"),
        ("relevel(g, 'mid')", "C(g, Treatment('mid'))"),
        ("as.factor(g) + I(a^2) + abs(b)", "g + I(a**2) + np.abs(b)"),
        ("log(a + 9) + log(b + 9, 2)", "np.log(a + 9) + np.log2(b + 9)"),
        ("scale(a) + center(standardize(b))", "standardize(a, ddof=1) + standardize(b)"),
        ("cr(a, df=3) + poly(b, 2, raw=TRUE)", "cr(a, df=3) + b + I(b**2)"),
        ("`a` +\n Q('b')", "a + b"),
    ],
)
def test_columns_match_patsy(table, ours, theirs):
    expected = patsy.dmatrix(theirs, table, return_type="dataframe")
    expected = expected.drop(columns="Intercept", errors="ignore").to_numpy()
    found = design(f"y ~ {ours}", table).to_numpy()
    assert found.shape == expected.shape
    gaps = np.abs(found[:, :, None] - expected[:, None, :]).max(axis=0)
    assert gaps.min(axis=0).max() < 1e-9 and gaps.min(axis=1).max() < 1e-9


def test_labels_and_terms(table):
    spec = rs.Lasso.from_formula("y ~ a:g + . - c + I(a^2)", table)._design.spec
    assert spec.labels == ["a", "b", "g[T.lo]", "g[T.mid]", "I(a^2)", "a:g[T.lo]", "a:g[T.mid]"]
    assert [spec.terms[t] for t in spec.term_of] == ["a", "b", "g", "g", "I(a^2)", "a:g", "a:g"]


def test_poly_matches_r():
    data = pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 5, 4]})
    expected = np.c_[[-2, -1, 0, 1, 2] / np.sqrt(10), [2, -1, -2, -1, 2] / np.sqrt(14)]
    assert_allclose(design("y ~ poly(x, 2)", data), expected, atol=1e-12)


def test_left_side_is_arithmetic_and_leaves_the_dot(table):
    result = rs.fit("(y - c) / 2 ~ .", table.assign(w=1), "lasso", sample_weight="w")
    assert_allclose(result.fittedvalues + result.resid, (table.y - table.c) / 2)
    assert list(result.params.index) == ["Intercept", "a", "b", "g[T.lo]", "g[T.mid]"]


def test_small_integers_do_not_overflow_or_xor():
    data = pd.DataFrame({"a": np.int8([100, 3, 120]), "y": [1, 2, 3]})
    assert design("y ~ I(a^2)", data).iloc[:, 0].tolist() == [10_000, 9, 14_400]


@pytest.mark.parametrize(
    "formula, message",
    [
        ("y ~ . - typo", "column 'typo'"),
        ("y ~ log(aa)", "column 'aa'.*'a'"),
        ("y ~ lgo(a)", "function 'lgo'"),
        ("y ~ table", "column 'table'"),
        ("y ~ Air.Flow", "column 'Air.Flow'"),
        ("yy ~ a", "column 'yy'"),
        ("y ~ y + a", "'y' is on both sides"),
        ("log(y + 50) ~ y", "both sides"),
        ("a + b", "response"),
        ("y ~ a ~ b", "one '~'"),
        ("y ~ a +", "Cannot read"),
        ("y ~ unit price", "backticks"),
        ("y ~ `a", "unmatched"),
        ("y ~ log(.)", "inside a function"),
        ("y ~ log(a - a)", r"'log\(a - a\)' is -inf"),
        ("y ~ sqrt(a)", r"'sqrt\(a\)' is nan"),
        ("y ~ log(g)", r"'log\(g\)'"),
        ("y ~ a.mean()", "one value for each"),
        ("g ~ a", "'g' must be numeric"),
        ("y ~ relevel(g, 'none')", "none"),
    ],
)
def test_refusals(table, formula, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit(formula, table)


NAMES = ["Air.Flow", "class", "C", "Q", "log", "µg", "温度", "मूल्य", "np", "df", "_v0_", "2nd"]


@pytest.mark.parametrize("name", NAMES)
def test_names_need_no_backticks(table, name):
    found = design(
        f"y ~ {name} + log(b + 9) + bs(c, df=4) + C(g)", table.rename(columns={"a": name})
    )
    assert_allclose(found[name], table.a)


@given(st.lists(st.text(min_size=1) | st.integers(-3, 9), min_size=3, max_size=3, unique_by=str))
def test_any_name_stays_a_name(names):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=names)
    y, a, b = (f"`{str(name).replace('`', '``')}`" for name in names)
    found = design(f"{y} ~ . - {b} + I({a}^2)", data)
    assert found.columns[0] == names[1]
    assert_allclose(found, np.c_[data.iloc[:, 1], data.iloc[:, 1] ** 2])
    assert design(f"{y} ~ {quoted(names[2])}", data).columns[0] == names[2]


def expressions(atoms):
    return st.recursive(
        st.sampled_from(atoms),
        lambda inner: (
            st.builds("{} {} {}".format, inner, st.sampled_from("++--:*"), inner)
            | st.builds("({})".format, inner)
            | st.builds("({})^2".format, inner)
        ),
        max_leaves=7,
    )


@given(expressions(["a", "b", "c", "."]), st.sampled_from(["", " - 1", " + 0 + a", " - 1 + 1"]))
def test_rewriting_keeps_patsys_algebra(expression, tail):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 5)), columns=list("aybcd"))
    spec = rs.Lasso.from_formula(f"y ~ {expression}{tail}", data)._design.spec
    plain = (expression + tail).replace(".", "(a + b + c + d)").replace("^", "**")
    expected = {
        frozenset(f.code for f in t.factors)
        for t in patsy.ModelDesc.from_formula(plain).rhs_termlist
    }
    assert sorted(sorted(t.split(":")) for t in spec.terms) == sorted(
        sorted(t) for t in expected if t
    )
    assert spec.intercept == (frozenset() in expected)


def test_columns_named_like_generated_ones(table):
    params = rs.fit(
        "y ~ . + b:c", table.rename(columns={"a": "Intercept"}).assign(**{"b:c": table.c**2})
    ).params
    assert params.index.is_unique and {"(Intercept)", "`b:c`", "b:c"} <= set(params.index)
    assert params["Intercept"] == pytest.approx(3, abs=0.3)


def test_callers_functions_and_constants(table):
    def shifted(x, by):
        return x + by

    amount, scale = 3, "a variable, not the function"  # noqa: F841
    result = rs.fit("y ~ shifted(a, amount) + scale(b)", table, "lasso", lam=0)
    amount = 100  # noqa: F841
    assert_allclose(result.predict(table), result.fittedvalues)
    assert_allclose(result.fittedvalues, rs.fit("y ~ a + b", table, "lasso", lam=0).fittedvalues)


def test_long_formulas():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 1_501))).add_prefix("x")
    names = list(data.columns[1:])
    assert list(design("x0 ~ " + " + ".join(names), data)) == names
    assert list(design("x0 ~ . - " + " - ".join(names[2:]), data)) == names[:2]


def test_size_limit(table):
    wide = pd.DataFrame(np.zeros((5, 3_000))).add_prefix("x")
    for formula in ("x0 ~ .^2", "x0 ~ .^30", "x0 ~ .:.:."):
        with pytest.raises(rs.InputError, match="max_cells"):
            design(formula, wide)
    for formula in ("y ~ a + b + c", "y ~ factor(a)"):
        with pytest.raises(rs.InputError, match="max_cells=200"):
            design(formula, table, max_cells=200)
    assert design("y ~ factor(a)", table, max_cells=9_000).shape == (90, 89)


def test_pickle_predicts_in_a_new_process(table, tmp_path):
    result = rs.fit("y ~ poly(a, 2) + bs(b, df=4) + np.abs(scale(c)) + g", table, "lasso")
    pd.to_pickle((result, table[:5]), tmp_path / "in")
    script = "import pandas as pd; r, new = pd.read_pickle('in'); r.predict(new).to_pickle('out')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_allclose(pd.read_pickle(tmp_path / "out"), result.fittedvalues[:5])


@pytest.mark.parametrize(
    "term",
    [
        "I(a - a.mean())",
        "I((a - np.median(a)) / np.std(a))",
        "I(a > a.quantile(0.3))",
        "I(a / max(a))",
        "I((day - day.min()).dt.days)",
        "poly(a - a.mean(), 2)",
    ],
)
@pytest.mark.parametrize("blanks", [False, True])
def test_new_rows_get_the_training_rows_summaries(table, term, blanks, tmp_path):
    table["day"] = pd.date_range("2020-01-01", periods=len(table))
    table.loc[table.index[-1], "a"] = np.nan if blanks else 0.1
    result = rs.fit(f"y ~ {term}", table, "lasso", lam=0.0)
    result.save(tmp_path / "m")
    for model in result, rs.load(tmp_path / "m"):
        found = [model.predict(table[k : k + 1]).item() for k in range(5)]
        np.testing.assert_allclose(found, result.fittedvalues[:5])
