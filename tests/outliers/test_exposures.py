"""Exposures and sample weights that are far too large."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import robustsel as rs
from robustsel.outliers.settings import SETTINGS

FORMULA = "y ~ x + offset(log(years))"
MISTAKES = {"code": lambda t: 999, "days": lambda t: 365 * t, "months": lambda t: 12 * t}


def claims(seed, mistake="days", rows=2_000):
    """The rate is exp(x / 3 - 1.5), and every 25th exposure is wrong."""
    rng, wrong = np.random.default_rng(seed), np.arange(rows) % 25 == 0
    x, years = rng.normal(size=rows), rng.uniform(0.3, 2, rows)
    y = rng.poisson(years * np.exp(x / 3 - 1.5))
    years = np.where(wrong, MISTAKES[mistake](years), years)
    return pd.DataFrame({"y": y, "x": x, "years": years, "site": rng.integers(5, size=rows)}), wrong


def assert_rates(result, data, wrong):
    new = data[~wrong]
    expected = new.years * np.exp(new.x / 3 - 1.5)
    assert np.abs(np.log(result.predict(new) / expected)).mean() < 0.15


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_they_are_flagged_and_the_rates_stay(family, mistake, seed):
    data, wrong = claims(seed, mistake)
    if family == "tweedie":
        data["y"] = np.random.default_rng(seed).gamma(2 * data.y, 0.5)
    result = rs.fit(FORMULA, data, family=family)
    flagged = data.index.isin(result.outliers)
    assert flagged[wrong].all() and flagged[~wrong].sum() <= 2
    assert_rates(result, data, wrong)


def test_without_the_rule_the_rates_are_far_too_low(monkeypatch):
    monkeypatch.setattr(SETTINGS, "exposure_evidence", np.inf)
    assert rs.fit(FORMULA, claims(0, "months")[0], family="poisson").params["Intercept"] < -1.75


@pytest.mark.parametrize("how", ["absorbed", "dask", "gam", "groups", "long"])
def test_with_other_features(how, tmp_path):
    data, wrong = claims(2, rows=10_000 if how == "long" else 2_000)
    options = {"gam": {"method": "gam"}, "groups": {"groups": data.index // 4}}.get(how, {})
    given = dd.from_pandas(data, 3) if how == "dask" else data
    result = rs.fit(FORMULA + " | site" * (how == "absorbed"), given, family="poisson", **options)
    assert_rates(result, data, wrong)
    result.save(tmp_path / "model.npz", data=False)
    rows = rs.load(tmp_path / "model.npz").check(data)
    assert rows.flagged[wrong].all() and rows.flagged[~wrong].mean() < 0.002
    assert set(rows.suspect[wrong]) == {"years"}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_as_the_sample_weights_of_rates(mistake):
    data, wrong = claims(5, mistake)
    rates = data.assign(y=data.y / data.years)
    result = rs.fit("y ~ x", rates, family="poisson", sample_weight="years")
    assert set(result.outliers) == set(data.index[wrong])
    assert result.params["Intercept"] == pytest.approx(-1.5, abs=0.15)
    assert not result.check(data[["x"]]).flagged.any()


def test_without_any_column():
    data, wrong = claims(7)
    result = rs.fit("y ~ offset(log(years))", data, family="poisson")
    assert set(result.outliers) == set(data.index[wrong])


def test_a_blank_exposure_is_not_too_large():
    data = claims(6)[0].assign(years=lambda d: d.years / 1_000)
    result = rs.fit(FORMULA, data, family="poisson")
    assert len(result.outliers) >= 80
    assert not result.check(data.assign(years=np.nan)).flagged.any()


@pytest.mark.parametrize("kind", ["counts follow", "a low rate that a column tells"])
def test_genuine_large_exposures_stay(kind):
    data, large = claims(3)
    data["child"] = large * (kind != "counts follow")
    if kind == "counts follow":
        data["y"] = np.random.default_rng(0).poisson(data.years * np.exp(data.x / 3 - 1.5))
    assert len(rs.fit(FORMULA + " + child", data, family="poisson").outliers) <= 2


@pytest.mark.parametrize("weight_type", [None, "precision", "sampling"])
def test_a_few_vast_weights_get_a_caution(weight_type):
    data = claims(4, rows=200)[0].assign(w=np.resize([1.0, 2.0], 200))
    data.loc[[7, 90], "w"] = 9_999, 999
    with pytest.warns(
        rs.DataWarning, match="2 of 200 rows hold over 97% .* 9999, in row 7, .* 2\\."
    ):
        rs.fit("y ~ x", data, sample_weight="w", weight_type=weight_type)


@pytest.mark.parametrize("vast, weight_type", [(9_999, "frequency"), (30, None)])
def test_counts_and_mild_weights_get_none(vast, weight_type):
    data = claims(4, rows=200)[0].assign(w=np.r_[vast, np.ones(199)])
    notes = rs.fit("y ~ x", data, sample_weight="w", weight_type=weight_type).notes
    assert not any("of sample_weight" in note for note in notes)
