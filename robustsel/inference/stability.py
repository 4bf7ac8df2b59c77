"""Complementary-pairs stability selection (Shah and Samworth 2013)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..cells.imputation import refilled
from ..core.sample import Sample
from .refits import Refit, halves, warn_unconverged


def frequencies(
    sample: Sample, refit: Refit, pairs: int, seed: int, run: Callable[..., list]
) -> np.ndarray:
    """The share of half-samples in which each column is selected."""
    parts = [half for pair in halves(sample, pairs, seed) for half in pair]
    found = run(partial(_selected, sample, refit), parts, "halves")
    warn_unconverged(converged for _, converged in found)
    return np.bincount(
        np.concatenate([columns for columns, _ in found]), minlength=sample.X.shape[1]
    ) / len(parts)


def _selected(sample: Sample, refit: Refit, rows: np.ndarray) -> tuple[np.ndarray, bool]:
    fit = refit(refilled(sample, rows), rows)
    return fit.selected, fit.converged


def false_selections(frequencies: np.ndarray, threshold: float) -> float:
    """The worst-case bound ``q^2 / ((2 threshold - 1) p)``, with q the mean number selected."""
    return float(frequencies.sum() ** 2 / ((2 * threshold - 1) * max(len(frequencies), 1)))
