"""Finds exposures that are far too large, such as days among years, or a code of 999.

Their responses look like zeros or a wide noise, so no residual shows them. Yet they hold most of
the total exposure, and would shrink every rate.
"""

from math import log

import numpy as np

from ..cells.batches import explained_share
from ..core.sample import Sample
from ..core.scales import quantile, weighted_mean
from ..families import family_of
from .settings import SETTINGS

_MOST_ROWS = 0.35  # as a share
_LEAST_GAP, _LEAST_RATIO = log(1.5), log(5)  # to the next exposure, and to the others' mean
_CONTEXT = 20  # columns


def exposure_limit(sample: Sample) -> float:
    """The log exposure beyond which rows are wrong, because their responses are ordinary.

    It is infinite if there are none. The columns must be robustly scaled.
    """
    family, w = family_of(sample), sample.counts
    if family.link_name != "log":
        return np.inf
    logs, y = _log_exposure(sample), sample.y * family.exposure(sample)
    top = np.unique(logs[logs >= quantile(logs, w, 1 - _MOST_ROWS)])
    gaps = np.diff(top)
    # One mistake can lie beyond another, so the innermost of the widest gaps comes first.
    for k in np.sort(np.argsort(-gaps)[:3]):
        far = logs > (limit := float(top[k] + gaps[k] / 2))
        if gaps[k] < _LEAST_GAP or not (positive := ~far & (y > 0)).any():
            continue
        count, others = w @ far, w * ~far
        # The log of their typical exposure, over the others' mean one.
        ratio = weighted_mean(logs, w * far) - limit
        ratio -= log(weighted_mean(np.exp((logs - limit).clip(-500, 0)), others))
        if ratio < max(_LEAST_RATIO, SETTINGS.exposure_evidence / count):
            continue
        # These means are robust to wrong responses, and one typical response is added to theirs.
        sizes = np.log1p(y / quantile(y[positive], w[positive]))
        own, usual = np.expm1([((w * far) @ sizes + log(2)) / count, weighted_mean(sizes, others)])
        if log(own / usual) < SETTINGS.exposure_followed * ratio and _is_random(far, sample):
            return limit
    return np.inf


def is_beyond(sample: Sample, limit: float) -> np.ndarray:
    """(rows,), whether each one is known to exceed this `exposure_limit`."""
    if limit == np.inf:
        return np.zeros(len(sample.y), bool)
    found = _log_exposure(sample) > limit
    return found if sample.incomplete is None else found & ~sample.incomplete


def _log_exposure(sample: Sample) -> np.ndarray:
    """It may be given as an offset, or as the sample weight of a rate."""
    return sample.plus_offset(np.log(family_of(sample).exposure(sample)))


def _is_random(rows: np.ndarray, sample: Sample) -> bool:
    """A true group can have large exposures and low rates, as children do. The columns tell it."""
    telling = np.argsort(-np.abs((rows - rows.mean()) @ sample.X.clip(-3, 3)))[:_CONTEXT]
    return explained_share(rows, sample.X[:, telling]) < SETTINGS.predicted_batch
