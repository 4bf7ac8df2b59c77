"""Observed means against predicted ones."""

from typing import Any

import numpy as np

from .canvas import BLUE, GUIDE, Axes, literal, panels, short


def plot_calibration(
    predicted: np.ndarray, y: np.ndarray, w: np.ndarray, response: Any, ax: Axes
) -> Axes:
    """In up to ten bins of equal weight, each with two standard errors."""
    (ax,) = panels(ax, 1, (4.8, 4.5))
    count = int(np.clip(len(y) // 15, 2, 10))
    edges = np.quantile(predicted, np.arange(1, count) / count, weights=w, method="inverted_cdf")
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    total = np.bincount(bins, w)
    expected, observed = (np.bincount(bins, w * values) / total for values in (predicted, y))
    error = np.sqrt(np.bincount(bins, (w * (y - predicted)) ** 2)) / total
    ax.axline((expected.mean(), expected.mean()), slope=1, **GUIDE)
    ax.errorbar(expected, observed, 2 * error, fmt="o", color=BLUE, linewidth=1)
    ax.locator_params(nbins=5)
    ax.set_xlabel(f"Predicted mean of {short(response)}", **literal())
    ax.set_ylabel("Observed mean, with two standard errors")
    ax.set_title("Calibration, on held-out rows", loc="left")
    return ax
