"""A family that only this file knows is fitted, saved, loaded and checked."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import ndtr

import robustsel as rs
from robustsel.core.scales import mad
from robustsel.families import FAMILIES, Family
from robustsel.families.law import Law, flat_in_log


class LogNormalNoise(Law):
    name, free, whole = "normal in the logarithm", 1, False

    @classmethod
    def guess(cls, rows, w):
        return cls(np.log([mad(np.log(rows.y) - rows.eta, w)]))

    def _scores(self, rows):
        sd = np.sqrt(np.exp(2 * self.theta[0]) + rows.variance)
        return (np.log(rows.y) - rows.eta) / sd, sd

    def log_density(self, rows):
        z, sd = self._scores(rows)
        return -(z**2) / 2 - np.log(sd * np.sqrt(2 * np.pi))

    def log_error(self, rows):
        z, sd = self._scores(rows)
        return flat_in_log(z * sd, sd**2)

    def tails(self, rows):
        return ndtr(self._scores(rows)[0]), ndtr(-self._scores(rows)[0])


class LogNormal(Family):
    """Fits the median. Beside the slopes it learns Duan's smearing factor, to predict the mean."""

    name, ratio, laws = "lognormal", "median ratio", (LogNormalNoise,)

    def derivatives(self, y, eta):
        return (np.log(y) - eta) ** 2 / 2, np.log(y) - eta, np.ones(len(y))

    def least_loss(self, y):
        return np.zeros(len(y))

    def best_loglik(self, y, exposure, dispersion):
        return -np.log(2 * np.pi * dispersion / exposure) / 2 - np.log(y)

    def information(self, y, eta):
        return np.ones(len(eta))

    def to_link_scale(self, y, exposure):
        return np.log(y)

    def impossible(self, y):
        return y <= 0

    def amounts(self, y):
        return np.zeros(len(y))

    def learn(self, sample, eta, v):
        return {"smearing": np.array([np.average(sample.y / np.exp(eta), 0, v)])}

    def predict(self, eta):
        return np.exp(eta) * self.learned["smearing"]


@pytest.mark.parametrize("method", ["awlasso", "lasso", "gam"])
@pytest.mark.parametrize("rows", [True, False])
def test_a_new_family_needs_no_other_code(method, rows, monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, "lognormal", LogNormal())
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(800, 4)), columns=list("abcy"))
    wrong = (data.index < 20) & (method != "lasso")
    data["y"] = np.exp(1 + data.a / 2 + 0.6 * data.y + 7 * wrong)
    result = rs.fit("y ~ .", data, method, family="lognormal", cv=2)
    assert result.selected == ["a"] and "lognormal, log link" in str(result.summary())
    assert (data.index.isin(result.outliers) != wrong).sum() <= 4

    result.save(tmp_path / "model", data=rows)
    loaded, new = rs.load(tmp_path / "model"), data[:3].assign(a=0.0, y=[3, 3e4, -1])
    assert loaded.predict(new).to_numpy() == pytest.approx(np.exp(1 + 0.6**2 / 2), rel=0.06)
    assert_frame_equal(loaded.predict(new, "prediction"), result.predict(new, "prediction"))
    assert_frame_equal(loaded.check(new), result.check(new))
    assert loaded.check(new)["flagged"].tolist() == [False, True, True]

    monkeypatch.delitem(FAMILIES, "lognormal")
    with pytest.raises(rs.InputError, match="newer format.*lognormal"):
        rs.load(tmp_path / "model")
