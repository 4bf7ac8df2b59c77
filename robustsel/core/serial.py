"""Noise that carries over in time: an AR(1) state in each group, plus noise of each row's own.

Rows at one time share the state, and across a gap it decays by the steps that were missed.
"""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from scipy.linalg import orth
from scipy.linalg.lapack import dgeqrf

from .._numba.serial import carry, smooth, whiten
from .sample import Sample

_SHARES = [-0.9, -0.7, -0.5, -0.3, 0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.78, 0.85, 0.9, 0.93, 0.96]
_SHARES += [0.98, 0.99, 0.997, 0.9995]
_NUGGETS = (1e-6, 0.1, 0.3, 1, 3, 10, 30, 100)
_NUGGET_PRICE = 1.5  # in log likelihood
_STEPS = (0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.5, 3, 6)  # the variances of a step in the log odds
_MOST_WORK = 500_000  # rows times columns squared, up to which the likelihood allows for a fit
_NEIGHBOURS = 3  # on each side
_LEAST_ROWS, _MOST_ROWS = 12, 10_000


@dataclass(frozen=True)
class Timeline:
    rows: np.ndarray  # of the sample, by group and then by time
    gaps: np.ndarray  # the steps since the row before; -1 at the start of a group

    @classmethod
    def of(cls, sample: Sample, among: np.ndarray) -> "Timeline":
        assert sample.time is not None
        rows = np.flatnonzero(among)
        groups = np.zeros(len(rows)) if sample.groups is None else sample.groups[rows]
        order = np.lexsort([sample.y[rows], sample.time[rows], groups])
        gaps = np.diff(sample.time[rows[order]], prepend=0)
        return cls(rows[order], np.where(np.diff(groups[order], prepend=-1) != 0, -1, gaps))

    def neighbours(self, values: np.ndarray, sound: np.ndarray) -> np.ndarray:
        """For each of the sample's rows, the median of the nearest `sound` others in its group.

        It is NaN where there are too few of those to outvote an error.
        """
        if not sound.any():
            return np.full(len(values), np.nan)
        group, own = np.cumsum(self.gaps < 0), sound[self.rows]
        places, before = np.flatnonzero(own), np.cumsum(own) - own
        reach = np.arange(_NEIGHBOURS)
        near = np.hstack([before[:, None] - 1 - reach, (before + own)[:, None] + reach])
        inside, near = (near >= 0) & (near < len(places)), places[near.clip(0, len(places) - 1)]
        others = np.ma.array(
            values[self.rows[near]], mask=~inside | (group[near] != group[:, None])
        )
        found = np.zeros(len(values))
        found[self.rows] = np.where(others.count(axis=1) < 3, np.nan, np.ma.median(others, axis=1))
        return found


@dataclass(frozen=True)
class Memory:
    share: float  # of the state that lasts for one step
    nugget: float  # the variance of a row's own noise, over that of the state's step

    @classmethod
    def of(
        cls,
        line: Timeline,
        resid: np.ndarray,
        w: np.ndarray,
        fitted: np.ndarray | None = None,
        own_noise: Literal["possible", "certain", "known"] = "possible",
    ) -> "Memory | None":
        """By restricted likelihood, if there is any. The arrays follow `line.rows`.

        The `fitted` columns have taken up some of the noise. Beside the state, each row may have
        its `own_noise`. A "possible" one must pay a price in likelihood, and a "certain" one need
        not. A "known" one has the variance ``1 / w``.
        """
        gaps, resid, w = line.gaps[:_MOST_ROWS], resid[:_MOST_ROWS], w[:_MOST_ROWS]
        if np.count_nonzero(gaps >= 0) < _LEAST_ROWS or not np.ptp(resid):
            return None
        n, line = len(w), Timeline(line.rows, gaps)
        if fitted is None or n * fitted.shape[1] ** 2 > _MOST_WORK or 2 * fitted.shape[1] > n:
            fitted = np.empty((n, 0))
        values = np.column_stack([orth(np.column_stack([np.ones(n), fitted[:n]]), 1e-8), resid])
        spare, known = n - values.shape[1] + 1, own_noise == "known"

        def misfit(memory: Memory) -> float:
            white, log_determinant = memory.whitened(line, values, w)
            *sizes, miss = np.abs(dgeqrf(white, overwrite_a=True)[0].diagonal()) + 1e-150
            variance = 1 / (memory.nugget * w.mean()) if known else miss**2 / spare
            value = spare * np.log(variance) + miss**2 / variance + log_determinant
            return float(value / 2 + np.log(sizes).sum())

        nuggets = 1 / (w.mean() * np.array(_STEPS)) if known else _NUGGETS
        memories = [cls(*pair) for pair in product(_SHARES, nuggets)]
        nugget_price = 0 if own_noise == "certain" else _NUGGET_PRICE
        misfits = [misfit(m) + nugget_price * (m.nugget > _NUGGETS[0]) for m in memories]
        gain = misfit(cls(0.0, 1e12)) - min(misfits)
        # Classes say so little that a memory which BIC would not pay for can still mislead.
        price = 0 if known else np.log(n) / 2 + 1
        return memories[int(np.argmin(misfits))] if gain > price else None

    @property
    def spread(self) -> float:
        """The state's variance."""
        return 1 / (1 - self.share**2)

    @property
    def correlation(self) -> float:
        """Of two rows a step apart; or at one time, if that is all that they share."""
        return (self.share or 1) * self.spread / (self.spread + self.nugget)

    def whitened(
        self, line: Timeline, values: np.ndarray, w: np.ndarray, trust: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, float]:
        """(rows, columns) with independent noise, and the log determinant of the covariance.

        The weights `w` divide a row's own noise. A row with less `trust` has more of that.
        """
        noise = self.nugget * w.mean() / w + (1 / trust - 1) * (1 + self.nugget)
        white = np.array(values.T, float, order="C")
        log_determinant = whiten(self._decay(line), self.spread, noise, white)
        return white.T, log_determinant

    def state(self, line: Timeline, resid: np.ndarray, w: np.ndarray) -> np.ndarray:
        """The part of each residual that carries over, given all of them."""
        return smooth(self._decay(line), self.spread, self.nugget * w.mean() / w, resid)

    def carried(self, line: Timeline, values: np.ndarray) -> np.ndarray:
        """(rows, columns), ``L values``, where the noise's correlations are ``I + L + L'``."""
        sums = np.array(values.T, float, order="C")
        carry(self._decay(line), sums)
        return sums.T * (self.spread / (self.spread + self.nugget))

    def _decay(self, line: Timeline) -> np.ndarray:
        return np.where(line.gaps < 0, 0.0, float(self.share) ** np.maximum(line.gaps, 0))
