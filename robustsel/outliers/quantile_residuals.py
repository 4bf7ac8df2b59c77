"""Quantile residuals, and the intervals that invert them."""

from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..families import FAMILIES
from ..families.law import Law, Outcomes
from .response_noise import Mixture

_ROWS = 1_500


def outcomes(sample: Sample, eta: np.ndarray) -> Outcomes:
    exposure = FAMILIES[sample.family].exposure(sample)
    return Outcomes(sample.y, eta, np.zeros(len(eta)), exposure, sample.counts)


def fit_noise(family: str, rows: Outcomes) -> Mixture:
    n, order = len(rows.y), np.lexsort([rows.eta, rows.y])
    spread = order[((np.arange(min(n, _ROWS)) + 0.5) * max(n / _ROWS, 1)).astype(int)]
    mixture = Mixture.of(FAMILIES[family].law(rows.y), rows.take(spread))
    return replace(mixture, law=mixture.law.for_judging(rows.counts.sum()))


def quantile_residuals(sample: Sample, eta: np.ndarray, seed: int | None = None) -> np.ndarray:
    """Under the noise about `eta`. With a `seed`, whole numbers are jittered; see `Law.scores`."""
    rows = outcomes(sample, eta)
    jitter = None if seed is None else np.random.default_rng(seed).uniform(1e-3, 1 - 1e-3, len(eta))
    return fit_noise(sample.family, rows).law.scores(rows, jitter)


def quantiles(law: Law, eta: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """The narrowest range of a response that leaves at most `tail` on each side, by bisection."""
    known, ends = np.isfinite(eta), np.full((2, len(eta)), np.nan)
    grid, which = np.unique(eta[known].round(3).clip(-200, 200), return_inverse=True)
    ones = np.ones(len(grid))
    for side in (0, 1):
        inside, outside = grid + 40 * (1 - 2 * side), grid - 40 * (1 - 2 * side)
        for _ in range(24):
            middle = (inside + outside) / 2
            y = np.floor(np.exp(middle)) if law.whole else np.exp(middle)
            within = law.tails(Outcomes(y, grid, 0 * ones, ones, ones))[side] > tail
            inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
        if law.whole:
            ends[side, known] = np.floor(np.exp(inside))[which]
        else:
            ends[side, known] = np.exp((inside - grid)[which] + eta[known].clip(-200, 200))
    return ends[0], ends[1]
