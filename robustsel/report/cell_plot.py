"""The map of bad and blank cells."""

import numpy as np
import pandas as pd

from .canvas import BLUE, GREY, ORANGE, RED, Axes, literal, panels, short

_MOST_ROWS, _MOST_COLUMNS = 40, 30
# In the legend's words, by cause. The first four have no known cause.
_KINDS = {
    "sound": ("sound", "#F2F2F2"),
    "high": ("too high", RED),
    "low": ("too low", BLUE),
    "blank": ("blank", GREY),
    "swap": ("swapped within its row", "#009E73"),
    "decimal": ("slipped decimal point", "#CC79A7"),
    "unit": ("in another unit", "#56B4E9"),
    "sign": ("wrong sign", "#F0E442"),
    "code": ("code for a missing value", "#000000"),
    "total": ("total of the other rows", "#6A3D9A"),
    "text": ("not a number", "#8C564B"),
    "spelling": ("misspelt", ORANGE),
}


def plot_cells(cells: pd.DataFrame, blank: pd.DataFrame, ax: Axes) -> Axes:
    """`cells` is worst first, and indexed by position among the rows of `blank`."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    at, where = cells.index.to_numpy(), blank.columns.get_indexer(cells["column"])
    kinds = 3 * blank.to_numpy(np.int8)
    kinds[at, where] = [
        list(_KINDS).index(cause) if cause != "other" else 1 if value > expected else 2
        for cause, value, expected in zip(cells["cause"], cells["value"], cells["expected"])
    ]
    rows = _worst(at, (kinds == 3).sum(axis=1), _MOST_ROWS)
    rows = rows[kinds[rows].any(axis=1)] if len(kinds) > _MOST_ROWS else rows
    shown = np.isin(at, rows)
    columns = _worst(where[shown], (kinds[rows] == 3).sum(axis=0), _MOST_COLUMNS)
    (ax,) = panels(ax, 1, (4.5 + 0.22 * len(columns), 2.2 + 0.17 * len(rows)))
    if not kinds.any():
        ax.text(0.5, 0.5, "No cell is blank or looks wrong", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    colours, kinds_shown = (
        ListedColormap([c for _, c in _KINDS.values()]),
        kinds[np.ix_(rows, columns)],
    )
    ax.pcolormesh(kinds_shown, cmap=colours, vmin=0, vmax=len(_KINDS) - 1, edgecolors="w", lw=0.5)
    text = {"fontsize": 8, **literal()}
    ax.set_yticks(np.arange(len(rows)) + 0.5, [short(r) for r in blank.index[rows]], **text)
    names = [short(c) for c in blank.columns[columns]]
    ax.set_xticks(np.arange(len(columns)) + 0.5, names, rotation=90, **text)
    ax.yaxis.set_inverted(True)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    sizes = zip((len(rows), len(columns)), kinds.shape, ("rows", "columns"))
    cut = [f"{some:,} of {every:,} {name}" for some, every, name in sizes if some < every]
    ax.set_title(f"The worst {' and '.join(cut)}" if cut else "Cells", loc="left")
    patches = [
        Patch(color=colour, label=words)
        for k, (words, colour) in enumerate(_KINDS.values())
        if k and (kinds_shown == k).any()
    ]
    ax.legend(handles=patches, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _worst(bad: np.ndarray, blanks: np.ndarray, most: int) -> np.ndarray:
    """In the table's order: those with the worst cells, and then those with the most blanks."""
    return np.sort(pd.unique(np.r_[bad, np.argsort(-blanks, kind="stable")])[:most])
