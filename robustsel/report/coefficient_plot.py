"""Slopes with their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, GUIDE, Axes, literal, panels, short

_MOST = 25


def plot_intervals(table: pd.DataFrame, selected: list, response: Any, ax: Axes) -> Axes:
    """The largest slopes of `table`, the `selected` first, in its order.

    An interval that holds 0 is grey, and a slope that has none is hollow.
    """
    ranked = np.lexsort([-table["coef"].abs().to_numpy(), ~table.index.isin(selected)])
    top = table.iloc[np.sort(ranked[:_MOST])]
    (ax,) = panels(ax, 1, (6.5, 1.2 + 0.26 * max(len(top), 5)))
    colours = np.where((top["lwr"] > 0) | (top["upr"] < 0), BLUE, GREY)
    places, known = np.arange(len(top)), np.isfinite(top["upr"] - top["lwr"]).to_numpy()
    ax.axvline(0, **GUIDE)
    ax.hlines(places[known], top["lwr"][known], top["upr"][known], colours[known].tolist())
    ax.scatter(top["coef"][known], places[known], 22, colours[known].tolist(), zorder=3)
    if not known.all():
        label = "selected, but too rarely for an interval"
        ax.plot(top["coef"][~known], places[~known], "o", color=GREY, fillstyle="none", label=label)
        ax.legend(frameon=False, fontsize=8)
    ax.set_yticks(range(len(top)), [short(label) for label in top.index], **literal())
    ax.set_ylim(max(len(top), 1) - 0.5, -0.5)
    ax.set_xlabel(f"Change in {short(response)} for one sd of the column", **literal())
    shown = f"The largest {_MOST} of {len(table):,} slopes" if len(top) < len(table) else "Slopes"
    ax.set_title(f"{shown}, with intervals" if len(top) else "No slope has an estimate", loc="left")
    return ax
