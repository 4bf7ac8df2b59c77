import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from real_tables import numeric_table

import robustsel as rs
from robustsel.cells import learning, marginals, model, noise


def named(X, y=None):
    y = np.random.default_rng(1).normal(size=len(X)) if y is None else y
    found = rs.Lasso(y, X).fit().cells.query("column != 'y'")
    return {(row, int(column[1:]) - 1) for row, column in zip(found.row, found.column)}


def near_copies(rng, n=400):
    return rng.normal(size=(n, 1)) + 0.25 * rng.normal(size=(n, 6))


def flipped_signs(rng):
    X = near_copies(rng)
    rows = np.flatnonzero(np.abs(X[:, 2]) > 1.2)[:30]
    X[rows, 2] *= -1
    return len(named(X) ^ {(row, 2) for row in rows}) <= 3


def long_tails(rng):
    shape = 1_000, 3
    X = np.c_[rng.lognormal(0, 1.5, shape), rng.standard_t(3, shape), rng.poisson(0.7, shape)]
    return len(named(X)) <= 6


def mostly_zero(rng):
    X = rng.normal(50, 5, (400, 3)) * (rng.random((400, 3)) < 0.15)
    X[0, 0] = 500
    return named(X) == {(0, 0)}


def a_giant_row(rng):
    X = near_copies(rng)
    X[0] += 9
    X[1] += 30 + rng.normal(size=6) / 3
    return not any(row < 2 for row, _ in named(X))


def borne_out(rng):
    X = rng.normal(size=(300, 3))
    X[0, 0] = 8.7
    y = 2 * X[:, 0] + rng.normal(size=300)
    X[1, 0] = 8.7
    return {cell for cell in named(X, y) if cell[0] < 2} == {(1, 0)}


def small_slips_among_copies(rng):
    X = rng.normal(size=(300, 1)) + 0.01 * rng.normal(size=(300, 4))
    X[:3, 0] += 0.3
    return not named(X)


def scattered_errors(rng):
    X, bad = rng.normal(size=(150, 200)), rng.random((150, 200)) < 0.03
    X += bad * rng.choice([-1, 1], X.shape) * rng.uniform(5, 15, X.shape)
    found, truth = named(X), set(zip(*np.nonzero(bad)))
    return len(truth - found) < 0.025 * len(truth) and len(found - truth) < 0.0012 * X.size


def real_skewed_columns(rng):
    """High errors hide in the long tails of College, but its applications belie them."""
    train, test = numeric_table("College")[:500], numeric_table("College")[500:]
    numeric = train.columns[:-1][train.nunique()[:-1] > 10]
    errors = (rng.random((500, len(numeric))) < 0.03) * rng.uniform(5, 15, (500, len(numeric)))
    spoiled = train + pd.DataFrame(errors, columns=numeric).mul(train.std()).fillna(0)
    clean, mended = (
        (rs.fit("y ~ .", frame, repair=frame is spoiled).predict(test) - test.y).std()
        for frame in (train, spoiled)
    )
    return mended < 1.1 * clean


@pytest.mark.parametrize(
    "case, module, name, off",
    [
        (long_tails, noise, "TAILS", (1e3,)),
        (mostly_zero, marginals, "COMMON_VALUE", 1),
        (a_giant_row, model, "EXTRAPOLATION", 0),
        (flipped_signs, learning, "MASKING_SHARE", 1),
        (scattered_errors, model, "ODD", 9),
    ],
)
def test_each_rule_earns_its_place(monkeypatch, request, case, module, name, off):
    noise._mixtures.cache_clear()
    request.addfinalizer(noise._mixtures.cache_clear)
    assert case(np.random.default_rng(0))
    monkeypatch.setattr(module, name, off)
    noise._mixtures.cache_clear()
    assert not case(np.random.default_rng(0))


@pytest.mark.parametrize("case", [borne_out, small_slips_among_copies, real_skewed_columns])
def test_a_cell_is_set_against_the_rest_of_its_row(case):
    assert case(np.random.default_rng(0))


