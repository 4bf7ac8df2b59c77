import numpy as np
import pytest
from real_tables import numeric_table

import robustsel as rs


def notes(*args, **options):
    return " ".join(rs.fit(*args, **options).notes)


@pytest.mark.parametrize("kind", ["vertical", "leverage"])
def test_linear_data_has_none(kind):
    for seed in range(5):
        data = rs.datasets.contaminated(share=0.1, kind=kind, seed=seed).data
        assert rs.fit("y ~ .", data.assign(y=data.y + 99)).notes == ()


def test_a_curve_is_named_and_its_advice_works(r_data):
    data = r_data("modeldata", "concrete").rename(columns={"age": "days cured"})
    assert "Adding log(`days cured`)" in notes("compressive_strength ~ .", data)
    assert "days cured" not in notes("compressive_strength ~ . + log(`days cured`)", data)


def test_a_u_shape_in_a_column_that_was_not_selected(table):
    data = table.assign(y=table.y + table.c**2)
    assert "Adding ns(c, df=3)" in notes("y ~ .", data)
    assert not notes("y ~ . + ns(c, df=3)", data)


def test_a_skewed_response():
    data = numeric_table("diamonds")
    assert "log(y) suits" in notes("y ~ carat + depth", data)
    assert "suits" not in notes("log(y) ~ log(carat) + depth", data)


def test_a_level_that_lost_its_rows_and_many_flagged(table):
    table.loc[table.g == "mid", "y"] += np.random.default_rng(0).uniform(-2000, 2000, 30)
    found = notes("y ~ .", table)
    assert "where g is 'mid' (" in found and "% of the rows are flagged" in found


@pytest.mark.parametrize("method", ["awlasso", "lad_lasso", "svr"])
def test_a_response_that_is_mostly_one_value_warns(r_data, method):
    with pytest.warns(rs.DataWarning, match="'affairs' is 0 in 75%"):
        result = rs.fit("affairs ~ age + rating", r_data("AER", "Affairs")[::3], method)
    assert "75%" in " ".join(result.notes[:2]) and (method != "awlasso" or result.outliers.size < 3)


def test_notes_and_r_squared_are_printed_and_outlive_the_rows(tmp_path):
    data = rs.datasets.contaminated(share=0.3, kind="vertical").data
    result = rs.fit("y ~ .", data)
    result.save(tmp_path / "m", data=False)
    overall = 1 - (result.resid**2).mean() / data.y.var(ddof=0)
    for one in (result, rs.load(tmp_path / "m")):
        assert one.notes == result.notes and "30% of the rows are flagged" in str(one.summary())
        assert f"{round(overall, 3)} on all rows" in str(one.summary())


@pytest.mark.parametrize("name", ["Boston", "College", "Crime", "cpus", "concrete"])
def test_few_rows_of_a_real_table_are_leverage_points(name):
    kinds = rs.fit("y ~ .", numeric_table(name)).diagnostics()["kind"]
    assert (kinds == "good leverage").mean() <= 0.15


def test_one_far_row_does_not_squash_the_plots(table):
    table.loc[0, "a"] = 1e6
    for ax in rs.fit("y ~ .", table).plot_diagnostics().axes[:2]:
        x = max((line.get_xdata() for line in ax.lines), key=len)
        shown = (ax.transData + ax.transAxes.inverted()).transform(np.c_[x, 0 * x])[:, 0]
        assert np.ptp(shown) > 0.1
