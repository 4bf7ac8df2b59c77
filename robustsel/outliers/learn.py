"""Learns the outlier model for a linear fit, by the steps in vignettes/methods.md."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import commonest, mad, quantile
from ..families import FAMILIES
from ..solvers.design_effects import row_worth
from ..solvers.path import FinalFit, PathPoint, Stage
from ..solvers.standardize import StandardizedSample
from .bad_leverage import LeverageCluster, WrongCells
from .features import FeatureMap
from .isolated import Isolation
from .learning_rows import LearningRows, Recoding
from .levels import lost_levels
from .long_tail import LongTail
from .model import Leverage, OutlierModel, RowWeights
from .parts import Block
from .self_paced import Schedule
from .settings import SETTINGS
from .settle import Settled, settle
from .starts import Start, find_start, nearest_rows, on_link_scale, pilot_columns


@dataclass(frozen=True)
class Learned:
    """The model, every row's weight under it, and how it came about."""

    model: OutlierModel
    weights: RowWeights
    settled: Settled  # on the rows that taught it
    taught: RowWeights  # of those rows
    features: FeatureMap
    stages: tuple[Stage, ...]
    rival: float  # the share of the rows that a nearly as likely answer would judge differently

    def final_fit(
        self, point: PathPoint, v: np.ndarray, scale: float, cutoff: float, sensitivity: float
    ) -> FinalFit:
        point = replace(point, converged=point.converged and self.settled.converged)
        return FinalFit(
            point, v, self.weights.outliers, scale, cutoff, self.stages, self.model.noise.traits(),
            round(self.rival * len(v)), sensitivity, scores=self.weights.score,
        )  # fmt: skip


