"""Observed means against predicted ones."""

import numpy as np

from .canvas import BLUE, GUIDE, RED, Axes, literal, panels


def plot_calibration(
    key: np.ndarray,
    predicted: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    flagged: np.ndarray,
    both: bool,
    quantity: str,
    ax: Axes,
) -> Axes:
    """In up to ten equal bins of `key`. With `both`, the means with the flagged rows are added."""
    (ax,) = panels(ax, 1, (4.8, 4.5))
    kept, count = ~flagged, int(np.clip(np.sum(~flagged) // 15, 2, 10))
    shares = np.arange(1, count) / count
    edges = np.quantile(key[kept], shares, weights=w[kept], method="inverted_cdf")
    bins = np.searchsorted(edges, key)
    total = np.bincount(bins[kept], w[kept], count)
    used = total > 0

    def sums(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.bincount(bins[rows], values[rows], count)[used]

    expected, observed = (sums(w * values, kept) / total[used] for values in (predicted, y))
    error = np.sqrt(sums((w * np.where(kept, y - predicted, 0)) ** 2, kept)) / total[used]
    ax.axline((expected.mean(), expected.mean()), slope=1, **GUIDE)
    ax.errorbar(expected, observed, 2 * error, fmt="o", color=BLUE, linewidth=1, label="kept rows")
    if both:
        every = np.ones(len(y), bool)
        means, top = sums(w * y, every) / sums(w, every), 4 * np.max(observed + 2 * error)
        # A code would flatten everything else, so it only points off the scale.
        for own, marker, label in (
            (means <= top, "x", "with the flagged rows"),
            (means > top, "^", "with them, off the scale"),
        ):
            if own.any():
                ax.scatter(
                    expected[own],
                    np.minimum(means, top)[own],
                    marker=marker,
                    color=RED,
                    label=label,
                )
        ax.legend(frameon=False, fontsize=9)
    ax.locator_params(nbins=5)
    ax.set_xlabel(f"Predicted {quantity}", **literal())
    ax.set_ylabel("Observed mean, with two standard errors")
    ax.set_title("Calibration", loc="left")
    return ax
