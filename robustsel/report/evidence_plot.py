"""Each term's probability, with stand-ins side by side."""

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, GUIDE, ORANGE, Axes, literal, panels, short

_MOST = 30
_KINDS = {"selected": BLUE, "selected only to help prediction": ORANGE, "not selected": GREY}


def plot_evidence(table: pd.DataFrame, level: float, ax: Axes) -> Axes:
    """The signals in their order, and then the likeliest of the other terms."""
    top = table.sort_values(["signal", "probability"], ascending=[True, False])[:_MOST]
    (ax,) = panels(ax, 1, (7.0, 1.7 + 0.25 * max(len(top), 5)))
    places, signals = np.arange(len(top)), top["signal"].fillna(0).to_numpy(int)
    helps = (signals == 0) & (top["probability"] <= 0.5)
    kinds = np.where(top["selected"], np.where(helps, 1, 0), 2)
    for kind, (name, colour) in enumerate(_KINDS.items()):
        if (own := kinds == kind).any():
            ax.barh(places[own], top["probability"][own], 0.7, color=colour, label=name)
    for signal in np.unique(signals[signals > 0]):
        if len(own := places[signals == signal]) > 1:
            ends = [own[0] - 0.3] * 2 + [own[-1] + 0.3] * 2
            ax.plot([1.01, 1.03, 1.03, 1.01], ends, color="k", linewidth=1)
            ax.text(1.045, own.mean(), "one of these", va="center", fontsize=8)
    ax.axvline(level, **GUIDE)
    ax.set_yticks(places, [short(label) for label in top.index], **literal())
    ax.set(ylim=(max(len(top), 1) - 0.5, -0.5), xlim=(0, 1.22), xticks=np.linspace(0, 1, 6))
    ax.spines["bottom"].set_bounds(0, 1)
    ax.set_xlabel("Probability that the term matters")
    if len(top):
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
    shown = f", for {_MOST} of {len(table):,} terms" if len(top) < len(table) else ""
    ax.set_title(f"Evidence{shown}", loc="left", pad=24)
    return ax
