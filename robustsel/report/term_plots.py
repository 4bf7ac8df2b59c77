"""The parts of an additive model, a panel each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, GUIDE, PALETTE, RED, Axes, Figure, literal, panels, short

_ACROSS, _MOST_LINES, _MOST_TICKS = 4, 7, 30


@dataclass(frozen=True)
class Side:
    name: Any
    grid: np.ndarray
    rows: np.ndarray  # where the rows that are shown lie on it
    levels: list | None


@dataclass(frozen=True)
class Panel:
    label: Any
    sides: list[Side]
    values: np.ndarray  # with an axis for each side
    errors: np.ndarray
    partial: np.ndarray  # (rows,), the part plus the residual
    flagged: np.ndarray


def plot_terms(found: list[Panel], response: Any, hidden: int, ax: Any) -> Figure:
    """The terms share one vertical scale, so that their sizes compare."""
    if ax is None:
        import matplotlib.pyplot as plt

        count = max(len(found), 1)
        down = -(-count // _ACROSS)
        across = -(-count // down)
        figure = plt.figure(figsize=(3.4 * across, 2.9 * down), layout="constrained")
        # In a figure of its own, one panel's long labels take no room from the others.
        cells = figure.subfigures(down, across, squeeze=False).ravel()
        ax = [cell.subplots() for cell in cells[:count]]
    else:
        figure, across = np.ravel(ax)[0].figure, len(found)
    axes = panels(ax, max(len(found), 1))
    if not found:
        axes[0].text(0.5, 0.5, "No term matters", ha="center", transform=axes[0].transAxes)
        axes[0].set_axis_off()
    limits = _limits([panel for panel in found if len(panel.sides) == 1])
    for k, (one, panel) in enumerate(zip(axes, found)):
        one.set_title(short(panel.label, 40), loc="left", fontsize=10, **literal())
        one.tick_params(labelsize=8)
        if len(panel.sides) == 1:
            _term(one, panel, limits)
        else:
            _pair(one, panel)
        if k % across == 0 and not one.get_ylabel():
            one.set_ylabel(f"Part of {short(response)}", fontsize=9, **literal())
    if hidden:
        figure.suptitle(f"The largest {len(found)} of {len(found) + hidden} parts", fontsize=10)
    return figure


def plot_freedom(edf: pd.Series, ax: Axes) -> Axes:
    (ax,) = panels(ax, 1, (6.0, 1.2 + 0.26 * max(len(edf), 5)))
    ax.barh(range(len(edf)), edf.to_numpy(float), color=BLUE)
    ax.set_yticks(range(len(edf)), [short(label) for label in edf.index], **literal())
    ax.set(ylim=(max(len(edf), 1) - 0.5, -0.5), xlabel="Degrees of freedom")
    return ax


def _limits(found: list[Panel]) -> tuple[float, float]:
    ends = [0.0]
    for panel in found:
        kept = panel.partial[~panel.flagged]
        ends += [*np.quantile(kept, [0.01, 0.99])] if len(kept) else []
        ends += [panel.values.min(initial=0), panel.values.max(initial=0)]
    margin = 0.08 * (np.ptp(ends) or 1)
    return min(ends) - margin, max(ends) + margin


def _term(ax: Axes, panel: Panel, limits: tuple[float, float]) -> None:
    (side,), reach = panel.sides, 1.96 * panel.errors
    x, y = side.rows, panel.partial.clip(*limits)
    ax.axhline(0, **GUIDE)
    if side.levels is not None or len(side.grid) == 2:
        step = np.ptp(side.grid) / max(len(side.grid) - 1, 1)
        x = x + step * np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
    if side.levels is None and len(side.grid):
        margin = np.ptp(side.grid) * (0.3 if len(side.grid) == 2 else 0.03)
        first = (
            side.grid[0] - margin
            if side.grid[0] <= 0
            else max(side.grid[0] - margin, side.grid[0] / 2)
        )
        x = x.clip(first, side.grid[-1] + margin)  # far rows are at the edge
        ax.fill_between(
            side.grid,
            panel.values - reach,
            panel.values + reach,
            color=BLUE,
            alpha=0.25,
            lw=0,
            zorder=3,
        )
        ax.plot(side.grid, panel.values, color=BLUE, zorder=4)
    elif side.levels is not None:
        ax.errorbar(side.grid, panel.values, reach, fmt="o", color=BLUE, markersize=4, zorder=4)
    inside = ~panel.flagged & (y == panel.partial)
    ax.plot(
        x[inside], y[inside], ".", color=GREY, markersize=2.5, alpha=0.5, mew=0, rasterized=True
    )
    ax.plot(
        x[panel.flagged],
        y[panel.flagged],
        "x",
        color=RED,
        markersize=4,
        clip_on=False,
        in_layout=False,
        label="flagged",
    )
    ax.set_ylim(limits)
    _label(ax.xaxis, side, panel.label != side.name)


def _pair(ax: Axes, panel: Panel) -> None:
    """A few lines where one side has few values, and otherwise a heat map."""
    sides, values = panel.sides, panel.values
    if len(sides[0].grid) < len(sides[1].grid):
        sides, values = sides[::-1], values.T
    along, other = sides
    if len(other.grid) <= _MOST_LINES:
        ax.axhline(0, **GUIDE)
        for k, name in enumerate(other.levels or [f"{value:.4g}" for value in other.grid]):
            seen = along.rows[~panel.flagged & np.isclose(other.rows, other.grid[k])]
            own = (
                (along.grid >= seen.min()) & (along.grid <= seen.max())
                if len(seen)
                else slice(None)
            )
            ax.plot(
                along.grid[own],
                values[own, k],
                "o-" if along.levels else "-",
                color=PALETTE[k],
                ms=3,
                label=" " + short(name),
            )
        legend = ax.legend(frameon=False, fontsize=7, title=short(other.name), title_fontsize=7)
        for text in (*legend.texts, legend.get_title()):
            text.set(**literal())
    else:
        shown = np.where(_near_rows(along, other, ~panel.flagged), values, np.nan)
        size = np.nanmax(np.abs(shown)) or 1
        mesh = ax.pcolormesh(along.grid, other.grid, shown.T, cmap="RdBu_r", vmin=-size, vmax=size)
        ax.figure.colorbar(mesh, ax=ax, pad=0.01).ax.tick_params(labelsize=7)
        _label(ax.yaxis, other, True)
    _label(ax.xaxis, along, True)


def _near_rows(along: Side, other: Side, kept: np.ndarray) -> np.ndarray:
    """The map's cells that some row is in or beside. Elsewhere a pair is a guess."""
    from scipy.ndimage import maximum_filter

    near = np.full((len(along.grid), len(other.grid)), not kept.any())
    kept = kept & ~np.isnan(along.rows + other.rows)
    near[
        tuple(
            side.grid.searchsorted(side.rows[kept]).clip(max=len(side.grid) - 1)
            for side in (along, other)
        )
    ] = True
    return np.asarray(maximum_filter(near, [1 if side.levels else 5 for side in (along, other)]))


def _label(axis: Any, side: Side, named: bool) -> None:
    if side.levels is not None:
        step = -(-len(side.levels) // _MOST_TICKS)
        names = [short(level, 14) for level in side.levels]
        crowded = axis.axis_name == "x" and sum(map(len, names)) > 24
        style = (
            {"rotation": 90, "fontsize": 6}
            if crowded
            else {"fontsize": 8 if len(names) < 12 else 6}
        )
        axis.set_ticks(side.grid[::step], names[::step], **style, **literal())
    elif (
        len(side.grid)
        and side.grid[0] > 0
        and side.grid[-1] > 10 * np.median(side.rows if len(side.rows) else side.grid)
    ):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    else:
        axis.get_major_locator().set_params(nbins=5)
    if named:
        axis.set_label_text(short(side.name), fontsize=9, **literal())
