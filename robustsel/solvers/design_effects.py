"""How much less rows tell when they come in groups (Moulton 1986), or in time order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ..core.scales import mad, quantile
from ..core.serial import Memory, Timeline
from .criteria import first_lowest
from .path import PathPoint, PathSolver, bic_score
from .penalties import Penalty
from .standardize import StandardizedSample


class DesignEffects:
    """The factor by which groups raise the variance of each column's slope."""

    def __init__(self, data: StandardizedSample, units: np.ndarray):
        sample = data.sample
        self.w, self.resolution, X = sample.counts, data.resolution, sample.X.clip(-10, 10)
        self.summed = csr_array((self.w, (units, np.arange(len(units)))))
        centred = X - self.w @ X / self.w.sum()
        shared = ((self.summed @ centred) ** 2).sum(axis=0) / (self.w @ centred**2 + 1e-300) - 1
        # A group's own dummy takes up what that group shares, and so costs one like any other.
        spread = self.summed @ np.abs(X - quantile(X, self.w))
        own = spread.max(axis=0) >= (1 - 1e-9) * spread.sum(axis=0)
        self.shared = np.maximum(shared, 0) * ~own

    def __call__(self, resid: np.ndarray) -> np.ndarray:
        w, sizes = self.w, self.summed @ np.ones(len(resid))
        resid = resid - quantile(resid, w)
        resid = np.tanh(resid / (3 * mad(resid, w) + self.resolution))
        resid -= w @ resid / w.sum()
        variance, pairs = w @ resid**2 / w.sum() + 1e-300, max(sizes @ sizes - w.sum(), 1)
        alike = (((self.summed @ resid) ** 2).sum() - w @ resid**2) / pairs / variance
        return 1 + np.clip(alike, 0, 1) * self.shared


class SerialEffects:
    """The factor by which the noise's memory raises the variance of each column's slope."""

    def __init__(self, data: StandardizedSample):
        sample, self.resolution = data.sample, data.resolution
        self.line = Timeline.of(sample, np.ones(len(sample.y), bool))
        X = sample.X[self.line.rows].clip(-10, 10)
        self.X, self.w = X - X.mean(axis=0), sample.w[self.line.rows]

    def __call__(self, resid: np.ndarray) -> np.ndarray:
        resid = (resid - np.median(resid))[self.line.rows]
        sound = np.abs(resid) <= 4 * mad(resid, np.ones(len(resid))) + self.resolution
        # A gross error is as good as a row that is not there.
        memory = Memory.of(self.line, resid * sound, np.where(sound, self.w, 1e-9 * self.w))
        if memory is None:
            return np.ones(self.X.shape[1])
        shared = np.einsum("ij,ij->j", self.X, memory.carried(self.line, self.X))
        return np.maximum(1 + 2 * shared / (np.einsum("ij,ij->j", self.X, self.X) + 1e-300), 1)


def design_effects(data: StandardizedSample) -> Callable[[np.ndarray], np.ndarray]:
    """Each column's factor, from the residuals. That of groups covers the time within them."""
    ways: list[Callable] = [DesignEffects(data, units) for units in data.sample.clusterings]
    ways = ways or [SerialEffects(data)]

    def effects(resid: np.ndarray) -> np.ndarray:
        each = resid.reshape(len(resid), -1).T  # several classes have residuals of their own
        return np.asarray(1 + sum(way(own) - 1 for way in ways for own in each) / len(each))

    return effects


def row_worth(data: StandardizedSample) -> float:
    """Estimate the share of an independent observation that each row is worth, before any fit."""
    sample = data.sample
    if sample.groups is None or not len(data.divisor):
        return 1.0
    # The levels of a factor that is nested in the groups take up all that those share.
    factors = [*sample.codes.values(), *(() if sample.absorbed is None else sample.absorbed.T)]
    effects = np.ones(len(data.divisor))
    for units in sample.clusterings:
        if not any(is_nested(codes, units) for codes in factors):
            effects += DesignEffects(data, units)(sample.y) - 1
    return max(float(1 / np.median(effects)), min(10 / sample.counts.sum(), 1))


def is_nested(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether each level lies within one group."""
    group = np.zeros(codes.max() + 2, groups.dtype)  # the last place is for blanks
    group[codes] = groups
    return np.array_equal(group[codes], groups)


def with_costs(solver: PathSolver, penalty: Penalty, points: list[PathPoint]) -> Penalty:
    """`penalty` with each column's design effect as its cost.

    An overfitted point would hide how alike a group's residuals are, so the estimate starts from
    the emptiest point and follows BIC's choice.
    """
    effects, point = design_effects(solver.data), points[0]
    for _ in range(3):
        penalty = replace(penalty, cost=effects(solver.resid(point)))
        point = points[first_lowest(np.array([bic_score(point, penalty) for point in points]))]
    return penalty
