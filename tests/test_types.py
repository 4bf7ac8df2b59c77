"""What editors and type checkers see."""

from dataclasses import fields
from pathlib import Path

import pytest
from mypy import api

from robustsel.api import METHODS
from robustsel.design.build import DataOptions
from robustsel.models import (
    awlasso,
    bagged_svr,
    bounded,
    causal,
    lad_lasso,
    linear,
    options,
    sparse_lts,
    svr,
)
from robustsel.models.options import INTERNAL

KEYWORDS = {
    "awlasso": awlasso.AWLassoKeywords,
    "lasso": bounded.BoundedKeywords,
    "lad_lasso": lad_lasso.LADLassoKeywords,
    "wlad_lasso": linear.LinearKeywords,
    "sparse_lts": sparse_lts.SparseLTSKeywords,
    "gam": options.Keywords,
    "svr": svr.SVRKeywords,
    "bagged_svr": bagged_svr.BaggedSVRKeywords,
    "causal": causal.CausalKeywords,
}
SCRIPT = """\
import robustsel as rs

data, name = rs.datasets.stackloss(), input()
rs.fit("y ~ .", data, lam=[1, 0.5], schedule="paper").params
rs.fit("y ~ .", data, method="lad_lasso", quantile=0.9).inference()
rs.fit("y ~ .", data, "bagged_svr", C=2, n_estimators=5).feature_weights
rs.fit("y ~ .", data, name, seed=1).summary()
rs.SparseLTS.from_formula("y ~ .", data, trim=0.3).fit(lam=1).outliers
rs.select("y ~ .", data, "mrmr", n_features=2).selected
rs.fit("y ~ .", data, lamda=1)  # wrong
rs.fit("y ~ .", data, criterion="aic")  # wrong
rs.fit("y ~ .", data).parms  # wrong
rs.fit("y ~ .", data, "svr").params  # wrong
rs.Lasso(data.y, data, trim=0.3)  # wrong
rs.SVR.from_formula("y ~ .", data).fit(kernal="rbf")  # wrong
rs.select("y ~ .", data, alfa=0.1)  # wrong
"""


@pytest.mark.parametrize("method", METHODS)
def test_the_typed_keywords_are_the_options(method):
    options = (*fields(DataOptions), *fields(METHODS[method]._Options))
    assert set(KEYWORDS[method].__annotations__) == {
        option.name for option in options if option.metadata != INTERNAL
    }


def test_mypy_accepts_a_users_script_and_finds_its_mistakes(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(__file__).parent.parent))
    monkeypatch.chdir(tmp_path)
    Path("user.py").write_text(SCRIPT)
    flags = ["--ignore-missing-imports", "--follow-imports=silent", "--no-site-packages"]
    report = api.run(["user.py", *flags])[0]
    found = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert found == {k for k, line in enumerate(SCRIPT.splitlines(), 1) if "# wrong" in line}
