"""What editors and type checkers see."""

import runpy
from pathlib import Path

from mypy import api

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


def test_the_typed_keywords_are_those_that_the_options_declare():
    made = runpy.run_path(str(Path(__file__).parent / "models" / "make_keywords.py"))
    assert made["PATH"].read_text() == made["source"]()


def test_mypy_accepts_a_users_script_and_finds_its_mistakes(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(__file__).parent.parent))
    monkeypatch.chdir(tmp_path)
    Path("user.py").write_text(SCRIPT)
    flags = ["--ignore-missing-imports", "--follow-imports=silent", "--no-site-packages"]
    report = api.run(["user.py", *flags])[0]
    found = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert found == {k for k, line in enumerate(SCRIPT.splitlines(), 1) if "# wrong" in line}
