"""Fills a design's blank cells from the rest of their rows. The response has no part in it."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.matrix import take_rows
from ..core.sample import Sample
from ..core.scales import root_mean_square
from .joint import JointNormal, learning_rows, row_blocks
from .marginals import Marginals

WILD = 4.0  # a normal score beyond which a cell neither teaches the model nor sways a fill


@dataclass(frozen=True)
class Imputer:
    """A linear prediction, since a linear fit needs a blank's mean and not its median."""

    middle: np.ndarray
    unit: np.ndarray
    low: np.ndarray  # fills, and the cells that they rest on, stay within these
    high: np.ndarray
    joint: JointNormal

    @classmethod
    def of(cls, X: np.ndarray, blank: np.ndarray) -> "Imputer":
        rows = learning_rows(len(X))
        scarce = np.flatnonzero((~blank[rows]).sum(axis=0) < min(30, len(X) - len(rows)))
        rows = np.unique(
            np.concatenate([rows, *(np.flatnonzero(~blank[:, j])[:30] for j in scarce)])
        )
        X = np.where(blank[rows], np.nan, X[rows])
        marginals = Marginals.of(X)
        wild = (np.abs(marginals.scores(X)) > WILD) & (marginals.common != X)
        hidden = np.isnan(X) | wild
        sound, middle = np.where(hidden, np.nan, X), marginals.middle
        low, high = (
            np.where(hidden.all(axis=0), middle, f.reduce(sound)) for f in (np.fmin, np.fmax)
        )
        gaps = np.where(hidden, 0, X - middle)
        unit = root_mean_square(gaps, np.full(len(X), 1 / len(X)))
        unit = np.where(unit > 0, unit, np.abs(middle) + 1e-300)
        return cls(middle, unit, low, high, JointNormal.fit(gaps / unit, hidden, steps=6))

    def fill(self, X: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X with its `blank` cells filled, and the sd of each true value about its fill."""
        X, doubt = X.copy("F"), np.zeros(X.shape, order="F")
        holed = np.flatnonzero(blank.any(axis=1))
        for block in row_blocks(len(holed), X.shape[1]):
            rows = holed[block]
            part = X[rows]
            Z = (np.clip(part, self.low, self.high) - self.middle) / self.unit
            filled, sd = self.joint.fill(Z, blank[rows])
            filled = np.clip(self.middle + self.unit * filled, self.low, self.high)
            X[rows], doubt[rows] = np.where(blank[rows], filled, part), sd * self.unit
        return X, doubt

    def applied_to(self, sample: Sample) -> Sample:
        if sample.blank is None or not sample.blank.any():
            return replace(sample, blank=None)
        X, doubt = self.fill(sample.X, sample.blank)
        if sample.doubt is not None:
            doubt = np.where(sample.blank, doubt, sample.doubt)
        return replace(sample, X=X, doubt=doubt)


def refilled(sample: Sample, rows: np.ndarray) -> Sample:
    """The whole sample, with its blanks filled by what the given `rows` alone teach."""
    if sample.blank is None:
        return sample
    return Imputer.of(take_rows(sample.X, rows), take_rows(sample.blank, rows)).applied_to(sample)


def with_whole_levels(sample: Sample, unit: np.ndarray | None = None) -> Sample:
    """Each filled dummy at the nearer of its two values, so that it still reads as a dummy.

    `unit` is that of X's columns, if they have been scaled.
    """
    if sample.blank is None or sample.doubt is None:
        return sample
    X, doubt = sample.X.copy("F"), sample.doubt.copy("F")
    for j in np.flatnonzero(sample.blank.any(axis=0) & ~sample.blank.all(axis=0)):
        blank, column = sample.blank[:, j], X[:, j]
        seen = column[~blank]
        low, high = seen.min(), seen.max()
        if ((seen == low) | (seen == high)).all():
            whole = np.where(column[blank] > (low + high) / 2, high, low)
            moved = (whole - column[blank]) * (1 if unit is None else unit[j])
            X[blank, j], doubt[blank, j] = whole, np.hypot(doubt[blank, j], moved)
    return replace(sample, X=X, doubt=doubt)
