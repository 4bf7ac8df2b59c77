"""A saved file computes columns, and does nothing else unless it is trusted."""

import json
import math  # noqa: F401  (used in a formula)
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.special  # noqa: F401  (used in a formula)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.formula.functions import BUILT_IN
from robustsel.io import safety

DATA = pd.DataFrame({"a": np.linspace(1, 3, 30), "g": list("uvw") * 10, "y": np.sin(range(30))})
DATA["day"] = pd.date_range("2024-01-01", periods=30)


def fit(formula):
    return rs.fit(formula, DATA, "lasso", lam=0.0)


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Writes a saved model with other fields in its one factor."""
    folder = tmp_path_factory.mktemp("safety")
    fit("y ~ log(a)").save(folder / "model")
    with zipfile.ZipFile(folder / "model") as source:
        members = {name: source.read(name) for name in source.namelist()}

    def write(**fields):
        header = json.loads(members["robustsel.json"])
        header["model"]["design"]["factors"][0].update(fields)
        with zipfile.ZipFile(folder / "edited", "w") as archive:
            for name, content in (members | {"robustsel.json": json.dumps(header)}).items():
                archive.writestr(name, content)
        return folder / "edited"

    return write


@pytest.mark.parametrize(
    "term",
    [
        "I(a.shift(1).diff().clip(0, 1).fillna(0) + abs(a - 2) ** 2)",
        "scipy.special.expit(a) + np.where(a > 2, np.sinh(a), math.pi)",
        "g.map({'u': 1, 'v': -2, 'w': 4}) + g.str.contains('u'):a",
        "day.dt.dayofweek + I(day > np.datetime64('2024-01-09'))",
        "a.rolling(3, min_periods=1).mean() + C(g, Treatment('v'))",
    ],
)
def test_ordinary_formulas_need_no_trust(term, tmp_path):
    result = fit(f"y ~ {term}")
    result.save(tmp_path / "model")
    assert_allclose(rs.load(tmp_path / "model").predict(DATA), result.predict(DATA))


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_numpys_dates_and_spans_come_back(unit, tmp_path):
    start = np.datetime64("2024-01-09", unit)  # noqa: F841
    week = np.timedelta64(7, "D").astype(f"m8[{unit}]")  # noqa: F841
    result = rs.fit("y ~ I(day > start) + I((day - start) / week)", DATA, lam=0)
    result.save(tmp_path / "model")
    assert rs.load(tmp_path / "model").predict(DATA).equals(result.predict(DATA))


def test_other_code_warns_when_saved_and_opens_when_trusted(tmp_path):
    result = fit("y ~ a.apply(lambda v: v * v)")
    with pytest.warns(rs.DataWarning, match="trusted=True"):
        result.save(tmp_path / "model")
    with pytest.raises(rs.InputError, match="Lambda.*trusted=True"):
        rs.load(tmp_path / "model")
    assert_allclose(rs.load(tmp_path / "model", trusted=True).predict(DATA), result.fittedvalues)


@pytest.mark.parametrize(
    "code, named",
    [
        ("open('x')", "open"),
        ("_v0_.to_csv()", "to_csv"),
        ("_v0_.agg('sum')", "agg"),
        ("np.load('x')", "numpy.load"),
        ("[np][0].round(_v0_)", "numpy"),
        ("np.add.reduce(_v0_)", "numpy.add.reduce"),
        ("np.c_['np']", "numpy.c_"),
        ("log.__globals__", "__globals__"),
        ("'{}'.format(_v0_)", "format"),
        ("f'{_v0_}'", "JoinedStr"),
        ("[v for v in _v0_]", "ListComp"),
        ("_v0_.map({1: {'shape': (1,)}})", "nested"),
    ],
)
def test_a_refusal_names_its_cause(edited, code, named):
    with pytest.raises(rs.InputError, match=f"{named}.*trusted=True"):
        rs.load(edited(code=code))


@pytest.mark.parametrize(
    "value",
    [{"imported": ["this", None]}, {"imported": ["numpy", "load"]}, [{"imported": ["this", None]}]],
)
def test_a_file_imports_nothing_else_even_unused(edited, value):
    with pytest.raises(rs.InputError, match="trusted=True"):
        rs.load(edited(captured={"dict": [["unused", value]]}))
    assert "this" not in sys.modules


FUNCTIONS = [*BUILT_IN, *safety._PYTHON.split(), "open", "eval", "getattr", "np.save", "np.exp"]
FUNCTIONS += [f"np.{name}" for name in safety._MODULES["numpy"].split()]
METHODS = [*safety._OF_COLUMNS.split(), "to_csv", "apply", "tofile", "__class__"]
CODE = st.recursive(
    st.sampled_from(["_v0_", "_v0_", "2", "'marker'", "'to_csv'", "{'a': 1}", *FUNCTIONS[::9]]),
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(FUNCTIONS), inner, inner)
        | st.builds("({}).{}({})".format, inner, st.sampled_from(METHODS), inner)
        | st.builds("({}).{}".format, inner, st.sampled_from(METHODS))
        | st.builds("({})[{}]".format, inner, inner)
        | st.builds("({} + {})".format, inner, inner)
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore")
def test_random_code_that_opens_touches_no_file(edited, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    @settings(max_examples=300, derandomize=True, deadline=None, database=None)
    @given(CODE)
    def check(code):
        try:
            result = rs.load(edited(code=code))
        except rs.InputError as error:
            assert "trusted=True" in str(error)
            return
        opened.append(code)
        assert not any(name in code for name in ("open", "eval", "getattr", "save", ".to_csv"))
        with suppress(rs.InputError):
            result.predict(DATA)
        assert not list(tmp_path.glob("[!.]*"))

    check()
    assert 100 < len(opened) < 300
