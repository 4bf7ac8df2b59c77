"""Survival curves."""

import pandas as pd

from .canvas import BLUE, PALETTE, Axes, literal, panels, short

_MOST_CURVES = 300


def plot_survival(curves: pd.DataFrame, ax: Axes) -> Axes:
    """A line for each row of a frame of rows by times. Of many rows, an even share is drawn."""
    (ax,) = panels(ax, 1)
    shown, named = curves[:: len(curves) // _MOST_CURVES + 1], len(curves) <= len(PALETTE)
    lines = []
    for k, values in enumerate(shown.to_numpy()):
        style = {"color": PALETTE[k]} if named else {"color": BLUE, "alpha": 0.2, "linewidth": 0.8}
        lines += ax.step(shown.columns, values, where="post", **style)
    if named:
        legend = ax.legend(lines, map(short, shown.index), title="Row", frameon=False, fontsize=9)
        for text in legend.texts:
            text.set(**literal())
    ax.set(xlabel="Time", ylabel="Chance of no event so far", ylim=(0, 1.02))
    count = f", {len(shown)} of {len(curves):,} rows" if len(shown) < len(curves) else ""
    ax.set_title(f"Survival{count}", loc="left")
    return ax
