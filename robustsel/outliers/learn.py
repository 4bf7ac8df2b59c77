"""Learns the outlier model.

The model is a mixture of noise and errors about a pilot fit, which predicts each row without using
that row. `_learn` has the five steps. Everything else here adapts them to the way that the rows are
stored.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.parallel import Progress
from ..core.scales import mad, weighted_mean
from ..families import family_of
from ..solvers.path import FinalFit, PathPoint, Stage
from ..solvers.standardize import StandardizedSample
from .admission import admit_far_rows
from .bends import Bends
from .features import FeatureMap
from .glm_pilot import GLMPilot
from .learning_rows import LearningRows, Recoding
from .levels import lost_levels
from .model import OutlierModel, RowWeights
from .parts import Noise
from .residual_noise import ResidualNoise
from .ridge import RidgePilot
from .screening import Screening
from .self_paced import Schedule
from .settings import SETTINGS
from .settle import Settled, settle
from .sound_case import reconsidered, with_known_mistakes
from .starts import as_least_squares, find_start, first_subsets, pilot_columns, with_tied_rows
from .storage import HeldOutFit, Storage
from .view import View, with_effect


@dataclass(frozen=True)
class Learned:
    """The outlier model, every row's weight under it, and the fits that led to it."""

    model: OutlierModel
    weights: RowWeights
    settled: Settled  # on the rows that taught it
    taught: RowWeights  # of those rows
    features: FeatureMap
    stages: tuple[Stage, ...]
    rival: float  # the share of the rows that a nearly as likely answer would judge differently
    distinct: float  # the share of the rows that are no copy of another
    blank: Noise  # the noise before it was fitted

    @property
    def cutoff(self) -> float:
        """The residual, in scales, beyond which rows are rejected. Infinite if it varies by row."""
        settled = self.settled
        if self.model.tied or self.model.drift or not isinstance(settled.noise, ResidualNoise):
            return np.inf
        return settled.noise.cutoff(settled.scores, settled.block.counts * settled.allowed)

    def noise_slopes(self, width: int) -> np.ndarray:
        """A first fit's slopes over its scale, for a dense design's columns in their own units."""
        view, bends, slopes = self.model.view, self.model.recode.bends, self.features.noise_slopes
        if bends:
            slopes = bends.undone(slopes[None])[1][0]
        return view.in_design(slopes / view.divisor, width)

    def final_fit(
        self, point: PathPoint, v: np.ndarray, scale: float, cutoff: float, sensitivity: float
    ) -> FinalFit:
        point = replace(point, converged=point.converged and self.settled.converged)
        return FinalFit(
            point, v, self.weights.outliers, scale, cutoff, self.stages, self.model.noise.traits(),
            round(self.rival * len(v)), sensitivity, scores=self.weights.score,
            outlier_model=self.model,
        )  # fmt: skip


def learn_outliers(storage: Storage, schedule: Schedule, progress: Progress) -> Learned:
    """Learn the outlier model and weigh every row. The result does not depend on the penalty."""

    def weigh(part: Storage) -> np.ndarray:
        return learn_outliers(part, schedule, progress).weights.v

    with np.errstate():  # which restores the buffer's size
        # numpy copies columns that are shorter than its buffer, which doubles the time of X - mean.
        np.setbufsize(1_024)
        learned = _beside(storage.first_fit(weigh), storage, schedule, progress)
        if second := storage.second_fit(learned.weights.v):
            return _beside(second, storage, schedule, progress)
    return learned


def _beside(
    fit: HeldOutFit | None, storage: Storage, schedule: Schedule, progress: Progress
) -> Learned:
    """Learn the model from a dense block of rows, and then weigh the remaining rows.

    `fit` predicts whatever is too large to be dense columns, such as the levels of an absorbed
    factor. It is None for an ordinary table.
    """
    block, sample = storage.block(fit), storage.data.sample
    data, scale_up = block.data, len(sample.y) / len(block.rows)
    learned = _learn(data, block.factor, schedule, progress, np.empty(0, int), scale_up)
    weights = learned.weights
    scale = max(mad(weights.miss, data.sample.counts * weights.v), data.resolution)
    rows, columns = lost_levels(data.sample, weights.miss / scale, ~weights.outliers)
    if len(rows):
        factor = np.where(np.isin(np.arange(len(block.factor)), columns), 0, block.factor)
        learned = _learn(data, factor, schedule, progress, rows, scale_up)
    model, weights = replace(learned.model, view=block.view), learned.weights
    if fit is not None:
        weights = model.weigh_rest(with_effect(sample, fit.of_rows), block.rows, weights, progress)
    # Beside a held-out fit, the stages are fits to other columns than the design's.
    stages = tuple(
        replace(stage, coef=block.view.in_design(stage.coef, len(storage.factor)))
        for stage in (() if fit else learned.stages)
    )
    model = replace(model, view=block.view.behind(storage.data))
    return replace(learned, model=model, weights=weights, stages=stages)


