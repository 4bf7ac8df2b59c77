"""Sparse columns, against the same columns as dense ones."""

import numpy as np
import pandas as pd
import pytest
from large_tables import documents
from plotting import has_marks
from scipy import sparse

import robustsel as rs
from robustsel.sklearn import RobustRegressor

FAMILIES = ["gaussian", "binomial", "poisson", "gamma"]


@pytest.fixture(scope="module")
def fitted():
    X, y, slopes, bad = documents(1500, 3000, length=12, true=6)
    return X, y, slopes, bad, rs.AWLasso(y, X).fit()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("columns", [40, 600])
def test_the_lasso_is_its_dense_fit(family, columns):
    X, y, _, _ = documents(300, columns, family, errors=0, length=8, true=3)
    ours, dense = (rs.Lasso(y, A, family=family).fit(lam=0.05) for A in (X, X.toarray()))
    assert ours.selected and ours.predict(X).to_numpy() == pytest.approx(
        dense.fittedvalues, abs=1e-5
    )


@pytest.mark.parametrize(
    "options",
    [
        dict(l1_ratio=0.5),
        dict(l1_ratio=0),
        dict(bounds=(0, 1)),
        dict(standardize=False),
        dict(penalty="group"),
        dict(penalty_factor={"x9": 0}),
        dict(sample_weight=np.resize([0, 1, 3], 300)),
    ],
)
def test_each_option_means_what_it_does_for_dense_columns(options):
    X, y, _, _ = documents(300, 400, errors=0, length=8, true=3)
    ours, dense = (rs.Lasso(y, A, **options).fit(lam=0.1) for A in (X, X.toarray()))
    assert ours.fittedvalues.to_numpy() == pytest.approx(dense.fittedvalues, abs=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_default_finds_the_words_and_the_errors(family):
    X, y, slopes, bad = documents(3000, 6000, family, length=12, true=6)
    result = rs.AWLasso(y, X, family=family).fit()
    assert np.count_nonzero((result.params[1:] != 0) != (slopes != 0)) <= 2
    assert len(set(result.outliers) ^ set(np.flatnonzero(bad))) <= max(0.1 * bad.sum(), 5)
    assert "Outliers" in str(result.summary()) or not len(result.outliers)


def test_a_code_among_the_counts_is_flagged(fitted):
    X, y, slopes, _, clean = fitted
    column, X = np.flatnonzero(slopes)[0], X.tolil()
    X[:3, [column]] = 999
    result = rs.AWLasso(y, X).fit()
    assert {0, 1, 2} <= set(result.outliers)
    assert result.params.to_numpy() == pytest.approx(clean.params, abs=0.1)


def test_nothing_is_made_dense(fitted, monkeypatch, tmp_path):
    X, y, slopes, bad, _ = fitted
    whole = sparse.csc_array.toarray

    def narrow(self, *args):
        assert self.shape[0] * self.shape[1] < 0.3 * X.shape[0] * X.shape[1]
        return whole(self, *args)

    monkeypatch.setattr(sparse.csc_array, "toarray", narrow)
    result, true = rs.AWLasso(y, X).fit(cv=2), np.flatnonzero(slopes)
    name = f"x{true[0] + 1}"
    row = result.effect(name, 0.999).iloc[0]
    assert row["lwr"] < slopes[true[0]] < row["upr"]
    assert result.evidence().loc[name, "probability"] > 0.99
    assert result.inference(splits=2).loc[name, "pvalue"] < 0.01
    assert name in result.stability(pairs=1).selected
    assert not result.check(X[:50])["flagged"].any() and len(result.diagnostics()) == len(y)
    ends = result.predict(X, "prediction")
    assert ((ends["lwr"] < y) & (y < ends["upr"]))[~bad].mean() == pytest.approx(0.9, abs=0.04)
    assert result.model.exog.shape == (1500, 3001) and not len(result.cells.query("column != 'y'"))
    for plot in ("path", "tuning", "weights", "diagnostics", "evidence", "calibration", "cells"):
        assert has_marks(getattr(result, f"plot_{plot}")()), plot
    for rows in (True, False):
        result.save(tmp_path / "m.npz", data=rows)
        assert rs.load(tmp_path / "m.npz").predict(X).equals(result.predict(X))


def test_sparse_columns_in_a_frame_go_beside_others(fitted):
    X, y, slopes, _, _ = fitted
    data = pd.DataFrame(
        {f"w{j}": pd.arrays.SparseArray(X[:, [j]].toarray()[:, 0], fill_value=0) for j in range(60)}
    )
    data["age"], data["site"] = (
        np.resize([20, 31.0, 45, 52, np.nan], 1500),
        np.resize([*"abc"], 1500),
    )
    data["y"] = y + 0.1 * data.age + 2 * (data.site == "c")
    ours = rs.fit("y ~ .", data)
    dense = rs.fit("y ~ .", data.astype({f"w{j}": float for j in range(60)}))
    assert sparse.issparse(ours.model.exog) and ours.nobs == 1200
    assert ours.selected == dense.selected
    assert ours.params.to_numpy() == pytest.approx(dense.params, abs=0.05)
    assert ours.predict(data).dropna().to_numpy() == pytest.approx(ours.fittedvalues)
    assert (ours.check(data.dropna())["flagged"] == (ours.weights == 0)).mean() > 0.99


def test_a_dense_fit_predicts_sparse_rows(fitted):
    X, y = fitted[0][:, :50], fitted[1]
    result = rs.Lasso(y, X.toarray()).fit()
    assert result.predict(X).to_numpy() == pytest.approx(result.fittedvalues)


def test_the_adapter_takes_them(fitted):
    X, y, _, _, result = fitted
    model = RobustRegressor().fit(sparse.coo_matrix(X), y)
    assert model.predict(X) == pytest.approx(result.fittedvalues)


def test_refusals(fitted):
    X, y = fitted[:2]
    with pytest.raises(TypeError, match="'awlasso' and 'lasso'"):
        rs.LADLasso(y, X)
    with pytest.raises(TypeError, match="groups"):
        rs.Lasso(y, X, groups=np.arange(1500) // 10)
    with pytest.raises(rs.InputError, match="x1.*row 0"):
        rs.Lasso(y, X + sparse.coo_array(([np.inf], ([0], [0])), X.shape))


def test_a_date_index_is_said_to_be_no_time():
    X, y, _, _ = documents(400, 30, true=3)
    data = pd.DataFrame(X.toarray()).add_prefix("w").astype(pd.SparseDtype(float, 0)).assign(y=y)
    with pytest.warns(rs.DataWarning, match="whatever their dates"):
        dated = rs.fit("y ~ .", data.set_axis(pd.date_range("2020", periods=400)))
    assert dated.params.equals(rs.fit("y ~ .", data).params)
