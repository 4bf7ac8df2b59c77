"""A loss whose noise carries over in time, as least squares on whitened rows.

For a family that is one step of generalised estimating equations (Liang and Zeger 1986).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..core.serial import Memory, Timeline
from ..families.gaussian import Gaussian
from .path import PathPoint
from .weighted import WeightedLoss

_TURNS = 4


@dataclass(frozen=True)
class Whitened:
    loss: WeightedLoss  # with the same slopes, and no intercept
    memory: Memory
    rows: np.ndarray  # of the first loss, behind each of its own
    point: PathPoint  # the last fit to it


def whitened(
    loss: WeightedLoss, coef: np.ndarray, fit: Callable[[WeightedLoss], PathPoint]
) -> Whitened | None:
    """None if the residuals of the slopes `coef` show no memory.

    A fit that ignores time takes up some of the memory, so the two are found in turns.
    """
    sample, found = loss.data.sample, None
    if sample.time is None:
        return None
    line = Timeline.of(sample, loss.v > 0)
    for _ in range(_TURNS):
        working = loss.working(sample.predictor(level_of(loss, coef), coef))
        w = working.u[line.rows] / loss.v[line.rows]
        memory = Memory.of(line, working.resid[line.rows], w)
        if memory is None or found and memory == found.memory and loss.known_dispersion is None:
            break
        trust = np.minimum(loss.v[line.rows] / np.median(loss.v[line.rows]), 1)
        values = [np.ones(len(w)), working.response[line.rows], sample.matrix.rows(line.rows)]
        white = memory.whitened(line, np.column_stack(values), w, trust)[0]
        own = _as_loss(loss, line, white)
        found = Whitened(own, memory, line.rows, fit(own))
        coef = found.point.coef
    return found


def level_of(loss: WeightedLoss, coef: np.ndarray) -> float:
    """The intercept that suits these slopes."""
    sample, kept = loss.data.sample, loss.v > 0
    if not sample.intercept:
        return 0.0
    eta, w = np.where(kept, sample.predictor(0, coef), 0), sample.w * loss.v
    return loss.family.null_intercept(replace(sample, offset=eta), w)


def unwhitened(loss: WeightedLoss, point: PathPoint) -> PathPoint:
    """A fit to the whitened rows, with its intercept and misfit on those of `loss`."""
    sample, intercept = loss.data.sample, level_of(loss, point.coef)
    eta = np.where(loss.v > 0, sample.predictor(intercept, point.coef), 0)
    misfit = np.average(loss.family.deviance(sample.y, eta), weights=sample.w * loss.v)
    return replace(
        point,
        intercept=intercept,
        variance=max(float(misfit), loss.data.resolution**2),
        rows=loss.rows,
        dispersion=loss.known_dispersion,
    )


def _as_loss(loss: WeightedLoss, line: Timeline, white: np.ndarray) -> WeightedLoss:
    """`white` has the columns of the intercept, the response and the design."""
    sample, ones, rest = loss.data.sample, white[:, 0], white[:, 1:]
    if sample.intercept:
        size = np.abs(rest).max(axis=0)
        rest -= np.outer(ones, ones @ rest / (ones @ ones))
        rest[:, np.abs(rest).max(axis=0) < 1e-9 * size] = 0
    even = np.ones(len(ones))
    own = Sample(rest[:, 1:], rest[:, 0].copy(), even, sample.term_of, False)
    groups, crossed = (c if c is None else c[line.rows] for c in (sample.groups, sample.crossed))
    own = replace(own, groups=groups, crossed=crossed)
    data = replace(loss.data, sample=own, resolution=max(loss.data.resolution, 1e-12))
    return WeightedLoss(data, Gaussian(), even, 1.0, loss.sensitivity)
