"""Plots for SVR and its ensembles."""

from typing import Any

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, GUIDE, RED, Axes, Figure, literal, panels, short


def plot_surface(tuning: pd.DataFrame, chosen: dict[str, float], ax: Axes) -> Axes:
    """Validated RMSE over C and gamma, at the best epsilon tried in each cell."""
    (ax,) = panels(ax, 1)
    if tuning.empty:
        return _nothing(ax, "C, gamma and epsilon were not tuned")
    cells = tuning.sort_values("loss").drop_duplicates(["C", "gamma"])
    table = cells.pivot(index="gamma", columns="C", values="rmse")
    values = table.to_numpy()
    image = ax.imshow(values, origin="lower", aspect="auto", cmap="viridis_r")
    for row, column in np.argwhere(~np.isnan(values)) if values.size <= 100 else ():
        colour = "k" if image.norm(values[row, column]) < 0.45 else "w"
        ax.text(
            column,
            row,
            f"{values[row, column]:.3g}",
            color=colour,
            ha="center",
            va="center",
            fontsize=8,
        )
    x, y = table.columns.get_loc(chosen["C"]), table.index.get_loc(chosen["gamma"])
    ax.plot(
        x + np.r_[-1, 1, 1, -1, -1] / 2,
        y + np.r_[-1, -1, 1, 1, -1] / 2,
        color=RED,
        linewidth=2,
        clip_on=False,
    )
    ax.set_xticks(range(table.shape[1]), [f"{C:.4g}" for C in table.columns])
    ax.set_yticks(range(len(table)), [f"{gamma:.3g}" for gamma in table.index])
    ax.set(xlabel="C", ylabel="gamma")
    ax.set_title("Cross-validated RMSE (the chosen cell is outlined)", loc="left")
    return ax


def plot_error(error: pd.Series, name: str, chosen: int | None, ax: Axes) -> Axes:
    """Validated RMSE against a whole number."""
    (ax,) = panels(ax, 1)
    if error.empty:
        return _nothing(ax, f"{name} was not tuned")
    ax.plot(error.index, error, ".-", color=BLUE)
    if chosen is not None:
        ax.axvline(chosen, label=f"chosen: {chosen}", **GUIDE)
        ax.legend(frameon=False)
    ax.locator_params("x", integer=True)
    ax.set(xlabel=name, ylabel="Cross-validated RMSE")
    return ax


def plot_bars(values: pd.Series, name: str, ax: Axes, threshold: float | None = None) -> Axes:
    """The largest of `values`, as labelled bars; those below any `threshold` are grey."""
    most = 25
    top = values.sort_values(ascending=False, kind="stable").head(most)
    (ax,) = panels(ax, 1, (6, 1.2 + 0.24 * max(len(top), 5)))
    ax.barh(range(len(top)), top, color=np.where(top >= (threshold or 0), BLUE, GREY).tolist())
    if threshold is not None:
        ax.axvline(threshold, **GUIDE)
        ax.set_xlim(0, 1)
    ax.set_yticks(range(len(top)), [short(label) for label in top.index], **literal())
    ax.yaxis.set_inverted(True)
    ax.set_xlabel(
        name if len(top) == len(values) else f"{name} (largest {most} of {len(values):,})"
    )
    return ax


def plot_dependence(
    curves: list[pd.Series], rugs: list[np.ndarray], response: Any, ax: Any
) -> Figure:
    """A panel for each curve: a line over numbers with their rug, or points over levels."""
    across = min(len(curves), 3)
    if ax is None:
        import matplotlib.pyplot as plt

        down = -(-len(curves) // across)
        figure = plt.figure(figsize=(3.3 * across + 0.4, 2.8 * down), layout="constrained")
        ax = [figure.add_subplot(down, across, k + 1) for k in range(len(curves))]
        for other in ax[1:]:
            other.sharey(ax[0])
    axes = panels(ax, len(curves))
    for one, curve, rug in zip(axes, curves, rugs):
        if curve.index.dtype == float:
            one.plot(curve.index, curve, color=BLUE)
            rug = rug[(curve.index[0] <= rug) & (rug <= curve.index[-1])]
            along = one.get_xaxis_transform()
            one.plot(rug, 0 * rug + 0.02, "|", color=GREY, alpha=0.4, transform=along)
        else:
            one.plot(range(len(curve)), curve, "o", color=BLUE)
            one.set_xlim(-0.5, len(curve) - 0.5)
            labels = [short(level) for level in curve.index]
            one.set_xticks(range(len(curve)), labels, rotation=30, ha="right", **literal())
        one.set_xlabel(short(curve.name), **literal())
    for one in axes[::across]:
        one.set_ylabel(f"Mean fitted {short(response)}", **literal())
    return axes[0].figure


def _nothing(ax: Axes, reason: str) -> Axes:
    ax.text(0.5, 0.5, reason, ha="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax
