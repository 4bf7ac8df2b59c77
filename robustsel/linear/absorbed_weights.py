"""Row weights beside absorbed factors. A row is judged against the others of its levels."""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..outliers.isolated import Isolation
from ..outliers.learn import Learned
from ..outliers.self_paced import Schedule
from .absorbed import ROUGH, Absorber
from .many_effects import (
    HUBER,
    huber_weights,
    learn_beside,
    scale_of,
    straight_response,
    with_summed_effects,
)

_MANY_ROWS = 100_000  # from twice so many, the rows of some levels give the first slopes
_HUBER_STEPS = 3


def learn_absorbed(absorber: Absorber, schedule: Schedule, progress: Progress) -> Learned:
    """Huber's weights start the levels. Then the outlier model and the fit take turns."""
    sample = absorber.sample
    if many := len(sample.y) > 2 * _MANY_ROWS:
        part = Absorber(_some_levels(sample))
        coef = part.within(learn_absorbed(part, schedule, progress).weights.v, ROUGH).coef
    else:
        ordinary = ~Isolation.of(sample.X, 1.0).cells(sample.X).any(axis=1)
        line = replace(sample, y=straight_response(sample), family="gaussian", offset=None)
        coef = Absorber(line).within(np.where(ordinary, 1, 1e-12), ROUGH).coef
    learned = learn_beside(_first_stand_in(absorber, coef), schedule, progress)
    if many and absorber.family.least_squares:
        return learned
    fit = absorber.within(learned.weights.v, ROUGH)
    levels = fit.eta - absorber.offset - sample.X @ fit.coef
    resid, u = fit.sample.y - fit.sample.X @ fit.coef, fit.u
    del fit
    return learn_beside(_stand_in(absorber, levels, resid, u), schedule, progress)


def _some_levels(sample: Sample) -> Sample:
    """All rows of evenly spread levels of the largest factor."""
    assert sample.absorbed is not None
    codes = sample.absorbed[:, sample.absorbed.max(axis=0).argmax()]
    step = 2 * len(codes) // _MANY_ROWS
    rows = np.flatnonzero(codes % step == 0) if codes.max() > 20 * step else np.arange(len(codes))
    part = sample.take(rows[:: len(rows) // _MANY_ROWS + 1])
    assert part.absorbed is not None
    renumbered = [np.unique(own, return_inverse=True)[1] for own in part.absorbed.T]
    return replace(part, absorbed=np.column_stack(renumbered))


def _first_stand_in(absorber: Absorber, coef: np.ndarray) -> Sample:
    sample, effects = absorber.sample, None
    target, w = straight_response(sample) - sample.X @ coef, sample.counts
    resid = target = target - np.median(target[:: len(w) // 20_000 + 1])
    for step in range(_HUBER_STEPS + 1):
        trust = huber_weights(resid, w)
        # At last, a row that is twice as far off as Huber's corner has no pull at all.
        u = w * (trust if step < _HUBER_STEPS else trust * (trust > 1 / HUBER) + 1e-9 * trust)
        resid = target[:, None].copy()
        effects = absorber.levels.remove(u, resid, effects, ROUGH)[0]
        resid = resid[:, 0]
    return _stand_in(absorber, target - resid, resid, u)


def _stand_in(absorber: Absorber, part: np.ndarray, resid: np.ndarray, u: np.ndarray) -> Sample:
    """With the levels' `part` held out. A level that few others settle is shrunk to the mean."""
    sample, levels, live = absorber.sample, absorber.levels, u > 0
    usual, mean = u[live].mean(), np.median(part[live][:: len(u) // 20_000 + 1])
    noise = usual * scale_of((resid * np.sqrt(u / usual))[live], sample.counts[live]) ** 2
    spread = np.quantile(np.abs(part - mean)[live][:: len(u) // 20_000 + 1], 0.9) / 1.645
    prior = noise / max(spread**2, 1e-9 * noise / usual)
    others = np.maximum(levels.of_rows(levels.sums(u)).min(axis=0) - u, 0)
    held = mean + (others * (part - mean) - u * resid.clip(-1e6, 1e6)) / (others + prior)
    return with_summed_effects(sample, held, np.sqrt(noise * absorber.leverage(u, prior)))
