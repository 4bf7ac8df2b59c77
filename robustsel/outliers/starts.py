"""Starting values for the outlier model: the pilot's columns, and subsets of sound rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core.matrix import take_columns
from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import quantile, weighted_mean
from ..families import family_of, linear_response
from ..solvers.least_squares import LeastSquares
from ..solvers.path import Stage, best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from .bends import numbers_behind
from .far_rows import FarRows, numeric_columns
from .features import FeatureMap
from .glm_pilot import GLMPilot
from .idle_columns import are_idle
from .parts import Block, Noise, Pilot
from .residual_noise import ResidualNoise, error_span
from .response_noise import Mixture
from .ridge import RidgePilot
from .self_paced import Schedule
from .settings import SETTINGS
from .subsets import by_relevance, outlyingness, subsample
from .trimmed_start import trimmed_start, weights_at


@dataclass(frozen=True)
class Start:
    chosen: np.ndarray  # the pilot's free columns
    others: np.ndarray  # those that it shrinks
    far_rows: FarRows
    subsets: list[np.ndarray]  # each is (rows,); the most robust comes first
    broad: np.ndarray | None  # (rows,), a fit to which shows one more subset: the rows close to it
    pilot: Pilot
    noise: Noise
    noise_slopes: np.ndarray  # (columns,), a first fit's slopes over its scale
    stages: tuple[Stage, ...] = ()

    def features(self, sample: Sample, central: np.ndarray) -> FeatureMap:
        """The pilot's features, scaled on the `central` rows."""
        curved, w = self.far_rows.far.columns, sample.counts * central
        if 2 * sample.X.shape[1] > sample.counts.sum():
            curved = np.intersect1d(curved, self.chosen)
        return FeatureMap.of(sample, w, (self.chosen, self.others, curved), self.noise_slopes)

    def among(self, columns: np.ndarray) -> "Start":
        """The same start for a pilot with only the marked `columns`."""
        chosen, others = (own[columns[own]] for own in (self.chosen, self.others))
        assert isinstance(self.pilot, RidgePilot | GLMPilot)
        pilot = replace(self.pilot, free=self.pilot.free - len(self.chosen) + len(chosen))
        return replace(self, chosen=chosen, others=others, pilot=pilot)


def find_start(
    data: StandardizedSample,
    factor: np.ndarray,
    leaders: np.ndarray,
    schedule: Schedule,
    progress: Progress,
) -> Start:
    """Use trimmed fits for least squares, and plain subsets for the other families.

    Trimming resists the most outliers, but it would discard a rare class or the high counts.
    """
    if family_of(data.sample).least_squares:
        return _by_trimming(data, factor, leaders, schedule, progress)
    return _by_subsets(data, factor, leaders)


def with_tied_rows(start: Start, sample: Sample, started: np.ndarray, usable: np.ndarray) -> Start:
    """Find the far rows among all `usable` rows, and not only among those that were `started`.

    Rows with a tied response cannot teach the noise, but they show where x usually lies. Without
    them, a cluster of errors can be half of the rows.
    """
    X, w, watched = sample.X[usable], sample.counts[usable], start.far_rows.far.columns
    far_rows = FarRows.of(X, w, _near_the_middle(X[:, watched], w), watched)
    left = sample.counts @ (started & ~far_rows(sample.X))
    enough = left >= max(0.2 * (sample.counts @ started), 5)
    return replace(start, far_rows=far_rows) if enough else start


def first_subsets(
    block: Block, start: Start, started: np.ndarray, central: np.ndarray, tied: bool
) -> Iterator[np.ndarray]:
    """Yield the distinct subsets of the `central` rows from which the loop is run.

    The masks in `start` are over the rows `started`.
    """
    w, seen = block.counts, set()
    for rows in _subsets(block, start, started, central, tied):
        if w @ rows > 0.3 * (w @ central) and rows.tobytes() not in seen:
            seen.add(rows.tobytes())
            yield rows
    if not seen:
        yield central


def _subsets(
    block: Block, start: Start, started: np.ndarray, central: np.ndarray, tied: bool
) -> Iterator[np.ndarray]:
    def among_all(rows: np.ndarray) -> np.ndarray:
        found = np.zeros(len(central), bool)
        found[started] = rows
        return found & central

    yield from map(among_all, start.subsets)
    if start.broad is not None and (broad := among_all(start.broad)).any():
        yield _close_rows(block, start, broad, central) & central
    if tied:
        # Errors that are few among all rows can be many among the untied ones.
        y, w = block.sample.y, block.counts
        yield central & (y <= quantile(y, w, SETTINGS.low_share))
        yield central & (y >= quantile(y, w, 1 - SETTINGS.low_share))


