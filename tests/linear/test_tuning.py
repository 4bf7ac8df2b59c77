import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustsel as rs


def test_cross_validation_rescales_in_each_fold():
    data = rs.datasets.contaminated(60, share=0.1).data
    result = rs.fit("y ~ .", data, "lasso", lam=[0.01, 1, 0.1], criterion="cv", cv=KFold(4))
    for lam, row in result.tuning.iterrows():
        peer = make_pipeline(StandardScaler(), Lasso(lam, tol=1e-12, max_iter=10**5))
        errors = -cross_val_score(
            peer, data.drop(columns="y"), data.y, cv=4, scoring="neg_mean_squared_error"
        )
        assert_allclose(row[["cv", "cv_se"]], [errors.mean(), errors.std(ddof=1) / 2], rtol=1e-3)
    assert result.lam == result.tuning["cv"].idxmin()


def test_outliers_do_not_choose_lambda():
    made = rs.datasets.contaminated(share=0.3)
    least, sparse = (rs.fit("y ~ .", made.data, criterion="cv", rule=r) for r in ("min", "1se"))
    assert_allclose(least.params[1:], made.coef, atol=0.35)
    assert sparse.selected == ["x1", "x2", "x3", "x4"]
    curve = sparse.tuning
    bound = (curve["cv"] + curve["cv_se"])[curve["cv"].idxmin()]
    assert sparse.lam == curve.index[curve["cv"] <= bound].max() >= least.lam
    assert "10-fold cross-validation, one-standard-error" in sparse.summary().as_html()


def test_own_folds_count_the_rows_as_given(table):
    groups = np.arange(90) // 9
    holed = table.assign(a=table.a.mask(groups == 0))
    folds = list(GroupKFold(10).split(table, groups=groups))
    kept = list(GroupKFold(9).split(table[9:], groups=groups[9:]))
    options = {"method": "lasso", "criterion": "cv"}
    left, right = (
        rs.fit("y ~ .", holed, cv=iter(folds), **options),
        rs.fit("y ~ .", table[9:], cv=kept, **options),
    )
    assert_allclose(left.tuning, right.tuning)
    assert "a" in rs.fit("y ~ .", table, cv=TimeSeriesSplit(3), **options).selected


@pytest.mark.parametrize("method", ["lasso", "awlasso"])
def test_a_fold_with_a_constant_response(table, method):
    data = table[:12].assign(y=[1.0] * 11 + [5.0])
    assert np.isfinite(rs.fit("y ~ a", data, method, criterion="cv", cv=99).tuning["cv"]).all()


@pytest.mark.parametrize("method", ["lasso", "awlasso"])
def test_bic_finds_nothing_in_wide_noise(method):
    rng = np.random.default_rng(0)
    data = dict(enumerate(rng.normal(size=(400, 40)))) | {"y": rng.normal(size=40)}
    assert rs.fit("y ~ .", data, method).selected == []


def test_progress_bar(table, capsys):
    rs.fit("y ~ .", table, criterion="cv", cv=3)
    assert capsys.readouterr().err == ""
    rs.fit("y ~ .", table, criterion="cv", cv=3, progress=True)
    assert "folds" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"method": "lad_lasso"}, {"schedule": "paper"}], ids=str)
def test_bic_is_not_drawn_to_fits_that_interpolate(options):
    data = rs.datasets.contaminated(60, 150, 0.1, "vertical").data
    assert 3 <= len(rs.fit("y ~ .", data, **options).selected) <= 10
