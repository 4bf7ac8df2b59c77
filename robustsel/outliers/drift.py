"""Noise that drifts in time. Against the line alone, a long swing would pass for errors."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import mad, quantile, weighted_mean
from ..core.serial import Memory, Timeline
from .settings import SETTINGS
from .view import Effect, SmallEffects


@dataclass(frozen=True)
class Drift:
    """Predicts a row's residual from those of its neighbours in time."""

    line: SmallEffects  # the fit that leaves the residuals
    correlation: float  # of two rows that are a step apart
    limit: float  # the residual beyond which even a run of rows is no swing
    reach: float = np.inf  # in steps: a longer gap ends a run of neighbours
    variance: float = 0.0  # of the drift over that of the noise, for a row without neighbours

    @classmethod
    def find(
        cls, sample: Sample, line: SmallEffects, memory: Memory, kept: np.ndarray
    ) -> "Drift | None":
        """If neighbours say much of each other. The `line` need not have its constant yet."""
        w, gaps = sample.counts, Timeline.of(sample, np.ones(len(kept), bool)).gaps
        if memory.correlation < SETTINGS.drifting or np.mean(gaps == 0) > 0.1:
            return None
        resid = sample.y - line.of(sample)[0]
        resid -= (middle := float(quantile(resid, w)))
        limit = max(SETTINGS.swing * mad(resid, w), np.abs(resid[kept]).max(initial=0))
        reach = max(np.log(SETTINGS.drifting) / np.log(max(memory.share, 0.1)), 2)
        drift = cls(
            replace(line, constant=line.constant + middle), memory.correlation, limit, reach
        )
        predicted, u = drift.of(sample)[0], w * (np.abs(resid) <= limit)
        slope = (u * predicted) @ resid / (u @ predicted**2 + 1e-300)
        noise = mad(resid - slope * predicted, w) ** 2 + 1e-200
        return replace(drift, variance=max(weighted_mean(resid**2, u) / noise - 1, 0))

    def of(self, sample: Sample, known: np.ndarray | None = None) -> Effect:
        """From the other rows of `sample`. Only the `known` responses have a say."""
        n = len(sample.y)
        if sample.time is None:
            return np.zeros(n), np.full(n, self.variance)
        resid, line = sample.y - self.line.of(sample)[0], Timeline.of(sample, np.ones(n, bool))
        sound = (np.abs(resid) <= self.limit) & (True if known is None else known)
        runs = replace(line, gaps=np.where(line.gaps > self.reach, -1, line.gaps))
        found = runs.neighbours(resid, sound)
        return self.correlation * np.nan_to_num(found), self.variance * np.isnan(found)
