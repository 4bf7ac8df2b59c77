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
    rs.fit("y ~ a * g + b", uneven, method).save(tmp_path / "model", data=False)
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
