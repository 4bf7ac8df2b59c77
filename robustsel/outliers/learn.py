"""Learns the outlier model.

The model is a mixture of noise and errors about a pilot fit, which predicts each row without using
that row. `_learn` has the five steps. Everything else here adapts them to the way that the rows are
stored.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import commonest, mad
from ..families import family_of
from ..solvers.path import FinalFit, PathPoint, Stage
from ..solvers.standardize import StandardizedSample
from .bad_leverage import Leverage
from .features import FeatureMap
from .few_values import FewValues
from .glm_pilot import GLMPilot
from .idle_columns import without_idle_columns
from .isolated import Isolation
from .learning_rows import LearningRows, Recoding
from .levels import lost_levels
from .long_tails import with_long_tail
from .mistakes import causes_of_cells, mistaken_cells, total_response
from .model import OutlierModel, RowWeights
from .parts import Noise
from .residual_noise import ResidualNoise
from .ridge import RidgePilot
from .self_paced import Schedule
from .settings import SETTINGS
from .settle import Settled, settle
from .sound_case import reconsidered
from .starts import Start, find_start, first_subsets, on_link_scale, pilot_columns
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
        settled, rows = self.settled, np.flatnonzero(self.settled.allowed)
        if self.model.tied or self.model.drift or not isinstance(settled.noise, ResidualNoise):
            return np.inf
        return settled.noise.cutoff(settled.block.take(rows), settled.held.take(rows))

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
        learned = replace(learned, stages=())  # they are fits to other columns than the design's
    return replace(
        learned, model=replace(model, view=block.view.behind(storage.data)), weights=weights
    )


def _learn(
    data: StandardizedSample,
    factor: np.ndarray,
    schedule: Schedule,
    progress: Progress,
    trusted: np.ndarray,
    scale_up: float,
) -> Learned:
    """Learn the model from dense rows, each of which stands for `scale_up` rows of the table.

    The rows at the positions `trusted` are part of every starting subset. The model that is
    returned takes rows on the scale of `data`. All masks are over the learning rows.
    """
    # 1. Take the rows to learn from, and set aside those with a suspect cell or a tied response.
    recoding = Recoding.of(data.sample, data.divisor)
    learning = LearningRows.of(data, recoding, trusted)
    sample, w = learning.sample, learning.sample.counts
    isolation = Isolation.of(sample.X, scale_up := scale_up * learning.scale_up)
    mistaken = mistaken_cells(sample, data, isolated := isolation.cells(sample.X))
    few = FewValues.of(sample.y, w / sample.worth)
    tied, untied = _tied_response(sample, data.resolution)
    data = replace(data, resolution=max(data.resolution, SETTINGS.rounding * few.step))
    ordinary = untied & ~(isolated | mistaken).any(axis=1)
    if w @ ordinary < w @ untied / 2:
        ordinary = untied

    # 2. Start: choose the pilot's columns, and find the far rows.
    part = replace(data, sample=sample.take(np.flatnonzero(ordinary)), standardize=True)
    start = find_start(part, factor, schedule, progress)
    start = replace(start, noise=replace(start.noise, few_values=few))
    far = start.far_rows(sample.X)
    central = ordinary & ~far
    features = _features(sample, start, central)
    block = features(sample)

    # 3. Settle the central rows from each first subset, and take the likeliest.
    subsets = first_subsets(block, start, ordinary, central, tied is not None)
    vouched = learning.mask(trusted) | few.holds(sample.y) * isinstance(start.pilot, RidgePilot)
    candidates = [
        settle(block, start.pilot, start.noise, (rows | vouched) * 1.0, central)
        for rows in progress(subsets, "noise")
    ]
    best, rival = _likeliest(candidates)

    # 4. Let the far rows in, unless the central ones show them to be errors in x.
    matters = np.isin(np.arange(len(factor)), start.chosen)
    isolation = isolation.beyond(sample.X, mistaken & matters)
    leverage, in_x = Leverage.of(sample, untied, isolation, start.far_rows, features, best)
    if not np.isnan(total := total_response(data)):
        leverage = replace(leverage, total=total)
        in_x = leverage.log_odds(sample, untied)
    ask = partial(causes_of_cells, sample, data)
    if milder := with_long_tail(leverage, best, start.pilot, sample.X, in_x > 0, ask):
        leverage, in_x = milder, milder.log_odds(sample, untied)
        far, best = far & (in_x >= 0), _with_tail(best, start, untied & (in_x < 0))
    best = _readmit(best, start, untied & (in_x < 0))
    if not (leverage.cluster or schedule.fits_every_column):
        leverage = without_idle_columns(leverage, sample, best, start.chosen)
        in_x = leverage.log_odds(sample, untied) if (in_x >= 0).any() else in_x
    allowed = untied & (in_x < 0)
    best = _readmit(best, start, allowed)
    if not len(start.others) and len(start.chosen) < len(factor):
        # With no room to shrink the others, columns that only errors had called for would overfit.
        line = on_link_scale(replace(data, sample=sample))
        chosen, others = pilot_columns(line, factor, [best.trust])
        features = _features(sample, replace(start, chosen=chosen, others=others), central)
        pilot = GLMPilot(family_of(sample), sample.leading + len(chosen))
        best = settle(features(sample), pilot, start.noise, best.trust, allowed)

    # 5. Take back the rejected rows that a kinder account of the noise explains.
    best = reconsidered(best, ~far, scale_up)

    view = View.unscaled(len(factor))
    model = OutlierModel(view, recoding, features, best.pilot, best.noise, leverage, tied)
    taught = model.weigh_given(sample, best.block, best.held, in_x)
    weights = model.weigh_rest(data.sample, learning.rows, taught.take(learning.places), progress)
    stages = recoding.undone(data.sample, start.stages)
    return Learned(
        model, weights, best, taught, features, stages, rival, learning.distinct, start.noise
    )


def _tied_response(
    sample: Sample, resolution: float
) -> tuple[tuple[float, float] | None, np.ndarray]:
    """Find a response value so common that a fit through it alone would look exact.

    Returns the range of that value, or None, and a mask of the rows that have another value.
    """
    value, share = commonest(sample.y, sample.counts)
    untied = sample.y != value
    if (
        family_of(sample).repeats_by_chance()
        or share <= SETTINGS.tied_share
        or sample.counts @ untied < 10
    ):
        return None, np.ones(len(untied), bool)
    return (value - resolution, value + resolution), untied


def _features(sample: Sample, start: Start, central: np.ndarray) -> FeatureMap:
    w, curved = sample.counts * central, start.far_rows.far.columns
    if 2 * sample.X.shape[1] > sample.counts.sum():
        curved = np.intersect1d(curved, start.chosen)
    return FeatureMap.of(sample, w, (start.chosen, start.others, curved), start.noise_slopes)


def _likeliest(candidates: list[Settled]) -> tuple[Settled, float]:
    """Return the best candidate, and the share of rows on which a close rival disagrees."""
    merits = np.array([candidate.merit for candidate in candidates])
    best = candidates[merits.argmax()]
    close = [
        c for c, merit in zip(candidates, merits) if merit >= merits.max() - SETTINGS.close_call
    ]
    differ = [(c.scores.inlier_log_odds > 0) != (best.scores.inlier_log_odds > 0) for c in close]
    return best, max(float(np.average(rows, weights=best.block.counts)) for rows in differ)


def _readmit(central: Settled, start: Start, allowed: np.ndarray) -> Settled:
    """Refit with the far rows that are now `allowed`.

    A far row joins if the central fit predicts it. The others join too if the fit to all of them is
    clearly likelier, and costs the central rows little.
    """
    if np.array_equal(allowed, central.allowed):
        return central
    block, far = central.block, allowed & ~central.allowed
    trust = np.where(far, central.scores.inlier_log_odds > 0, central.trust)
    best = settle(block, start.pilot, central.noise, trust, allowed)
    if not (far & (best.trust < 0.5)).any():
        return best
    # The others may only be off by extrapolation.
    whole = settle(block, start.pilot, start.noise, np.where(far, 1.0, best.trust), allowed)
    if whole.merit < best.merit + SETTINGS.clearly:
        return best
    if np.average(best.trust[far], weights=block.counts[far]) > 0.5:
        return whole
    # A fit can always bend to a far group that agrees, so the central rows must not pay for it.
    w = block.counts * (central.allowed & allowed)
    harm = w @ (best.scores.loglik - whole.scores.loglik)
    return whole if harm < SETTINGS.clearly + SETTINGS.far_harm * w.sum() else best


def _with_tail(central: Settled, start: Start, allowed: np.ndarray) -> Settled:
    """Refit with a long tail in x. It is trusted at first, unless that would mask errors in y."""
    block, joins = central.block, allowed & ~central.allowed
    whole = settle(block, start.pilot, start.noise, np.where(joins, 1, central.trust), allowed)
    errors = block.counts * (central.allowed & allowed & (central.trust < 0.5))
    if errors @ whole.trust <= max(errors.sum() / 2, 2):
        return whole
    careful = _readmit(central, start, allowed)
    return careful if careful.merit > whole.merit + SETTINGS.clearly else whole
