import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import robustsel as rs


def test_errors_and_selection():
    data = rs.datasets.contaminated().data
    methods = {"$ols": {"method": "lasso", "lam": 0}, "awlasso": {}, "svr": {"C": 1, "gamma": 0.1}}
    found = rs.compare("y ~ .", data, methods, cv=KFold(4))
    resid = data.y - cross_val_predict(LinearRegression(), data.drop(columns="y"), data.y, cv=4)
    assert found.table.loc["$ols", "rmse"] == pytest.approx(np.sqrt(np.mean(resid**2)))
    assert found.table["robust_error"].idxmin() == "awlasso" == found.table["rmse"].idxmax()
    assert found.table.loc["awlasso", ["selected", "outliers"]].tolist() == [4, 40]
    assert found.selection["awlasso"].tolist() == [True] * 4 + [False] * 4
    assert "robust_error" in str(found) and "<table>" in found._repr_html_()
    found.plot().figure.canvas.draw()


@pytest.mark.parametrize(
    "methods, options, message",
    [
        ("lasso", {}, "list of method names"),
        (["laso"], {}, "'lasso'"),
        (["lasso"], {"lam": 1}, "compare option 'lam'"),
        ({"lasso": {"sample_weight": "a"}}, {}, "for all methods"),
    ],
)
def test_refusals(table, methods, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.compare("y ~ .", table, methods, **options)