def _learn(
    data: StandardizedSample,
    factor: np.ndarray,
    schedule: Schedule,
    progress: Progress,
    trusted: np.ndarray,
    scale_up: float,
) -> Learned:
    """Learn the model from dense rows, each of which stands for `scale_up` rows of the table.

    The rows at the positions `trusted` count as central, and are in every starting subset. The
    model that is returned takes rows on the scale of `data`. All masks are over the learning rows.
    """
    # 1. Take the rows to learn from, and set aside those with a suspect cell or a tied response.
    bends, numbers = Bends.of(data)
    recoding = replace(Recoding.of(data.sample, data.divisor), bends=bends)
    learning = LearningRows.of(data, recoding, trusted)
    sample, scale_up = learning.sample, scale_up * learning.scale_up
    screening = Screening.of(replace(numbers, sample=sample), data, bends, scale_up)
    ordinary, few, tied = screening.ordinary, screening.few_values, screening.tied

    # 2. Start: choose the pilot's columns, and find the far rows.
    part = replace(screening.data, sample=sample.take(np.flatnonzero(ordinary)), standardize=True)
    start = find_start(part, factor, screening.leaders, schedule, progress)
    start = replace(start, noise=replace(start.noise, few_values=few))
    if tied:
        start = with_tied_rows(start, sample, ordinary, screening.plain)
    vouched = learning.mask(trusted)
    far = start.far_rows(sample.X) & ~vouched
    central = ordinary & ~far
    features = start.features(sample, central)
    block = features(sample)

    # 3. Settle the central rows from each first subset, and take the likeliest.
    subsets = first_subsets(block, start, ordinary, central, tied is not None)
    is_linear = isinstance(start.pilot, RidgePilot)
    vouched |= few.holds(sample.y) & is_linear
    # Among many features, errors can mask each other even in a fit from the trimmed start.
    is_tall = sample.counts.sum() > SETTINGS.rows_by_feature * block.sample.X.shape[1]
    is_plain = is_linear and is_tall and not tied
    candidates: list[Settled] = []
    for rows in progress(subsets, "noise"):
        # A start that holds no row which the first one rejected would end in the same place.
        if is_plain and candidates and (candidates[0].trust[rows] > 0.5).all():
            break
        candidates.append(settle(block, start.pilot, start.noise, (rows | vouched) * 1.0, central))
        # If the first one rejected none, the next need not even be sought.
        if is_plain and (candidates[0].trust[central] > 0.5).all():
            break
    best, rival = _likeliest(candidates)

    # 4. Let the far rows in, unless the central ones show them to be errors in x.
    admitted = admit_far_rows(best, screening, start, features, schedule.fits_every_column)
    best, in_x = admitted.fit, admitted.in_x
    if admitted.has_tail:
        far = far & (in_x >= 0)
    if not len(start.others) and len(start.chosen) < len(factor):
        # With no room to shrink the others, columns that only errors had called for would overfit.
        line = as_least_squares(screening.data)
        chosen, others = pilot_columns(line, factor, [best.trust])
        features = replace(start, chosen=chosen, others=others).features(sample, central)
        pilot = GLMPilot(family_of(sample), sample.leading + len(chosen))
        best = settle(features(sample), pilot, start.noise, best.trust, best.allowed)

    # 5. Take back the rejected rows that a kinder account of the noise explains.
    best = with_known_mistakes(best, admitted.named & ~far)
    best = reconsidered(best, ~far, scale_up, np.empty(0, int))

    view = View.unscaled(len(factor))
    model = OutlierModel(
        view,
        recoding,
        features,
        best.pilot,
        best.noise,
        admitted.leverage,
        tied,
        mistakes=admitted.mistakes,
    )
    taught = model.weigh_given(sample, best.block, best.held, best.scores, in_x)
    weights = model.weigh_rest(data.sample, learning.rows, taught.take(learning.places), progress)
    stages = recoding.undone(data.sample, start.stages)
    return Learned(
        model, weights, best, taught, features, stages, rival, learning.distinct, start.noise
    )


def _likeliest(candidates: list[Settled]) -> tuple[Settled, float]:
    """Return the best candidate, and the share of rows on which a close rival disagrees."""
    if len(candidates) == 1:
        return candidates[0], 0.0
    merits = np.array([candidate.merit for candidate in candidates])
    kept = [weighted_mean(c.trust, c.block.counts * c.allowed) for c in candidates]
    if max(kept) > 0.5:  # errors are never a majority, however tightly the other rows fit
        merits[np.less(kept, 0.5)] = -np.inf
    best = candidates[merits.argmax()]
    close = [
        c for c, merit in zip(candidates, merits) if merit >= merits.max() - SETTINGS.close_call
    ]
    differ = [(c.scores.inlier_log_odds > 0) != (best.scores.inlier_log_odds > 0) for c in close]
    return best, max(weighted_mean(rows, best.block.counts) for rows in differ)
