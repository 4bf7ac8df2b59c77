"""The rows and columns of the pilot fit, and the subsets from which its search starts."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import quantile
from ..core.skew import Straightener
from ..families.family import Family
from ..outliers.far_rows import FarRows, numeric_columns
from ..outliers.subsets import by_relevance, outlyingness, spread_rows
from ..solvers.least_squares import LeastSquares
from ..solvers.path import best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample

CENTRAL_SHARE, LOW_SHARE = 0.75, 0.8
CURVED_ROWS = 50  # from so many rows, skewed columns may bend in the pilot fit
SECOND_LOOK = True  # for central rows, in the watched columns alone: among many, a group is lost
_ROWS, _SHRUNK_COLUMNS, _WATCHED_COLUMNS = 4_000, 100, 20


def judged_rows(sample: Sample) -> tuple[np.ndarray, Sample]:
    """A subsample in which a rare class, or the counts above zero, lose as few rows as may be."""
    lowest, rows, shares = sample.y == sample.y.min(), [], []
    strata = [np.flatnonzero(own) for own in (lowest, ~lowest) if own.any()]
    for stratum in strata:
        size = max(_ROWS // 2, _ROWS - (len(lowest) - len(stratum)))
        taken = stratum
        if len(stratum) > size:
            taken = stratum[spread_rows(sample.take(stratum), size)]
        rows.append(taken)
        shares.append(np.full(len(taken), len(stratum) / len(taken)))
    at, share = np.concatenate(rows), np.concatenate(shares)
    part = sample.take(at)
    return at, replace(part, repeats=share / share.min(), w=part.w * share / share.min())


def straightened(data: StandardizedSample, family: Family) -> StandardizedSample:
    """A stand-in for least squares: the response on the link's scale, less any offset."""
    sample = data.sample
    y = family.straight(sample.y, family.exposure(sample)) - sample.predictor(0, None)
    y -= quantile(y, sample.counts) * sample.intercept
    plain = Sample(sample.X, y, sample.counts, sample.groups, sample.intercept)
    return replace(data, sample=plain, standardize=True, resolution=1e-7)


@dataclass(frozen=True)
class Columns:
    """Turns rows of the sample into what the pilot fits."""

    chosen: np.ndarray
    others: np.ndarray
    curves: Straightener
    centre: np.ndarray  # of the curves

    @classmethod
    def of(cls, line: StandardizedSample, chosen: np.ndarray, w: np.ndarray) -> "Columns":
        X = line.sample.X
        others = np.delete(np.arange(X.shape[1]), chosen)
        others = others[: None if len(others) <= min(_SHRUNK_COLUMNS, w.sum()) else 0]
        used = np.r_[chosen, others][: None if w.sum() >= CURVED_ROWS else 0]
        curves = Straightener.of(X, w, used[numeric_columns(X[:, used])])
        return cls(chosen, others, curves, np.average(curves(X), 0, w))

    def __call__(self, part: Sample) -> Sample:
        columns, lead = np.r_[self.chosen, self.others], np.ones((len(part.y), int(part.intercept)))
        curves = self.curves(part.X) - self.centre
        X, doubt = np.hstack([lead, part.X[:, columns].clip(-1e4, 1e4), curves]), part.doubt
        if doubt is not None:
            doubt = np.hstack([0 * lead, doubt[:, columns], 0 * curves])
        return replace(part, X=X, doubt=doubt, blank=None)

    def straight(self, part: Sample) -> Sample:
        """What `__call__` gave, without the curves."""
        width = part.intercept + len(self.chosen) + len(self.others)
        doubt = None if part.doubt is None else part.doubt[:, :width]
        return replace(part, X=part.X[:, :width], doubt=doubt)


def chosen_columns(
    line: StandardizedSample, factor: np.ndarray, subsets: list[np.ndarray]
) -> np.ndarray:
    """Those that are forced in, or that BIC picks on any of the `subsets` of rows."""
    penalty = Penalty("mcp", factor)
    picks = [best_by_bic(LeastSquares(line, v * 1.0, rough=True), penalty).coef for v in subsets]
    return np.flatnonzero(np.any([factor == 0, *picks], axis=0))


def _nearest(distance: np.ndarray, w: np.ndarray, share: float) -> np.ndarray:
    """About that `share` of the rows. Tied ones go in or out together, whatever their order."""
    size = np.abs(distance)
    edge = quantile(size, w, share)
    sides = size <= edge * (1 + 1e-9), size < edge * (1 - 1e-9)
    return min(sides, key=lambda rows: round(abs(w @ rows / w.sum() - share), 9))


def _central(sample: Sample) -> list[np.ndarray]:
    """The rows that are central in x, by each of several measures."""
    # Without its response, a measure cannot mistake the rarer class for errors.
    numeric = replace(sample.columns(numeric_columns(sample.X)), y=0 * sample.y)
    return [_nearest(far, sample.w, CENTRAL_SHARE) for far in outlyingness(numeric)]


def search_plan(
    line: StandardizedSample, factor: np.ndarray, blurred: bool
) -> tuple[Columns, FarRows, list[np.ndarray]]:
    """The pilot's columns, the far rows, and the starts: central rows, low ones, close ones."""
    sample, w, y = line.sample, line.sample.w, line.sample.y
    every, central = np.ones(len(w), bool), _central(sample)
    low = every
    if not blurred and (above := y > y.min()).any():
        low = y <= max(quantile(y, w, LOW_SHARE), quantile(y[above], w[above]))
    chosen = chosen_columns(line, factor, [every, low, *central])
    wide = 2 * len(factor) > w.sum()
    watched = np.union1d(chosen, by_relevance(sample)[: _WATCHED_COLUMNS if wide else None])
    if SECOND_LOOK and len(watched) < len(factor):
        central = _central(sample.columns(watched))
    core = np.all([every, *central], axis=0)
    far_rows = FarRows.of(sample.X, w, core if w @ core > 0.2 * w.sum() else every, watched)
    near = ~far_rows(sample.X)[0]
    point = best_by_bic(LeastSquares(line, near * 1.0, rough=True), Penalty("mcp", factor))
    close = _nearest(line.resid(point.intercept, point.coef), w, LOW_SHARE)
    subsets = [near] if blurred else [near, near & low, near & close]
    starts = {s.tobytes(): s for s in subsets if s.any()}
    return Columns.of(line, chosen, w * near), far_rows, list(starts.values())
