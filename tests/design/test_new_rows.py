import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustsel as rs

LEVELS = {"lo": 0.5, "mid": 0.3, "hi": 0.2}


@pytest.fixture
def uneven(table):
    g = np.repeat(list(LEVELS), [45, 27, 18])
    return table.assign(g=g, y=table.y - 4 * (table.g == "hi") + 4 * (g == "hi"))


@pytest.mark.parametrize("method", ["awlasso", "lad_lasso", "causal"])
def test_only_the_selected_columns_are_read(table, method):
    data = table.assign(h=np.resize(["p", "q"], 90))
    result = rs.fit("y ~ a + b + g + exp(c) + h", data, method)
    assert not {"exp(c)", "h[T.q]"} & set(result.selected)
    for new in (data[["a", "b", "g"]], data.assign(c=np.nan, h="other"), data.assign(c=1e9)):
        assert_allclose(result.predict(new), result.predict())


@pytest.mark.parametrize("value", [-9.0, -10.0, np.inf])
def test_a_row_that_cannot_be_computed(table, value):
    result = rs.fit("y ~ log(a + 9) + b", table)
    with pytest.warns(rs.DataWarning, match=r"1 of 90 rows.*'log\(a \+ 9\)' in row 4"):
        predicted = result.predict(table.assign(a=table.a.mask(table.index == 4, value)))
    assert_allclose(predicted, result.fittedvalues.mask(table.index == 4))


@pytest.mark.parametrize("method", ["lasso", "svr"])
def test_an_unseen_level(uneven, method, tmp_path):
    rs.fit("y ~ a * g + b", uneven, method).save(tmp_path / "model", data=method == "svr")
    result, new = rs.load(tmp_path / "model"), uneven[:3].assign(g=["lo", "other", None])
    with pytest.raises(rs.InputError, match="'g' has the level 'other'.*unseen="):
        result.predict(new)
    assert result.predict(new, unseen="nan").isna().tolist() == [False, True, True]
    mean = sum(share * result.predict(new.assign(g=g))[1] for g, share in LEVELS.items())
    assert_allclose(result.predict(new, unseen="mean"), [result.predict(new[:1])[0], mean, np.nan])


def test_long_codes_stay_apart(table):
    codes = 2**60 + pd.factorize(table.g, sort=True)[0]
    for column in (codes, pd.array(codes), codes.astype(object)):
        result = rs.fit("y ~ a + b + factor(g)", table.assign(g=column), "lasso")
        expected = rs.fit("y ~ a + b + g", table, "lasso").fittedvalues
        assert_allclose(result.predict(table.assign(g=column)), expected)


@pytest.mark.parametrize("formula", ["y ~ soil * when", "y ~ soil + when"])
@pytest.mark.parametrize("options", [{}, {"method": "lasso", "lam": 0.0}])
def test_a_combination_that_the_data_cannot_settle_is_unseen(formula, options, tmp_path):
    cells = [("bare", "never", 0), ("lime", "early", 4), ("lime", "late", 7), ("ash", "early", 9)]
    data = pd.DataFrame([*cells, ("ash", "late", 12)] * 30, columns=["soil", "when", "y"])
    data["y"] += np.random.default_rng(0).normal(size=150) / 3
    new = pd.DataFrame({"soil": ["bare", "ash", "ash"], "when": ["early", "never", "late"]})
    for order in (["ash", "bare", "lime"], ["bare", "lime", "ash"]):
        result = rs.fit(formula, data.assign(soil=pd.Categorical(data.soil, order)), **options)
        result.save(tmp_path / "model", data=False)
        for own in (result, rs.load(tmp_path / "model")):
            with pytest.raises(rs.InputError, match="soil = 'bare', when = 'early'.*unseen="):
                own.predict(new)
            assert_allclose(own.predict(new, unseen="nan"), [np.nan, np.nan, 12], atol=0.3)
            assert_allclose(own.predict(new, unseen="mean"), [6.4, 6.4, 12], atol=0.3)


def test_an_empty_cell_is_settled_unless_its_interaction_is_fitted():
    data = pd.DataFrame([("a", "u", 0), ("a", "v", 2), ("b", "u", 5)] * 9, columns=["g", "h", "y"])
    data["y"] += np.resize([-0.1, 0.1], 27)
    new = {"g": ["b"], "h": ["v"]}
    assert rs.fit("y ~ g + h", data, "lasso", lam=0).predict(new)[0] == pytest.approx(7, abs=0.1)
    with pytest.raises(rs.InputError, match="combination"):
        rs.fit("y ~ g:h", data, "lasso", lam=0).predict(new)


def test_new_rows_follow_the_training_rows_order(tmp_path):
    size = pd.Categorical(["lo", "mid", "hi"] * 9, ["lo", "mid", "hi"], ordered=True)
    data = pd.DataFrame({"size": size, "y": [0, 5, 5] * 9 + np.resize([-0.1, 0.1], 27)})
    rs.fit("y ~ I(size > 'lo')", data, lam=0).save(tmp_path / "model")
    found = rs.load(tmp_path / "model").predict({"size": ["hi", "lo", "mid"]})
    assert_allclose(found, [5, 0, 5], atol=0.1)
