import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import robustsel as rs
from robustsel.sklearn import RobustClassifier, RobustRegressor, RobustSelector


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "estimator",
    [RobustRegressor(), RobustRegressor("lad_lasso"), RobustSelector(), RobustSelector("causal")]
    + [RobustClassifier(), RobustClassifier("lasso")],
    ids=repr,
)
def test_check_estimator(estimator):
    faulty = {}
    if isinstance(estimator, RobustClassifier) and sklearn.__version__.startswith("1.6."):
        for kind in ("dense", "sparse"):
            faulty[f"check_sample_weight_equivalence_on_{kind}_data"] = "it labels its copies apart"
    checks = check_estimator(estimator, expected_failed_checks=faulty)
    assert sum(check["status"] == "passed" for check in checks) > 40


def test_pipeline_and_grid_search():
    data = rs.datasets.contaminated().data
    X, y = data.drop(columns="y").rename(columns={"x1": "y"}), data.y
    grid = {"robustregressor__method": ["lasso", "awlasso"], "robustregressor__lam": [0.1, 5]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), RobustRegressor()),
        grid,
        scoring="neg_median_absolute_error",
        cv=3,
    )
    assert search.fit(X, y).best_params_ == {
        "robustregressor__method": "awlasso",
        "robustregressor__lam": 0.1,
    }
    pipeline = (
        make_pipeline(RobustSelector(), HuberRegressor()).set_output(transform="pandas").fit(X, y)
    )
    assert list(pipeline[-1].feature_names_in_) == ["y", "x2", "x3", "x4"]
    assert RobustSelector("mrmr", options={"n_features": 2}).fit_transform(X, y).shape == (200, 2)


def test_bare_columns_are_numbered_from_zero_throughout(table):
    X, options = table[["a", "c", "b"]].to_numpy(), {"penalty_factor": {"x1": 0}}
    selector = RobustSelector(options=options).fit(X, table.y)
    result = RobustRegressor(options=options).fit(X, table.y).result_
    assert list(selector.get_feature_names_out()) == result.selected == ["x0", "x1", "x2"]
    with pytest.warns(rs.DataWarning, match="'x0'"):
        result.predict(X * [np.inf, 1, 1])


def test_a_seed_among_the_options(table):
    X, options = table[["a", "b", "c"]], {"criterion": "cv", "cv": 3}
    lams = [
        RobustRegressor("lasso", **given).fit(X, table.y).result_.tuning.cv.min()
        for given in ({"options": options | {"seed": 5}}, {"options": options, "seed": 5})
    ]
    default = RobustRegressor("lasso", options=options).fit(X, table.y).result_.tuning.cv.min()
    assert lams[0] == lams[1] != default


def test_scalar_and_missing_sample_weights(table):
    X, model = table[["a", "b"]], RobustRegressor("lasso")
    assert_allclose(model.fit(X, table.y, 2.0).coef_, model.fit(X, table.y, [2] * 90).coef_)
    with pytest.raises(ValueError, match="sample_weight.*NaN"):
        model.fit(X, table.y, [np.nan] + [1] * 89)


@pytest.mark.parametrize("method", ["awlasso", "mrmr"])
def test_the_selector_takes_text_labels(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    labels = np.where(3 * X[:, 1] + rng.logistic(size=200) > 0, "yes", "no")
    options = {"n_features": 1} if method == "mrmr" else None
    for y in (labels, pd.Series(labels, dtype="category")):
        assert RobustSelector(method, options=options).fit(X, y).get_support(True).tolist() == [1]
