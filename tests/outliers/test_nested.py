"""A zero in a measurement that does not apply to some level is no error."""

from math import inf

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.outliers.settings import SETTINGS

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


def houses(seed, n=400):
    """The year of a garage is 0 where there is none."""
    rng = np.random.default_rng(seed)
    garage = rng.choice(["attached", "detached", "none"], n, p=[0.6, 0.32, 0.08])
    built, x, has = rng.normal(1980, 15, n).round(), rng.normal(size=n), garage != "none"
    y = 15 + x + has * (1 + (built - 1980) / 15) + rng.normal(size=n)
    site = rng.integers(20, size=n)
    return pd.DataFrame({"x": x, "garage": garage, "built": has * built, "site": site, "y": y})


@pytest.mark.parametrize("seed", range(4))
def test_the_level_is_kept_and_the_slope_is_that_of_least_squares(seed):
    data = houses(seed)
    result, has = rs.fit("y ~ x + garage + built", data), data.query("built > 0")
    assert len(result.outliers) < 3
    slope = np.linalg.lstsq(np.c_[has.built, has.x, np.ones(len(has))], has.y)[0][0]
    assert result.params["built"] == pytest.approx(slope, rel=0.05)


def test_without_the_rule_the_level_is_often_rejected(monkeypatch):
    monkeypatch.setattr(SETTINGS, "nested_gap", inf)
    flagged = [len(rs.fit("y ~ x + garage + built", houses(seed)).outliers) for seed in range(8)]
    assert np.mean(flagged) > 10


@pytest.mark.parametrize(
    "terms",
    [
        "relevel(garage, 'none') + built",
        "C(garage, Sum) + built",
        "garage + scale(built)",
        "garage + I(-built / 10)",
    ],
)
def test_it_depends_on_neither_the_coding_nor_the_unit(terms):
    data = houses(0).eval("y = y + 9 * (index < 8)")
    expected = rs.fit("y ~ x + garage + built", data).weights
    assert_allclose(rs.fit(f"y ~ x + {terms}", data).weights, expected, atol=1e-6)


def test_zeros_that_no_level_explains_are_still_codes():
    data = houses(1).query("built > 0").reset_index(drop=True)
    data.loc[:19, "built"] = 0
    assert set(rs.fit("y ~ x + garage + built", data).outliers) >= set(range(20))


def test_a_known_code_that_fills_a_level_is_still_one():
    data = houses(0).replace({"built": {0: 9999}})
    assert set(rs.fit("y ~ . - site", data).outliers) >= set(data.index[data.built == 9999])


@pytest.mark.parametrize(
    "terms, options",
    [
        ("I(1 * (garage != 'none'))", {}),
        ("I(1 * (garage == 'attached')) + I(1 * (garage == 'detached'))", {}),
        ("garage", {"method": "gam"}),
        ("garage", {"method": "svr"}),
        ("garage", {"family": "gamma"}),
        ("garage", {"groups": "site"}),
        ("garage", {"sample_weight": "w"}),
        ("garage", {"missing": "impute"}),
        ("garage | site", {}),
        ("1 | garage", {}),
    ],
)
def test_every_kind_of_fit_and_its_saved_copy_find_only_the_errors(terms, options, tmp_path):
    data = houses(1).eval("w = 1 + site % 3")
    wrong = data.index[data.built > 0][:4]
    data.loc[wrong[:2], "y"] *= 10
    data.loc[wrong[2:], "built"] *= 10
    data.loc[20:24, "x"] = np.nan
    result = rs.fit(f"y ~ x + built + {terms}", data, **options)
    assert set(wrong) <= set(result.outliers) and len(result.outliers) < 9

    result.save(tmp_path / "fit")
    new = data[30:].sort_values("built").iloc[[0, 150, 150]]
    checked = rs.load(tmp_path / "fit").check(new.assign(built=new.built * [1, 1, 0]))
    assert checked.flagged.tolist() == [False, False, True]


def test_a_dask_frame_keeps_the_level_too():
    data = houses(0, 30_000)
    result = rs.fit("y ~ x + garage + built", dd.from_pandas(data, 3))
    none = data.query("built == 0")
    assert np.mean(none.y - result.predict(none)) == pytest.approx(0, abs=0.05)
