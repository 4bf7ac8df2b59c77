"""Whether being flagged depends on a term. If so, those rows may be its effect and no errors."""

import numpy as np
from scipy.special import ndtr

from ..core.sample import Sample
from ..core.scales import mad, quantile
from ..outliers.distances import leverage_distances
from .unpenalised import Unpenalised

_LEVEL = 0.005
_LEAST_SDS = 1.5  # below which a sum is not worth the draws
_FAR_SCALES = 4.0
_DRAWS, _MANY_FLAGGED = 4_000, 200  # from so many, a sum is near enough to normal


def flags_follow(
    sample: Sample,
    fit: Unpenalised,
    contrasts: np.ndarray,
    lines: np.ndarray,
    selected: np.ndarray,
    off_band: np.ndarray,
) -> np.ndarray:
    """(contrasts,), given the fit's other columns. A row that is far out in x has no say.

    `lines` is (contrasts,), the number that each one's term has, which share the test's level.
    `selected` are the columns of the user's fit. The rows `off_band` are known to be far out.
    """
    flagged, found = fit.weights == 0, np.zeros(len(contrasts), bool)
    if flagged.sum() < 2:
        return found
    views = [sample.columns(fit.columns).dense()]
    if 0 < len(selected) < len(fit.columns) / 4:  # among many columns, the few that matter are lost
        views.append(sample.columns(selected).dense())
    far = [leverage_distances(own.X, own.counts, ~flagged).far for own in views]
    sample, rows = views[0], np.flatnonzero(~np.any([*far, off_band], axis=0))
    if not 2 <= np.count_nonzero(flagged[rows]) < len(rows):
        return found
    X = sample.X[rows] - sample.X[rows].mean(axis=0) * sample.intercept
    size = np.abs(X).max(axis=0) + 1e-300
    # Each row's pull on each estimate is what the other columns leave of the term.
    pulls = np.linalg.lstsq((X / size).T, (contrasts[:, fit.columns] / size).T, 1e-7)[0]
    pulls /= np.abs(pulls).max(axis=0) + 1e-300
    for marks in (flagged[rows] * 1.0, flagged[rows] * np.sign(fit.resid[rows])):
        depends = _pvalues(pulls, marks) < _LEVEL / lines
        for units in sample.clusterings:  # a whole group can be wrong, and in one arm by chance
            sums = np.zeros((units.max() + 1, len(contrasts)))
            np.add.at(sums, units[rows], pulls * (marks - marks.mean())[:, None])
            depends &= sums.sum(axis=0) ** 2 > 4 * (sums**2).sum(axis=0)
        found |= depends
    return found


def far_responses(sample: Sample, fit: Unpenalised) -> np.ndarray:
    """(rows,), the kept ones that normal noise would not explain."""
    w = sample.counts * (fit.weights > 0)
    gaps = fit.resid - quantile(fit.resid, w)
    return np.asarray((w > 0) & (np.abs(gaps) > _FAR_SCALES * mad(gaps, w)))


def _pvalues(pulls: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Of ``marks @ pulls``, if the marks fell on rows at random."""
    pulls, own = pulls - pulls.mean(axis=0), marks[marks != 0]
    seen, sd = np.abs(marks @ pulls), np.sqrt(marks.var() * (pulls**2).sum(axis=0)) + 1e-300
    if len(own) > _MANY_FLAGGED:
        return 2 * ndtr(-seen / sd)
    drawn = np.random.default_rng(0).integers(len(marks), size=(_DRAWS, len(own)))
    found = np.ones(len(seen))
    for k in np.flatnonzero(seen > _LEAST_SDS * sd):
        found[k] = np.mean(
            np.abs(np.sort(pulls[:, k])[drawn] @ np.sort(own)) >= seen[k] * (1 - 1e-9)
        )
    return found
