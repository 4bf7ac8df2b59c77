"""Quantile residuals, and the intervals that invert them."""

from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..families import FAMILIES, family_of
from ..families.law import Law, Outcomes
from .response_noise import Mixture

_ROWS = 1_500


def outcomes(sample: Sample, eta: np.ndarray) -> Outcomes:
    exposure = family_of(sample).exposure(sample)
    return Outcomes(sample.y, eta, np.zeros(len(eta)), exposure, sample.counts)


def fit_noise(family: str, rows: Outcomes) -> Mixture:
    n, order = len(rows.y), np.lexsort([rows.eta, rows.y])
    spread = order[((np.arange(min(n, _ROWS)) + 0.5) * max(n / _ROWS, 1)).astype(int)]
    mixture = Mixture.of(FAMILIES[family].law(rows.y), rows.take(spread))
    return replace(mixture, law=mixture.law.for_judging(rows.counts.sum()))


def fit_law(family: str, rows: Outcomes) -> Law:
    kind = FAMILIES[family].law(rows.y)
    return fit_noise(family, rows).law if kind.free else kind.guess(rows, rows.counts)


def quantile_residuals(sample: Sample, eta: np.ndarray, seed: int | None = None) -> np.ndarray:
    """Under the noise about `eta`. With a `seed`, whole numbers are jittered; see `Law.scores`."""
    rows = outcomes(sample, eta)
    jitter = None if seed is None else np.random.default_rng(seed).uniform(1e-3, 1 - 1e-3, len(eta))
    return fit_law(sample.family, rows).scores(rows, jitter)


def quantiles(
    law: Law, eta: np.ndarray, tail: float, exposure: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The narrowest range of a response that leaves at most `tail` on each side, by bisection.

    With an `exposure` that is a rate, or a share of so many trials.
    """
    known, ends = np.isfinite(eta + exposure), np.full((2, len(eta)), np.nan)
    pairs = eta.round(3).clip(-200, 200) + 1j * exposure
    pairs, which = np.unique(pairs[known], return_inverse=True)
    grid, each = pairs.real, pairs.imag
    centre = np.log(each) + grid * (not law.of_trials) if law.whole else grid

    def response(logarithm: np.ndarray) -> np.ndarray:
        y = np.floor(np.exp(logarithm)) / each if law.whole else np.exp(logarithm)
        return np.minimum(y, 1) if law.of_trials else y

    for side in (0, 1):
        inside, outside = centre + 40 * (1 - 2 * side), centre - 40 * (1 - 2 * side)
        for _ in range(24):
            middle = (inside + outside) / 2
            within = law.tails(Outcomes(response(middle), grid, 0 * grid, each, each))[side] > tail
            inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
        if law.whole:
            ends[side, known] = response(inside)[which]
        else:
            ends[side, known] = np.exp((inside - grid)[which] + eta[known].clip(-200, 200))
    # A lower end that has fallen as far as it can stands for a heap at zero.
    return np.where(ends[0] < np.exp(eta.clip(-200, 200) - 39), 0, ends[0]), ends[1]
