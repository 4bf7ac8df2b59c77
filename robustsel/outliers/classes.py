"""The outlier model for several classes: a model for two classes judges each against the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..solvers.standardize import StandardizedSample
from .learn import Learned, learn_outliers
from .model import OutlierModel, RowWeights
from .self_paced import Schedule
from .storage import Storage


def weigh_by_each_class(
    models: Sequence[OutlierModel], sample: Sample, known: np.ndarray
) -> RowWeights:
    """New rows. One is an error if any class's model says so."""
    return _sternest([model.weigh(is_class(sample, k), known) for k, model in enumerate(models)])


def learn_each_class(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> tuple[list[Learned], RowWeights]:
    """What was learned for each class, and the rows' weights."""
    each = []
    for k in range(len(data.sample.learned["shares"])):
        own = replace(data, sample=is_class(data.sample, k))
        each.append(learn_outliers(Storage(own, factor), schedule, progress))
    return each, _sternest([learned.weights for learned in each])


def is_class(sample: Sample, k: int) -> Sample:
    return replace(sample, y=1.0 * (sample.y == k), family="binomial", learned={})


def _sternest(each: list[RowWeights]) -> RowWeights:
    v, score, precision, miss = np.array([list(vars(own).values()) for own in each]).swapaxes(0, 1)
    return RowWeights(v.min(axis=0), score.max(axis=0), precision.min(axis=0), miss.max(axis=0))
