"""A loss whose noise carries over in time, as least squares on whitened rows.

For a family that is penalised quasi-likelihood (Breslow and Clayton 1993).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import weighted_mean
from ..core.serial import Memory, Timeline
from ..families.gaussian import Gaussian
from .path import PathPoint
from .weighted import WeightedLoss, Working

_TURNS, _FAMILY_TURNS = 4, 10
_LONGEST_STEP, _SETTLED = 2.0, 0.1  # in any row's linear predictor, from one turn to the next
_UNSETTLED = 0.5  # the weighted root mean square of the last step, from which the fit warns
_RARE = 0.25  # the share of zeros from which counts say as little as classes do
_FLATTENING = 0.346  # of a logistic curve, for each unit of variance in its argument

Fit = Callable[[WeightedLoss], PathPoint]


@dataclass(frozen=True)
class Whitened:
    loss: WeightedLoss  # with the same slopes, and no intercept
    memory: Memory
    rows: np.ndarray  # of the first loss, behind each of its own
    point: PathPoint  # the last fit to it
    converged: bool = True


def whitened(loss: WeightedLoss, coef: np.ndarray, fit: Fit) -> Whitened | None:
    """None if the residuals of the slopes `coef` show no memory.

    A fit that ignores time takes up some of the memory, so the two are found in turns.
    """
    sample, found = loss.data.sample, None
    if sample.time is None:
        return None
    line = Timeline.of(sample, loss.v > 0)
    if not loss.family.least_squares:
        discrete = _is_discrete(loss)
        # Unrelated columns can mimic the memory, and strong ones can hide it.
        starts = [0 * coef, coef] if coef.any() and not discrete else [0 * coef]
        fits = (_about_the_state(loss, line, start, fit, discrete) for start in starts)
        return next(filter(None, fits), None)
    X = sample.matrix.rows(line.rows)
    for _ in range(_TURNS):
        working = loss.working(sample.predictor(level_of(loss, coef), coef))
        w = working.u[line.rows] / loss.v[line.rows]
        memory = Memory.of(line, working.resid[line.rows], w, X[:, coef != 0])
        if memory is None or found and memory == found.memory:
            break
        own = _as_loss(loss, line, _white_rows(loss, line, memory, working, X))
        found = Whitened(own, memory, line.rows, fit(own))
        coef = found.point.coef
    return found


def _is_discrete(loss: WeightedLoss) -> bool:
    """Whether the responses are single classes, ratings, or counts that are often zero."""
    family, y = loss.family, loss.data.sample.y
    if family.reads in ("classes", "ratings"):
        return family.law(y).is_soft
    return family.link_name == "log" and family.law(y).whole and np.mean(y == 0) > _RARE


def _about_the_state(
    loss: WeightedLoss, line: Timeline, coef: np.ndarray, fit: Fit, discrete: bool
) -> Whitened | None:
    """Take the loss as quadratic about the fit plus the drifting state.

    The state sets how much each row says about the slopes: one that strays far makes a class nearly
    certain. The turns start from the slopes `coef`.
    """
    sample, X = loss.data.sample, loss.data.sample.matrix.rows(line.rows)
    eta, step = sample.predictor(level_of(loss, coef), coef), np.zeros(len(X))
    for turn in range(_FAMILY_TURNS):
        working = loss.working(eta)
        w, y = working.u[line.rows] / loss.v[line.rows], working.response[line.rows]
        if likeliest := Memory.of(
            line, y - X @ coef, w, X[:, coef != 0], "known" if discrete else "certain"
        ):
            memory = likeliest
        elif turn < 2:  # later, the slopes may only have grown until they leave no misses
            return None
        white = _white_rows(loss, line, memory, working, X)
        own = _as_loss(loss, line, white.copy())
        coef, ones = fit(own).coef, white[:, 0]
        level = sample.intercept * ones @ (white[:, 1] - white[:, 2:] @ coef) / (ones @ ones)
        state = memory.state(line, y - level - X @ coef, w)
        before, step = step, level + X @ coef + state - (y - working.resid[line.rows])
        # The memory can swing between two values, so a late step that turns back is halved.
        damping = 0.5 if turn > 3 and (w * step) @ before < 0 else 1.0
        eta[line.rows] += damping * step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        if np.abs(step).max() < _SETTLED:
            break
    # The state follows the responses, so the residuals are smaller than a known variance.
    share = np.mean(own.data.resid(0, coef) ** 2) * memory.nugget * w.mean() if discrete else 1
    if loss.family.link_name != "log":
        # Predictions average over the state, which flattens a logit (Zeger, Liang and Albert 1988).
        white[:, 1] /= np.sqrt(1 + _FLATTENING * state.var())
    own = replace(_as_loss(loss, line, white), sensitivity=loss.sensitivity * min(share, 1) ** 0.5)
    return Whitened(own, memory, line.rows, fit(own), weighted_mean(step**2, w) < _UNSETTLED**2)


def _white_rows(
    loss: WeightedLoss, line: Timeline, memory: Memory, working: Working, X: np.ndarray
) -> np.ndarray:
    """The whitened columns of the intercept, the working response and the design."""
    v = loss.v[line.rows]
    values = np.column_stack([np.ones(len(v)), working.response[line.rows], X])
    trust = np.minimum(v / np.median(v), 1)
    return memory.whitened(line, values, working.u[line.rows] / v, trust)[0]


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
    """Least squares on the `_white_rows`, with the intercept projected out."""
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