def _close_rows(block: Block, start: Start, fitted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Select most of the rows `among`: those that a fit to the rows `fitted` predicts best."""
    y, trust, weights = block.sample.y, fitted * 1.0, start.noise.pilot_weights(block, None)
    held = start.pilot.stepped(block, y, trust, weights).held_out(block, y, trust * weights)
    misses = family_of(block.sample).to_link_scale(y, held.exposure) - held.eta
    w = block.counts * among
    return _nearest((misses - quantile(misses, w)) * weights**0.5, w, SETTINGS.low_share)


def _by_trimming(
    data: StandardizedSample,
    factor: np.ndarray,
    leaders: np.ndarray,
    schedule: Schedule,
    progress: Progress,
) -> Start:
    if data.sample.effect is not None:
        data = _less_effect(data)
    sample, w = data.sample, data.sample.counts
    stages = trimmed_start(subsample(data, is_sorted=True), factor, schedule, progress)
    first, relevant = stages[-1], by_relevance(sample)
    kept, free = weights_at(data, first) > 0, (factor == 0) | (first.coef != 0)
    free[numbers_behind(free, leaders)] = True
    chosen, others = np.flatnonzero(free), np.flatnonzero(~free)
    watched = numbers_behind(_watched(sample, kept, chosen, relevant), leaders)
    Z = take_columns(sample.X, watched)
    near = _near_the_middle(take_columns(Z, numeric_columns(Z)), w)
    far_rows = FarRows.of(sample.X, w, _enough(kept & near, kept, w), watched)

    resid = data.resid(first.intercept, first.coef)
    if (size := min(len(w), len(others))) > 2 * SETTINGS.shrunk_columns[0]:
        share, (few, some, many) = _dense_share(sample, resid, w * kept), SETTINGS.shrunk_columns
        most = many if share >= SETTINGS.dense_share or size <= 2 * some else some
        if share + 3 * np.sqrt(2 * len(others)) / (w @ kept) < SETTINGS.dense_share:
            most = few
        if size > most:
            others = relevant[~free[relevant]][:most]

    span = max(error_span(sample.y, resid, kept, w), data.resolution)
    noise = ResidualNoise.blank(schedule, span, data.resolution, sample.weight_type)
    pilot, slopes = RidgePilot(sample.leading + len(chosen)), _noise_slopes(data, first)
    # Trimming can drop a whole branch or level, so the broad start has every row.
    every = np.ones(len(w), bool)
    return Start(chosen, others, far_rows, [kept], every, pilot, noise, slopes, tuple(stages))


def _less_effect(data: StandardizedSample) -> StandardizedSample:
    y = data.sample.y - data.sample.effect
    return replace(data, sample=replace(data.sample, y=y - quantile(y, data.sample.counts)))


def _by_subsets(data: StandardizedSample, factor: np.ndarray, leaders: np.ndarray) -> Start:
    family, line = family_of(data.sample), as_least_squares(data)
    sample, w, y, law = line.sample, line.sample.w, line.sample.y, family.law(data.sample.y)
    every, central = np.ones(len(w), bool), _central(sample)
    low = every
    if not law.is_soft and (above := y > y.min()).any():
        low = y <= max(quantile(y, w, SETTINGS.low_share), quantile(y[above], w[above]))
        low &= y < y.max()  # a code can fill more rows than that leaves out
    chosen, others = pilot_columns(line, factor, [every, low, *central])
    chosen = np.union1d(chosen, numbers_behind(chosen, leaders))
    others = np.setdiff1d(others, chosen)
    watched = numbers_behind(_watched(sample, low, chosen, by_relevance(sample)), leaders)
    if len(watched) < len(factor):  # among many columns, a group that is far in a few is lost
        central = _central(sample.columns(watched))
    core = np.all([every, *central], axis=0)
    far_rows = FarRows.of(sample.X, w, _enough(core, every, w), watched).with_levels(sample.X, w)

    subsets, broad = ([every], None) if law.is_soft else ([every, low], low)
    pilot, noise = GLMPilot(family, data.sample.leading + len(chosen)), Mixture(law(np.empty(0)))
    return Start(chosen, others, far_rows, subsets, broad, pilot, noise, np.zeros(len(factor)))


def as_least_squares(data: StandardizedSample) -> StandardizedSample:
    """Return a least squares problem for the response on the link's scale, less any offset."""
    sample, y = data.sample, linear_response(data.sample)
    if sample.effect is not None:
        y -= sample.effect
    if sample.intercept:
        y -= quantile(y, sample.counts)
    plain = Sample(sample.X, y, sample.counts, sample.term_of, sample.intercept)
    return replace(data, sample=plain, standardize=True, resolution=1e-7)


def pilot_columns(
    line: StandardizedSample, factor: np.ndarray, subsets: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pilot's unpenalised columns, and the columns that it shrinks.

    A column is unpenalised if it is forced in, or if BIC selects it on any of the `subsets`.
    """
    penalty = Penalty("mcp", factor)
    picks = [best_by_bic(LeastSquares(line, v * 1.0, rough=True), penalty).coef for v in subsets]
    free = np.any([factor == 0, *picks], axis=0)
    others = np.flatnonzero(~free)
    if len(others) > min(SETTINGS.glm_shrunk_columns, line.sample.w.sum()):
        others = others[:0]
    return np.flatnonzero(free), others


def _enough(core: np.ndarray, otherwise: np.ndarray, w: np.ndarray) -> np.ndarray:
    return core if w @ core > 0.2 * w.sum() else otherwise


def _watched(
    sample: Sample, kept: np.ndarray, chosen: np.ndarray, relevant: np.ndarray
) -> np.ndarray:
    """Choose the columns in which far rows are sought.

    Among many columns, most rows are far out in some irrelevant one. So a column is left out if it
    says nothing of the `kept` rows, and its far rows are mostly ordinary in the columns that do.
    """
    w, y = sample.counts, sample.y
    if 2 * len(relevant) > w.sum():
        relevant = relevant[: SETTINGS.watched_columns]
    part = sample.columns(columns := np.union1d(chosen, relevant))
    far = np.abs(part.X) > SETTINGS.far
    idle = are_idle(part, np.column_stack([y, y]), w * kept, columns.searchsorted(chosen), far)
    idle &= (w * ~far[:, ~idle].any(axis=1)) @ far > SETTINGS.own_tail * (w @ far)
    return np.asarray(columns[~idle])


def _dense_share(sample: Sample, resid: np.ndarray, w: np.ndarray) -> float:
    """Estimate the share of the residual variance that all the columns together explain."""
    X, u = sample.matrix, w / w.sum()
    resid, variances = resid - u @ resid, X.gram_diagonal(u, X.transposed_times(u))
    live = variances > 1e-9
    squares = X.transposed_times(u * resid)[live] ** 2 / variances[live] / (u @ resid**2 + 1e-300)
    return float(np.sum(squares - 1 / w.sum()))


def _noise_slopes(data: StandardizedSample, first: Stage) -> np.ndarray:
    """The first fit's slopes over its scale, with the imputation error taken out of the scale."""
    sample, scale = data.sample, first.scale
    if sample.doubt is not None:
        resid, w = data.resid(first.intercept, first.coef), sample.counts * weights_at(data, first)
        for _ in range(3):
            variance = weighted_mean(sample.precision(first.coef, scale) * resid**2, w)
            scale = max(variance**0.5, first.scale / 30)
    return first.coef / scale


def _nearest(distance: np.ndarray, w: np.ndarray, share: float) -> np.ndarray:
    """Select about a `share` of the rows, nearest to zero. Tied rows go in or out together."""
    size = np.abs(distance)
    edge = quantile(size, w, share)
    sides = size <= edge * (1 + 1e-6), size < edge * (1 - 1e-6)
    return min(sides, key=lambda rows: round(abs(w @ rows / w.sum() - share), 9))


def _near_the_middle(Z: np.ndarray, w: np.ndarray) -> np.ndarray:
    return _nearest(np.einsum("ij,ij->i", Z, Z), w, SETTINGS.central_share)


def _central(sample: Sample) -> list[np.ndarray]:
    """The rows that are central in x, by each of several measures."""
    # Without its response, a measure cannot mistake the rarer class for errors.
    numeric = replace(sample.columns(numeric_columns(sample.X)), y=np.zeros(len(sample.y)))
    return [_nearest(far, sample.w, SETTINGS.central_share) for far in outlyingness(numeric)]
