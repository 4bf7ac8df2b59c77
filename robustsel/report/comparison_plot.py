"""The errors of several methods, side by side."""

import pandas as pd

from .canvas import BLUE, GREY, ORANGE, Axes, literal, panels, short


def plot_errors(errors: pd.DataFrame, ax: Axes) -> Axes:
    errors = errors.sort_values("robust_error", ascending=False)
    (ax,) = panels(ax, 1, (6.5, 1.6 + 0.4 * len(errors)))
    rows = range(len(errors))
    ax.hlines(rows, errors["robust_error"], errors["rmse"], color=GREY, linewidth=0.8)
    ax.plot(errors["robust_error"], rows, "o", color=BLUE, label="robust error")
    ax.plot(errors["rmse"], rows, "D", color=ORANGE, label="RMSE")
    labels = [f"{short(name)} ({size} columns)" for name, size in errors["selected"].items()]
    ax.set_yticks(rows, labels, **literal())
    ax.set(xlabel="Held-out error", xlim=(0, None), ylim=(-0.5, len(errors) - 0.5))
    ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
