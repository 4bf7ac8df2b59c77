"""Plots with a point for each row: the weights, and the diagnostic panel."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .canvas import BLUE, GREEN, GREY, GUIDE, ORANGE, RED, Axes, Figure, label_points, panels

KINDS = {
    "regular": (BLUE, "o"),
    "vertical outlier": (ORANGE, "^"),
    "good leverage": (GREEN, "s"),
    "bad leverage": (RED, "D"),
}
_FLAGGED = ("vertical outlier", "bad leverage")
_LABELLED = 6


def plot_weights(
    rows: pd.DataFrame, history: pd.DataFrame | None, threshold: str, ax: Axes
) -> Axes | Figure:
    """Each row's weight and, given `history` (thresholds by rows), how some of them moved."""
    axes = panels(ax, 1) if history is None else panels(ax, 2, (10, 3.8))
    _scatter(axes[0], np.arange(1, len(rows) + 1), rows["weight"].to_numpy(), rows)
    axes[0].set(xlabel="Row position", ylabel="Weight", ylim=(-0.05, 1.05))
    axes[0].locator_params("x", integer=True)
    axes[0].set_title("Row weights", loc="left")
    axes[0].legend(
        frameon=False,
        fontsize=8,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.16),
        ncols=4,
        columnspacing=0.8,
        handletextpad=0.1,
    )
    if history is None:
        return axes[0]
    last, thresholds = history.iloc[-1].to_numpy(), history.index.to_numpy(copy=True)
    if np.isinf(thresholds[-1]):  # the last threshold is learned, and differs from row to row
        thresholds[-1] = 1.15 * thresholds[-2]
        ticks = thresholds[:-1][:: -(-len(thresholds) // 6)]
        axes[1].set_xticks([*ticks, thresholds[-1]], [*(f"{t:.2g}" for t in ticks), "learned"])
    elif thresholds[-1] > 20 * thresholds[0]:
        axes[1].set_xscale("log")
    for name, colour, chosen in (
        ("ends at 1", BLUE, last == 1),
        ("ends between", GREY, (last > 0) & (last < 1)),
        ("ends at 0", RED, last == 0),
    ):
        if chosen.any():
            lines = axes[1].plot(
                thresholds, history.to_numpy()[:, chosen], color=colour, alpha=0.6, linewidth=1
            )
            lines[0].set_label(name)
    axes[1].set(xlabel=threshold, ylabel="Weight", ylim=(-0.05, 1.05))
    axes[1].set_title("As the threshold rose", loc="left")
    axes[1].legend(
        frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3
    )
    return axes[0].figure


def plot_diagnostics(
    rows: pd.DataFrame,
    fitted: np.ndarray,
    cutoff: float,
    leverage_cutoff: float,
    names: tuple[str, str],
    times: np.ndarray | None,
    ax: Axes,
) -> Figure:
    """The outlier map, residuals against fitted values, and a normal Q-Q plot."""
    count = 3 if times is None or np.size(ax) == 3 else 4
    axes = panels(ax, count, (4 * count, 3.9))
    resid = rows["std_resid"].to_numpy()
    normal = ndtri((resid.argsort().argsort() + 0.5) / len(resid))
    leverage, regular = rows["leverage"].to_numpy(), fitted[rows["kind"] == "regular"]
    # A few far rows would otherwise squeeze all the others into a corner.
    if leverage.max() > 5 * leverage_cutoff:
        linear = 10 ** np.ceil(np.log10(leverage_cutoff))
        decades = max(np.log10(leverage.max() / linear), 1)
        axes[0].set_xscale("symlog", linthresh=linear, linscale=decades)
        axes[0].xaxis.set_major_formatter("{x:g}")
    reach = 2 * np.ptp(regular) if len(regular) else 0
    shown = fitted.clip(regular.min() - reach, regular.max() + reach) if reach else fitted
    pinned = "" if np.array_equal(shown, fitted) else " (far ones at the edge)"
    views: tuple[tuple[str, str, Any], ...] = (
        ("Outlier map", "Robust distance in x", leverage),
        ("Residuals against fitted", f"{names[0]}{pinned}", shown),
        ("Normal Q-Q", "Normal quantile", normal),
        ("Residuals against time", "Time", times),
    )
    for one, (title, name, x) in zip(axes, views):
        if np.abs(resid).max() > 40:
            # Gross outliers would otherwise squeeze all other rows onto one line.
            one.set_yscale("symlog", linthresh=10)
            one.yaxis.set_major_formatter("{x:g}")
        one.set(xlabel=name, ylabel=names[1])
        one.set_title(title, loc="left")
        for side in (-cutoff, cutoff) if one is not axes[2] and np.isfinite(cutoff) else ():
            one.axhline(side, **GUIDE)
        if one is axes[0] and np.isfinite(leverage_cutoff):
            one.axvline(leverage_cutoff, **GUIDE)
        if one is axes[2]:
            one.plot(np.sort(normal), np.sort(normal), **GUIDE)
        if x.dtype.kind == "M":
            from matplotlib import dates

            x, locator = dates.date2num(x), dates.AutoDateLocator(maxticks=7)
            one.xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
        _scatter(one, x, resid, rows)
    axes[2].legend(frameon=False, fontsize=8)
    return axes[0].figure


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, rows: pd.DataFrame) -> None:
    many, small = len(rows) > 2_000, 4.5 if len(rows) <= 500 else 2
    for kind, (colour, marker) in KINDS.items():
        chosen = (rows["kind"] == kind).to_numpy()
        style: dict[str, Any] = {"markersize": small, "markeredgewidth": 0, "alpha": 0.6}
        if kind in _FLAGGED:
            style = {"markersize": 6, "markeredgewidth": 0.4, "markeredgecolor": "k", "zorder": 3}
        if chosen.any():
            ax.plot(
                x[chosen], y[chosen], marker, color=colour, label=kind, rasterized=many, **style
            )
    flagged = np.flatnonzero(rows["kind"].isin(_FLAGGED))
    worst = flagged[np.argsort(-np.abs(rows["std_resid"].to_numpy()[flagged]))[:_LABELLED]]
    label_points(ax, x, y, dict(zip(worst, rows.index[worst])))
