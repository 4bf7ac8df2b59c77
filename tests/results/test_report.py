"""What comes out can be copied into a report."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import robustsel as rs


def numbers_in(summary, label):
    line = next(line for line in str(summary).splitlines() if line.startswith(label + " "))
    return [float(word) for word in line.split()[1:] if word[-1].isdigit() and word[0] != ">"]


def test_the_odds_ratio_is_that_of_the_table(r_data, tmp_path):
    trial = r_data("medicaldata", "indo_rct")
    (a, b), (c, d) = pd.crosstab(trial.rx, trial.outcome).to_numpy()
    result = rs.fit("outcome ~ rx", trial, family="binomial")
    penalised, unshrunk, ratio = numbers_in(result.summary(), "rx[T.1_indomethacin]")[:3]
    assert [np.exp(unshrunk), ratio] == pytest.approx([a * d / b / c] * 2, 1e-3)
    assert penalised == pytest.approx(result.params.iloc[1], 1e-3) and penalised > unshrunk
    assert result.effect().ratio.item() == pytest.approx(a * d / b / c, 1e-3)
    result.save(tmp_path / "m", data=False)
    assert numbers_in(rs.load(tmp_path / "m").summary(), "rx[T.1_indomethacin]")[2] == ratio


@pytest.mark.parametrize("formula", ["y ~ a + b + g", "y ~ a + b | g"])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_unshrunk_slopes_are_least_squares(table, formula, sparse):
    data = table.astype({"a": pd.SparseDtype(float, 0)}) if sparse else table
    summary = rs.fit(formula, data, "lasso", lam=0.3).summary(None)
    plain = smf.ols("y ~ a + b + g", table).fit().params
    for name in plain.index[1:] if "|" not in formula else "ab":
        assert numbers_in(summary, name)[1] == pytest.approx(plain[name], 1e-3)


@pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
def test_a_level_that_separates_has_no_ratio_and_the_others_do(r_data):
    trial = r_data("medicaldata", "indo_rct")
    summary = rs.fit("outcome ~ rx + risk + site", trial, family="binomial").summary()
    assert len(numbers_in(summary, "site[T.4_Case]")) == 2
    assert len(numbers_in(summary, "site[T.2_IU]")) == 4


def test_the_table_of_every_term_is_the_usual_one(table):
    found, usual = rs.fit("y ~ .", table, "lasso").effect(), smf.ols("y ~ a + b + c + g", table)
    usual = usual.fit(cov_type="HC3")
    assert_allclose(found[["coef", "se"]].T, [usual.params[found.index], usual.bse[found.index]])
    result = rs.fit("y ~ .", table)
    assert_allclose(result.effect(), result.effect(list("abcg")))


@pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
@pytest.mark.parametrize("columns", [30, 70])
@pytest.mark.parametrize("method", ["awlasso", "lad_lasso"])
def test_with_few_rows_it_learns_no_weights_again_and_covers(monkeypatch, columns, method):
    rng = np.random.default_rng(columns)
    X, slopes = rng.normal(size=(120, columns)) + rng.normal(size=(120, 1)) / 2, np.zeros(columns)
    slopes[:3] = 1
    y = X @ slopes + rng.normal(size=120) + 30 * (np.arange(120) < 6)
    result = rs.fit("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y), method)
    monkeypatch.setattr("robustsel.linear.awlasso.learn_outliers", None)
    found = result.effect()
    assert ((found.lwr < slopes) & (slopes < found.upr)).mean() > 0.85
    assert (found.pvalue[:3] < 0.01).all()


def test_a_term_without_an_estimate_does_not_stop_the_table(table):
    with pytest.warns(rs.DataWarning, match="settle k"):
        found = rs.fit("y ~ .", table.assign(k=1.0)).effect()
    assert found.coef.isna().to_dict() == {label: label == "k" for label in found.index}
    assert "inf" not in found.to_latex() + found.to_html()


def test_exports_are_rounded_and_keep_labels_as_text(table):
    result = rs.fit("y ~ .", table.rename(columns={"a": "<b>50%_a"}))
    for frame in (result.effect(), result.evidence()):
        assert "&lt;b&gt;50%_a" in frame.to_html() and "None" not in frame._repr_html_()
        assert r"\textless{}b\textgreater{}50\%\_a" in frame.to_latex()
    found = result.effect()
    assert "$<0.001$" in found.to_latex() and "&lt;0.001" in found.to_html()
    assert f" {found.coef.iloc[0]:.3f} " in found.to_latex()
    assert f"{found.coef.iloc[0]:.5f}" in found.to_html(float_format="%.5f")


@pytest.mark.parametrize("method", ["awlasso", "gam"])
def test_a_heavy_rejection_warns_and_comes_first(tmp_path, method):
    data = rs.datasets.contaminated(200, 8, 0.3, "vertical").data
    with pytest.warns(rs.DataWarning, match="30% of the rows are flagged"):
        result = rs.fit("y ~ .", data, method)
    result.save(tmp_path / "m", data=False)
    for own in (result, rs.load(tmp_path / "m")):
        assert str(own.summary()).splitlines()[2].startswith("Caution: 30%")
        assert sum(note.startswith("30%") for note in own.notes) == 1


def test_rows_that_hold_most_of_the_total_warn(table):
    data = table.assign(y=(table.y + 20).mask(table.index < 2, 5_000))
    with pytest.warns(rs.DataWarning, match="hold 8.% of the total"):
        rs.fit("y ~ .", data)
    with warnings.catch_warnings(action="error"):
        assert "total" not in " ".join(rs.fit("y ~ .", data, "lasso").notes)


def test_a_likely_term_with_a_p_value_of_one_is_explained():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    X[:, 1] = np.arange(60) < 2
    result = rs.AWLasso(X @ [2, 3.5] + rng.normal(size=60), X).fit()
    with pytest.warns(rs.DataWarning, match=r"p-value is 1 for x2.*effect\(\)"):
        assert result.inference(splits=15).pvalue["x2"] == 1


def test_what_a_method_lacks_says_what_to_use(table):
    with pytest.raises(AttributeError, match="no effect.*plot_terms"):
        rs.fit("y ~ .", table, "gam").effect("a")
    with pytest.raises(rs.InputError, match="'poisson' covers it"):
        rs.fit("y ~ .", table, family="negative_binomial")


@pytest.mark.parametrize(
    "left, values", [("log(y)", [-9, 0]), ("sqrt(y)", [-1, np.inf]), ("y", [np.inf, -np.inf])]
)
@pytest.mark.parametrize("method", ["awlasso", "lasso"])
def test_check_flags_a_response_that_cannot_be(table, left, values, method):
    data = table.assign(y=table.y + 30)
    found = rs.fit(f"{left} ~ .", data, method).check(data[:3].assign(y=[*values, np.nan]))
    assert found.flagged.tolist() == [True, True, False] and list(found.suspect[:2]) == ["y"] * 2


def test_an_audit_judges_every_column_or_says_that_it_did_not():
    rng = np.random.default_rng(0)
    typed = list(rng.normal(size=300).round(3).astype(str))
    typed[50], typed[60] = "n/a", "9999"
    waits = pd.to_timedelta(
        rng.uniform(50, 70, 300).round() * (1 + 999 * (np.arange(300) == 7)), "m"
    )
    prices = np.r_[np.sort(rng.integers(10**5, 10**6, 299)), 10**9]
    others = {"id": range(300), "share": [f"{k}%" for k in range(300)], "flag": [0, 1] * 150}
    found = rs.audit({"typed": typed, "wait": waits, "price": prices, **others})
    assert set(zip(found.cells.row, found.cells.column)) == {
        (50, "typed"), (60, "typed"), (7, "wait"), (299, "price"),
    }  # fmt: skip
    assert found.cells.set_index("column").value["wait"] == waits[7]
    assert list(found.unjudged.index) == list(others) and "Not judged" in str(found)


def test_probabilities_come_true_where_a_third_of_the_columns_matter():
    stated, real = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 24)) + rng.normal(size=(200, 1))
        y = X[:, :8] @ rng.choice([-0.25, 0.25], 8) + rng.normal(size=200)
        stated += list(rs.Lasso(y, X).fit().evidence().probability)
        real += list(np.arange(24) < 8)
    doubtful = pd.DataFrame({"stated": stated, "real": real}).query("0.1 < stated < 0.7")
    assert len(doubtful) > 50 and abs(np.diff(doubtful.mean()).item()) < 0.15


@pytest.mark.parametrize("method", ["awlasso", "gam"])
def test_a_row_that_is_flagged_for_a_predictor_is_no_vertical_outlier(table, method):
    # A column that is mostly one value has no part in the robust distance.
    rooms = np.random.default_rng(0).choice([1, 2, 3, 4], len(table), p=[0.1, 0.7, 0.1, 0.1])
    data = table.assign(rooms=rooms, y=table.y + 3 * rooms)
    data.loc[:3, "rooms"] = 999
    data.loc[4, "y"] += 40
    result = rs.fit("y ~ .", data, method)
    for rows in (result.diagnostics()[:5], result.check(data[:5])):
        assert list(rows.suspect) == ["rooms"] * 4 + ["y"]
        assert list(rows.kind) == ["bad leverage"] * 4 + ["vertical outlier"]
