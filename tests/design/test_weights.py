import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import robustsel as rs


@pytest.fixture
def uneven():
    rng = np.random.default_rng(0)
    X, sd = rng.normal(size=(300, 10)), np.exp(rng.uniform(-2.5, 1.5, 300))
    return X, 2 * X[:, 3] - X[:, 6], rng.normal(size=300), sd


@pytest.mark.parametrize("method", [rs.AWLasso, rs.Lasso, rs.LADLasso, rs.SparseLTS])
@pytest.mark.parametrize("kind", ["precision", None, "decay", "sampling"])
def test_weights_flag_no_sound_rows_and_hide_no_errors(uneven, method, kind):
    X, mean, noise, sd = uneven
    w = {"decay": 0.97 ** np.arange(300), "sampling": np.round(900 / sd)}.get(kind, sd**-2)
    sd = sd if kind in ("precision", None) else np.ones(300)
    y = mean + sd * (noise + 12 * (np.arange(300) == 150))
    result = method(y, X, sample_weight=w, weight_type=kind if kind != "decay" else None).fit()
    assert 150 in result.outliers and len(result.outliers) <= 9
    assert method is not rs.AWLasso or result.selected == ["x4", "x7"]


@pytest.mark.parametrize("weight_type", ["frequency", "precision", "sampling"])
def test_every_type_gives_weighted_least_squares(uneven, weight_type):
    X, mean, noise, sd = uneven
    result = rs.Lasso(mean + noise, X, sample_weight=sd, weight_type=weight_type).fit(lam=0)
    assert_allclose(result.params, sm.WLS(mean + noise, sm.add_constant(X), sd).fit().params)


@pytest.mark.parametrize("method", ["awlasso", "lasso", "lad_lasso", "sparse_lts", "svr"])
def test_weights_have_no_unit_unless_they_are_frequencies(r_data, method):
    cars, w = r_data("datasets", "mtcars"), np.resize([1, 2, 3], 32)
    fits = [rs.fit("mpg ~ .", cars, method, sample_weight=unit * w) for unit in (1, 0.37, 1_000)]
    for other in fits[1:]:
        assert_allclose(other.fittedvalues, fits[0].fittedvalues, 1e-5)
    even = rs.fit("mpg ~ .", cars, method, sample_weight=np.full(32, 3))
    assert even.fittedvalues.equals(rs.fit("mpg ~ .", cars, method).fittedvalues)


def test_survey_weights_select_no_more_than_others_and_survive_saving(uneven, tmp_path):
    X, mean, noise, sd = uneven
    for declared in (None, "sampling"):
        w = np.round(900 / sd**0.5)
        result = rs.AWLasso(mean + noise, X, sample_weight=w, weight_type=declared).fit()
        assert result.selected == ["x4", "x7"]
    result.save(tmp_path / "m")
    assert rs.load(tmp_path / "m").inference(splits=3).equals(result.inference(splits=3))


def test_refusals(table):
    with pytest.raises(rs.InputError, match="needs one"):
        rs.fit("y ~ .", table, weight_type="sampling")
    with pytest.raises(rs.InputError, match="'precision'"):
        rs.fit("y ~ .", table, sample_weight=table.c**2, weight_type="precise")