def learn_outliers(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> Learned:
    """The weights depend on no penalty. Columns whose `factor` is 0 are known to matter."""
    learned = _learn(data, factor, schedule, progress, np.empty(0, int))
    weights, sample = learned.weights, data.sample
    scale = max(mad(weights.miss, sample.counts * weights.v), data.resolution)
    rows, columns = lost_levels(sample, weights.miss / scale, ~weights.outliers)
    if len(rows):
        factor = np.where(np.isin(np.arange(len(factor)), columns), 0, factor)
        learned = _learn(data, factor, schedule, progress, rows)
    return learned


def _learn(
    data: StandardizedSample,
    factor: np.ndarray,
    schedule: Schedule,
    progress: Progress,
    trusted: np.ndarray,
) -> Learned:
    """Every start includes the `trusted` rows."""
    recoding = Recoding.of(data.sample, data.divisor)
    learning = LearningRows.of(data.sample, recoding, trusted)
    sample = learning.sample
    if not FAMILIES[sample.family].counted:
        sample = replace(sample, worth=min(sample.worth, row_worth(replace(data, sample=sample))))
    isolation = Isolation.of(sample.X, len(data.sample.y) * len(sample.y) // len(learning.rows))
    tied, untied = _tied_response(sample, data.resolution)
    vouched = np.isin(np.arange(len(sample.y)), learning.places[np.isin(learning.rows, trusted)])

    # 1. Start without the isolated cells, and without the columns' units.
    ordinary = untied & ~isolation.cells(sample.X).any(axis=1)
    if sample.counts @ ordinary < sample.counts @ untied / 2:
        ordinary = untied
    line = replace(data, sample=sample.take(np.flatnonzero(ordinary)), standardize=True)
    start = find_start(line, factor, schedule, progress)
    central = ordinary & ~start.far_rows(sample.X)
    features = _features(sample, start, central)
    block = features(sample)

    # 2. Learn the noise on the central rows, from each start.
    subsets = np.zeros((len(start.subsets), len(central)), bool)
    subsets[:, ordinary] = start.subsets
    subsets = [*subsets]
    if start.broad is not None:
        broad = np.zeros(len(central), bool)
        broad[ordinary] = start.broad
        subsets.append(_close_rows(block, start, broad & central, central))
    if tied:
        subsets += [
            sample.y <= quantile(sample.y, sample.counts, 0.8),
            sample.y >= quantile(sample.y, sample.counts, 0.2),
        ]
    subsets = [(rows | vouched) & central for rows in subsets]
    distinct = {
        rows.tobytes(): rows
        for rows in subsets
        if sample.counts @ rows > 0.3 * (sample.counts @ central)
    }.values() or [central]
    candidates = [
        settle(block, start.pilot, start.noise, rows * 1.0, central)
        for rows in progress(distinct, "noise")
    ]
    best, rival = _likeliest(candidates)

    # 3. Let the far rows in, unless the central rows show them to be errors in x.
    wrong_cells = WrongCells(isolation, start.far_rows, features, best.pilot, best.noise)
    cluster = LeverageCluster.find(best)
    leverage = Leverage(wrong_cells, cluster, np.zeros(0))
    allowed = untied & (leverage.log_odds(sample, untied) < 0)
    if not (allowed & central).any():
        leverage, allowed = replace(leverage, cluster=None), central
    leverage = replace(
        leverage,
        information=_information(sample, isolation, allowed | ~untied, start.far_rows.far.columns),
    )
    best = _readmit(best, start, allowed)

    # Without room for all columns, those that only errors had called for would overfit.
    if not len(start.others) and len(start.chosen) < len(factor):
        link = on_link_scale(replace(data, sample=sample))
        chosen, others = pilot_columns(link, factor, [best.trust])
        start = replace(start, chosen=chosen, others=others)
        features = _features(sample, start, central)
        pilot = replace(start.pilot, free=sample.intercept + len(chosen))
        best = settle(features(sample), pilot, start.noise, best.trust, allowed)

    # 4. Try the noise's rival form.
    if noise := best.noise.rival(best.block.take(np.flatnonzero(allowed)), best.trust[allowed]):
        other = settle(best.block, best.pilot, noise, best.trust, allowed)
        if other.merit > best.merit and noise.outdoes(
            other.scores, best.scores, sample.counts * allowed
        ):
            best = other

    tail = None
    if (excess := best.noise.log_excess(best.held)) is not None:
        scale_up = len(data.sample.y) / len(learning.rows)
        tail = LongTail.find(
            excess, sample.counts * allowed, best.scores.inlier_log_odds < 0, scale_up
        )
    model = OutlierModel(recoding, features, best.pilot, best.noise, leverage, tail, tied)
    taught = model.weigh_given(sample, best.block, best.held)
    known = taught.take(learning.places)
    weights = model.weigh_all(data.sample, learning.rows, known, progress)
    return Learned(model, weights, best, taught, features, start.stages, rival)


def _tied_response(
    sample: Sample, resolution: float
) -> tuple[tuple[float, float] | None, np.ndarray]:
    """A value that so many responses share that a fit through it would be exact; and the others."""
    value, share = commonest(sample.y, sample.counts)
    untied = sample.y != value
    if (
        FAMILIES[sample.family].counted
        or share <= SETTINGS.tied_share
        or sample.counts @ untied < 10
    ):
        return None, np.ones(len(untied), bool)
    return (value - resolution, value + resolution), untied


def _features(sample: Sample, start: Start, central: np.ndarray) -> FeatureMap:
    w, curved = sample.counts * central, start.far_rows.far.columns
    if sample.counts.sum() < SETTINGS.shape_rows:
        curved = curved[:0]
    elif 2 * sample.X.shape[1] > sample.counts.sum():
        curved = np.intersect1d(curved, start.chosen)
    return FeatureMap.of(sample, w, (start.chosen, start.others, curved), start.noise_slopes)


def _close_rows(block: Block, start: Start, fitted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Most of the rows `among`: those that a fit to the rows `fitted` predicts best."""
    y, weights = block.sample.y, start.noise.pilot_weights(block, None)
    trust = (fitted if fitted.any() else among) * 1.0
    held = start.pilot.stepped(block, y, trust, weights).held_out(block, y, trust * weights)
    misses = FAMILIES[block.sample.family].straight(y, held.exposure) - held.eta
    w = block.counts * among
    return nearest_rows((misses - quantile(misses, w)) * weights**0.5, w, SETTINGS.low_share)


def _likeliest(candidates: list[Settled]) -> tuple[Settled, float]:
    """The best, and the share of the rows that one which is nearly as good judges differently."""
    merits = np.array([candidate.merit for candidate in candidates])
    merits[0] += SETTINGS.head_start
    best = candidates[merits.argmax()]
    close = [
        c for c, merit in zip(candidates, merits) if merit > merits.max() - SETTINGS.close_call
    ]
    differ = [(c.scores.inlier_log_odds > 0) != (best.scores.inlier_log_odds > 0) for c in close]
    return best, max(float(np.average(rows, weights=best.block.counts)) for rows in differ)


def _readmit(central: Settled, start: Start, allowed: np.ndarray) -> Settled:
    """With the far rows that the central ones predict; or with all, if that is likelier."""
    block, far = central.block, allowed & ~central.allowed
    if np.array_equal(allowed, central.allowed):
        return central
    predicted = central.scores.inlier_log_odds > 0
    trust = np.where(far, predicted, central.trust)
    best = settle(block, start.pilot, central.noise, trust, allowed)
    if not (far & (best.trust < 0.5)).any():
        return best
    # The others may only be off by extrapolation.
    whole = settle(block, start.pilot, start.noise, np.where(far, 1.0, best.trust), allowed)
    w = block.counts * central.allowed * allowed
    harm = w @ (best.scores.loglik - whole.scores.loglik)
    harmless = (
        harm < SETTINGS.least_harm + SETTINGS.far_harm * w.sum()
        or np.average(best.trust[far], weights=block.counts[far]) > 0.5
    )
    if whole.merit > best.merit + SETTINGS.least_harm and harmless:
        return whole
    return best


def _information(
    sample: Sample, isolation: Isolation, kept: np.ndarray, watched: np.ndarray
) -> np.ndarray:
    """Each column's sum of squares in its ordinary cells, for each isolated one that is kept."""
    cells, w = isolation.cells(sample.X), sample.counts * kept
    squares = np.where(cells, 0, sample.X - isolation.middle) ** 2
    information = np.full(len(isolation.middle), np.inf)
    information[watched] = (w @ squares / np.maximum(w @ cells, 1))[watched]
    return information
