"""What a user of statsmodels reaches for."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.api import METHODS

FIGURES = ("rsquared", "df_model", "df_resid", "bic")


def test_an_unpenalised_fit_has_statsmodels_figures(table):
    w = np.linspace(0.5, 2, 90)
    for peer, options in (
        (smf.ols("y ~ g + a", table), {}),
        (smf.wls("y ~ g + a", table, weights=w), {"sample_weight": w, "weight_type": "precision"}),
    ):
        ours, theirs = rs.fit("y ~ g + a", table, "lasso", lam=0, **options), peer.fit()
        assert_allclose(*([getattr(r, name) for name in FIGURES] for r in (ours, theirs)))
        assert ours.model.exog_names == peer.exog_names and ours.model.formula == peer.formula
        assert_allclose(np.c_[ours.model.endog, ours.model.exog], np.c_[peer.endog, peer.exog])


def test_the_figures_are_of_the_kept_rows_and_survive_saving(table, tmp_path):
    result = rs.fit("y ~ .", table.assign(y=table.y + 50 * (table.index < 9)))
    assert result.df_resid == 81 - result.df_model - 1 and result.rsquared > 0.95
    for data in (True, False):
        result.save(tmp_path / "model", data=data)
        loaded = rs.load(tmp_path / "model")
        assert_allclose(*([getattr(r, name) for name in FIGURES] for r in (loaded, result)))


def test_the_model_of_a_loaded_result_fits_again(table, tmp_path):
    result = rs.fit("y ~ .", table, "lasso", penalty_factor={"c": 0}, criterion="cv", cv=4)
    result.save(tmp_path / "model")
    assert_allclose(rs.load(tmp_path / "model").model.fit().params, result.params)


@pytest.mark.parametrize("name", ["bse", "pvalues", "conf_int"])
def test_naive_errors_point_to_inference(table, name):
    with pytest.raises(AttributeError, match=r"inference\(\)"):
        getattr(rs.fit("y ~ .", table), name)


def test_the_short_summary_says_how_to_see_all():
    made = rs.datasets.contaminated(300, 30, share=0.1)
    result = rs.fit("y ~ .", made.data, penalty="lasso", lam=0)
    short, whole = (str(result.summary(most)) for most in (15, None))
    assert "max_rows=None" in short and "max_rows" not in whole
    firsts = {line.split()[0] for line in whole.splitlines() if line}
    assert {*result.selected, *map(str, result.outliers)} <= firsts


@pytest.mark.parametrize("method", METHODS)
def test_a_summary_prints_on_any_console(table, method):
    data = table.assign(y=table.y + 50 * (table.index < 20)).rename(columns={"a": "a" * 60})
    assert str(rs.fit("y ~ .", data, method, cv=3).summary()).isascii()
