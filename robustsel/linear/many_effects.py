"""The outlier model beside very many small effects, such as those of words or of workers.

It sees their sum as one column. Each row's is held out, and in doubt where few others settle it.
"""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import mad
from ..families import family_of
from ..outliers.learn import Learned, learn_outliers
from ..outliers.self_paced import Schedule
from ..solvers.standardize import standardize_sample

HUBER = 2.0  # in scales: the most that a row pulls on a start


def straight_response(sample: Sample) -> np.ndarray:
    """On the link's scale, less any offset."""
    family = family_of(sample)
    return family.to_link_scale(sample.y, family.exposure(sample)) - sample.predictor(0, None)


def huber_weights(resid: np.ndarray, w: np.ndarray) -> np.ndarray:
    scale = scale_of(resid, w)
    return HUBER * scale / np.maximum(np.abs(resid), HUBER * scale)


def scale_of(resid: np.ndarray, w: np.ndarray) -> float:
    step = len(resid) // 20_000 + 1
    return max(mad(resid[::step], w[::step]), 0.1 * float(np.abs(resid[::step]).mean()), 1e-100)


def with_summed_effects(sample: Sample, part: np.ndarray, doubt: np.ndarray) -> Sample:
    """The dense `sample` with one more column: the effects' `part`, which has the sd `doubt`."""
    X, sds = (np.zeros((len(part), sample.X.shape[1] + 1), order="F") for _ in range(2))
    X[:, :-1], X[:, -1], sds[:, -1] = sample.X, part, doubt
    if sample.doubt is not None:
        sds[:, :-1] = sample.doubt
    groups = np.r_[sample.term_of, sample.term_of.max(initial=-1) + 1]
    return replace(sample, X=X, doubt=sds, blank=None, term_of=groups, intercept=True)


def learn_beside(stand_in: Sample, schedule: Schedule, progress: Progress) -> Learned:
    """On a sample from `with_summed_effects`, which it overwrites. The doubt weighs no row down."""
    data = standardize_sample(stand_in, True, robust=True, overwrite_x=True)
    factor = np.r_[np.ones(len(data.divisor) - 1), 0]
    learned = learn_outliers(data, factor, schedule, progress)
    weights = replace(learned.weights, precision=np.ones(len(stand_in.y)))
    return replace(learned, weights=weights, stages=(), distinct=1.0)
