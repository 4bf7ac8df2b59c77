"""The coefficient path and the tuning curve."""

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, GUIDE, PALETTE, Axes, literal, panels, short


def plot_path(path: pd.DataFrame, lam: float, standardised: bool, ax: Axes) -> Axes:
    """One line for each column of `path`; the largest at `lam` get a colour and a name."""
    (ax,) = panels(ax, 1)
    lams, values = path.index.to_numpy(), path.to_numpy()
    chosen = np.abs(values[np.abs(lams - lam).argmin()])
    order = np.lexsort((-np.abs(values[-1]), -chosen))
    named = order[
        : len(PALETTE)
        if len(order) <= len(PALETTE)
        else np.clip(np.count_nonzero(chosen), 3, len(PALETTE))
    ]
    marker = "o" if len(lams) == 1 else None
    ax.plot(
        lams, np.delete(values, named, axis=1), color=GREY, linewidth=0.5, alpha=0.6, marker=marker
    )
    for j, colour in zip(named, PALETTE):
        ax.plot(lams, values[:, j], color=colour, linewidth=1.6, marker=marker)
    _lambda_axis(ax, lams, lam)
    ax.axhline(0, color="k", linewidth=0.5)
    ax.set(ylabel="Standardised coefficient" if standardised else "Coefficient")
    ax.set_title("Regularisation path", loc="left")
    low, high = ax.get_ylim()
    heights = _spread((values[-1, named] - low) / (high - low), 0.05)
    for j, height, colour in zip(named, heights, PALETTE):
        ax.text(
            1.01,
            height,
            short(path.columns[j]),
            transform=ax.transAxes,
            color=colour,
            va="center",
            fontsize=9,
            **literal(),
        )
    return ax


def plot_tuning(tuning: pd.DataFrame, lam: float, ax: Axes) -> Axes:
    """The criterion against lambda, with the number of selected columns along the top."""
    (ax,) = panels(ax, 1)
    lams = tuning.index.to_numpy()
    if "cv" in tuning:
        cv, error = tuning["cv"], tuning["cv_se"]
        ax.fill_between(lams, cv - error, cv + error, color=BLUE, alpha=0.2, linewidth=0)
        ax.plot(lams, cv, ".-", color=BLUE)
        ax.set(ylabel="Cross-validated loss ± 1 standard error")
    elif "excess" in tuning:
        ax.plot(lams, tuning["excess"], ".-", color=BLUE)
        ax.set_yscale("symlog")
        ax.set(ylabel="Excess squared error, in noise variances")
    else:
        name = "AICc" if "aicc" in tuning else "BIC"
        ax.plot(lams, tuning[name.lower()], ".-", color=BLUE)
        ax.set(ylabel=name)
    _lambda_axis(ax, lams, lam)
    ticks = np.unique(np.linspace(0, len(lams) - 1, 9).astype(int))
    top = ax.secondary_xaxis("top")
    top.set_xticks(lams[ticks], tuning["selected"].iloc[ticks].astype(str))
    top.minorticks_off()
    top.set_xlabel("Selected columns")
    return ax


def _lambda_axis(ax: Axes, lams: np.ndarray, lam: float) -> None:
    if lams.min() > 0:
        ax.set_xscale("log")
    elif lams.max() > 0:
        ax.set_xscale("symlog", linthresh=lams[lams > 0].min())
    if len(lams) == 1:
        ax.set_xlim((lam / 2, 2 * lam) if lam else (-1, 1))
    ax.axvline(lam, label=f"chosen λ = {lam:.3g}", **GUIDE)
    ax.margins(x=0.01)
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("λ")
    ax.legend(frameon=False, fontsize=9)


def _spread(heights: np.ndarray, gap: float) -> np.ndarray:
    """The heights, moved apart to at least `gap` and kept below the top."""
    order = np.argsort(heights)
    steps = gap * np.arange(len(order))
    base = heights[order] - steps
    middle = (np.maximum.accumulate(base) + np.minimum.accumulate(base[::-1])[::-1]) / 2
    spread = np.empty(len(order))
    spread[order] = np.clip(middle, 0, 1 - gap * (len(order) - 1)) + steps
    return spread
