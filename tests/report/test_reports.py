import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import robustsel as rs
from robustsel.report.summary import Summary, table


def test_text_aligns_wide_characters():
    text = str(
        Summary("", {}, [table("t", {"column": ["温度计", "abcdef"], "coef": [1.5, 2.5]})], [])
    )
    assert "温度计   1.5\nabcdef   2.5" in text


def test_latex_escapes_every_special_character():
    latex = Summary("", {}, [table("t", {"column": [r"[a]_%$&#{}~^\<"]})], []).as_latex()
    assert (
        r"{[}a{]}\_\%\$\&\#\{\}\textasciitilde{}\textasciicircum{}\textbackslash{}\textless{}"
        in latex
    )


def test_summary_stays_on_one_screen():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 20_000))).add_prefix("a rather long name " * 3)
    lines = str(rs.Lasso(rng.standard_cauchy(60), data).fit(lam=0.05).summary()).splitlines()
    assert len(lines) <= 50 and max(map(len, lines)) <= 80
    assert any("first 15 of" in line for line in lines)


def test_plots_use_the_given_axes_and_label_what_matters():
    result = rs.fit(
        "stack_loss ~ .", rs.datasets.stackloss().rename(columns={"air_flow": "_$air$"})
    )
    figure, axes = plt.subplots(1, 7)
    assert result.plot_path(ax=axes[0]) is axes[0] and result.plot_tuning(ax=axes[1]) is axes[1]
    assert result.plot_weights(ax=axes[2:4]) is result.plot_diagnostics(ax=axes[4:]) is figure
    assert plt.get_fignums() == [figure.number]
    assert [(t.get_text(), t.get_parse_math()) for t in axes[0].texts][0] == ("_$air$", False)
    assert {t.get_text() for t in axes[4].texts} == {"1", "3", "4", "21"}
    assert sorted(line.get_ydata()[-1] for line in axes[3].lines) == pytest.approx(
        sorted(result.weights)
    )
    with pytest.raises(ValueError, match="3 panels"):
        result.plot_diagnostics(ax=axes[0])


@pytest.mark.parametrize("options", [{"lam": 0}, {"lam": 1e9}, {"criterion": "cv", "cv": 3}])
def test_plots_of_unusual_paths(table, options):
    result = rs.fit("y ~ .", table, **options)
    for plot in (result.plot_path, result.plot_tuning):
        ax = plot()
        ax.figure.canvas.draw()
        assert min(ax.get_xlim()) <= result.lam <= max(ax.get_xlim())


def test_the_demonstration(tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-m", "robustsel"], cwd=tmp_path, encoding="utf8"
    )
    assert "4 flagged" in output and len(list(tmp_path.glob("robustsel_plots/*.png"))) == 5
