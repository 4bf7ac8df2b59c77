import pytest
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import robustsel as rs
from robustsel.sklearn import RobustRegressor, RobustSelector


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "estimator",
    [RobustRegressor(), RobustRegressor("lad_lasso"), RobustSelector(), RobustSelector("causal")],
    ids=repr,
)
def test_check_estimator(estimator):
    assert sum(check["status"] == "passed" for check in check_estimator(estimator)) > 40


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
