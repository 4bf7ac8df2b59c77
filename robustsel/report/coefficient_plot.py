"""Slopes with their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, GUIDE, Axes, literal, panels, short

_MOST = 25


def plot_intervals(table: pd.DataFrame, response: Any, ax: Axes) -> Axes:
    """The largest slopes of `table`, in its order. An interval that holds 0 is grey."""
    top = table.iloc[np.sort(np.argsort(-table["coef"].abs().to_numpy(), kind="stable")[:_MOST])]
    (ax,) = panels(ax, 1, (6.5, 1.2 + 0.26 * max(len(top), 5)))
    colours = np.where((top["lwr"] > 0) | (top["upr"] < 0), BLUE, GREY).tolist()
    ax.axvline(0, **GUIDE)
    ax.hlines(range(len(top)), top["lwr"], top["upr"], colours)
    ax.scatter(top["coef"], range(len(top)), 22, colours, zorder=3)
    ax.set_yticks(range(len(top)), [short(label) for label in top.index], **literal())
    ax.set_ylim(max(len(top), 1) - 0.5, -0.5)
    ax.set_xlabel(f"Change in {short(response)} for one sd of the column", **literal())
    shown = f"The largest {_MOST} of {len(table):,} slopes" if len(top) < len(table) else "Slopes"
    ax.set_title(f"{shown}, with intervals" if len(top) else "No slope has an estimate", loc="left")
    return ax
