"""A saved file computes columns, and does nothing else unless it is trusted."""

import io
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
from robustsel.io import safety, values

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
        "I(a - a[a > 2].mean() * 10**-2) + pd.cut(a, [0, 2, 4]) + I(a.astype(int) %in% 1:2)",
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
    with pytest.raises(rs.InputError, match="apply.*trusted=True"):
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


@pytest.mark.parametrize(
    "code",
    [
        "sum(range(10**12))", "np.arange(1e12)", "np.add(_v0_.values, 0, where=True)",
        "_v0_.rolling(3, win_type='gaussian').mean()",
        "_v0_.rolling(3, 1, False, 'gaussian').mean()",
        "_v0_.astype('datetime64[ns, dateutil//some/path]')", "_v0_.astype('U' + '999999999')",
        "np.array(_v0_, 'U999999999')", "_v0_.to_numpy('U999999999')", "np.diff(_v0_, 10**12)",
        "_v0_.values[:, None] - _v0_.values", "np.c_[0:1e12, _v0_]", "np.c_[_v0_, _v0_] * 2",
        "_v0_.str.contains('(a+)+$')", "'a'.replace('a', 'aa')", "_range_(1, 1e7)", "1 << 10**12",
        "cr(_v0_, df=10**9)", "_v0_.map(np.square)", "[np.exp][0](_v0_)",
        "np.add([[1], [2]], _v0_)",
    ],
)  # fmt: skip
def test_what_cannot_be_bounded_needs_trust(edited, code):
    with pytest.raises(rs.InputError, match="trusted=True"):
        rs.load(edited(code=code))


@pytest.mark.parametrize(
    "code",
    [
        "_v0_ + 10**10**10", "_v0_ + len('a' * 10000000000000)", "_v0_ + len([0] * 10000000000000)",
        "_v0_.astype(str) * 10000000000000", "np.multiply(_v0_.astype(str), 10000000000000)",
        "_v0_ + len('%9999999999999d' % 1)", "_v0_ + _bounded_(9, False) ** 10000000000000",
    ],
)  # fmt: skip
def test_arithmetic_that_would_not_end_fails_at_once(edited, code):
    with pytest.raises(rs.InputError, match="Cannot evaluate.*(out of range|on text or lists)"):
        rs.load(edited(code=code)).predict(DATA)


def test_a_size_in_the_header_must_agree_with_the_model(edited):
    with pytest.raises(rs.InputError, match="damaged.*sizes"):
        rs.load(edited(width=10**12))


def test_only_the_needed_members_are_read_and_within_a_limit(tmp_path):
    fit("y ~ a").save(path := tmp_path / "model")
    np.save(zeros := io.BytesIO(), np.zeros(5_000_000))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.writestr("unused.npy", zeros.getvalue())
        header = archive.read("robustsel.json").replace(b"model.fit.weights", b"unused")
    assert rs.load(path).selected == ["a"]
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("robustsel.json", header)
    with pytest.raises(rs.InputError, match="300 times its size.*trusted=True"):
        rs.load(path)
    assert rs.load(path, trusted=True).selected == ["a"]


@pytest.mark.parametrize("starts", [[0, 1000, 1000, 0], [0, 2, 1, 3], [1, 1, 2, 3], [0, 1, 2]])
def test_sparse_pointers_are_checked(starts):
    with pytest.raises(ValueError, match="points outside"):
        values._sparse(np.ones(3), np.arange(3), np.array(starts), 3, 3)


@pytest.mark.parametrize("zone", ["dateutil/{}", "dateutil/:{}", "dateutil/../../../..{}"])
def test_a_time_zone_opens_no_file(tmp_path, zone):
    (tmp_path / "zone").write_text("not a time zone")  # reading it would raise another error
    zone, times = zone.format(tmp_path / "zone"), DATA.day.to_numpy()
    assert str(values.index_from(["time", None, times, zone, None]).tz) == "UTC"
    with pytest.raises(ValueError, match="dtype holds"):
        values.index_from(["typed", None, [], f"datetime64[ns, {zone}]"])


FUNCTIONS = [*BUILT_IN, "abs", "len", "open", "eval", "getattr", "np.save"]
FUNCTIONS += [path.replace("numpy", "np") for path in safety._FUNCTIONS if path.startswith("numpy")]
METHODS = [path[7:] for path in safety._FUNCTIONS if path.startswith("method.")]
METHODS += [*safety._FIELDS.split(), "to_csv", "apply", "tofile", "__class__"]
CODE = st.recursive(
    st.sampled_from(["_v0_", "_v0_", "2", "'marker'", "'to_csv'", "{'a': 1}", *FUNCTIONS[::90]]),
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
    assert 40 < len(opened) < 300