@pytest.mark.parametrize("column", [0, 2])
def test_a_blank_does_not_hide_the_wrong_cells_of_other_rows(column):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(near_copies(rng)).add_prefix("x").assign(y=rng.normal(size=400))
    rows = data.index[data.x2.abs() > 1.2][:30]
    data.loc[rows, "x2"] *= -1
    data.iloc[-1, column] = np.nan
    found = rs.fit("y ~ .", data, missing="impute").cells.query("column == 'x2'")
    assert len(set(found.row) ^ set(rows)) <= 3


def test_blanks_do_not_hide_the_wrong_cells_of_a_real_table():
    data, rng = numeric_table("College"), np.random.default_rng(0)
    numeric = data.columns[:-1][data.nunique()[:-1] > 10]
    shape = len(data), len(numeric)
    errors = (rng.random(shape) < 0.03) * rng.uniform(5, 15, shape)
    data = data + pd.DataFrame(errors, columns=numeric).mul(data.std()).fillna(0)
    holed = pd.concat([data, data[:1].assign(**dict.fromkeys(numeric, np.nan))], ignore_index=True)
    whole, found = (
        set(rs.fit("y ~ .", frame, missing="impute").cells.set_index(["row", "column"]).index)
        for frame in (data, holed)
    )
    planted = {(data.index[i], numeric[j]) for i, j in np.argwhere(errors)}
    for listed in (whole, found):
        assert len(listed & planted) > 0.8 * max(len(planted), len(listed))
    assert len(whole ^ found) <= 0.05 * len(whole)


def test_the_swapped_height_and_weight_in_davis(r_data):
    result = rs.fit("repwt ~ sex + log(weight) + height + repht", r_data("carData", "Davis"))
    worst = result.cells[:2].set_index("column")
    assert set(worst.row) == {12} and worst.value.to_dict() == {"height": 57, "weight": 166}
    assert_allclose(worst.expected[["height", "weight"]], [166, 57], atol=4)
    assert "suspect" in str(result.summary())


@pytest.mark.parametrize("left", ["y", "log(y)"])
def test_a_response_is_named_in_its_own_units(table, left):
    data = table.assign(y=table.y + 30 if left == "y" else np.exp(table.y / 10 + 3))
    found = rs.fit(f"{left} ~ .", data.assign(y=data.y.mask(data.index == 4, 300))).cells
    assert found.iloc[0, :3].tolist() == [4, "y", 300]
    assert found.expected[0] == pytest.approx(data.y[4], rel=0.05)


def test_repair_comes_before_a_transform_and_leaves_codes_and_new_rows_alone(table):
    data = table.assign(a=table.a + 9, k=np.r_[999, np.resize([1, 2, 3], 89)])
    data.loc[5, "a"] = -999
    result = rs.fit("y ~ log(a) + b + g + factor(k)", data, repair=True)
    assert result.cells.query("column != 'y'").row.tolist() == [5]
    assert "factor(k)[T.999]" in result.params and 0 < result.weights[5] < 0.2
    far = result.predict(data[:1].assign(b=1e3))
    assert far[0] == pytest.approx(result.params["b"] * 1e3, rel=0.02)


def test_the_map_of_a_large_table_shows_its_worst_cells():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 60))
    X[400, 50], X[300, 55], X[200:260, 40] = 17.3, -17.3, np.nan
    ax = rs.Lasso(rng.normal(size=500), X, missing="impute").fit().plot_cells()
    rows, columns = ([t.get_text() for t in a.get_ticklabels()] for a in (ax.yaxis, ax.xaxis))
    shown = pd.DataFrame(ax.collections[0].get_array().reshape(len(rows), -1), rows, columns)
    assert shown.shape == (40, 30) and "40 of 500 rows" in ax.get_title("left")
    assert [shown.x51["400"], shown.x56["300"], shown.x41["200"]] == [1, 2, 3]
