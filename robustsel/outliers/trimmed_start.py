"""The first fit for least squares: a sparse trimmed fit, which has a high breakdown point."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.scales import OUTLIER_CUTOFF, m_scale, mad, weighted_mean
from ..solvers.criteria import bic
from ..solvers.least_squares import LeastSquares
from ..solvers.path import Stage, best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.quadratic import damped_solve
from ..solvers.standardize import StandardizedSample
from ..solvers.trimmed import TrimmedFit, search_trimmed_fits
from .far_rows import Box, edge, numeric_columns
from .self_paced import Schedule, normal_variance, self_paced
from .settings import SETTINGS
from .subsets import by_relevance, outlyingness, screen

# The scale comes from rows well inside the last threshold, or near outliers would creep in.
_SCALE_THRESHOLD, _SCALE_GAMMA = 2.75, 10.0
_SEARCHED_COLUMNS = 1_000


def trimmed_start(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> list[Stage]:
    """Try many starts, and return the best one's fit at each threshold of the schedule."""
    # In an order that the data fixes, no tie or local optimum depends on the user's.
    order = by_relevance(data.sample)
    ordered = data.sample.columns(order)
    measures = outlyingness(ordered)
    most = min(SETTINGS.searched_cells // len(ordered.y), _SEARCHED_COLUMNS)
    columns = order[screen(ordered, measures, factor[order] == 0, most)]
    part, pilot = data.columns(columns), Penalty("mcp", (factor > 0) * 1.0).columns(columns)

    w, firsts = part.sample.w, list[np.ndarray]()
    fits = list(progress(_trimmed_fits(part, pilot, measures), "starts"))
    # If no start has found a group of errors, they would all lead to the same place.
    is_tall = w.sum() / 2 > SETTINGS.rows_by_feature * len(columns)
    is_plain = is_tall and max(_missed_share(fit, w) for fit in fits) <= SETTINGS.few_missed
    for trimmed in fits[: 1 if is_plain else None]:
        v = _first_weights(part, trimmed, schedule)
        if all(w @ np.abs(v - other) > SETTINGS.starts_apart * w.sum() for other in firsts):
            firsts.append(v)
    best = _best(part, pilot, [_select(part, pilot, v, schedule) for v in firsts])
    return [replace(stage, coef=np.bincount(columns, stage.coef, len(factor))) for stage in best]


def _best(data: StandardizedSample, pilot: Penalty, candidates: list[list[Stage]]) -> list[Stage]:
    """Choose by BIC on the central rows, since any plane through a distant cluster fits it well."""
    if len(candidates) == 1:
        return candidates[0]
    X, w = data.sample.X, data.sample.w
    numeric, kept = numeric_columns(X), [weights_at(data, c[-1]) for c in candidates]
    boxes = [Box.around(X, numeric, w * v, SETTINGS.voting_reach) for v in kept]
    distance = np.max([box.distance(X) for box in boxes], axis=0)
    central = distance <= edge(distance, w)
    return min(candidates, key=lambda stages: _bic(data, pilot, stages[-1], central))


def weights_at(data: StandardizedSample, stage: Stage) -> np.ndarray:
    return _weights(data.resid(stage.intercept, stage.coef) / stage.scale, stage.k, stage.gamma)


def _weights(standardised: np.ndarray, k: float, gamma: float) -> np.ndarray:
    # However low a schedule starts, the best-fitting row stays in.
    return self_paced(standardised, min(k, 0.5 / max(np.abs(standardised).min(), 1e-150)), gamma)


def _trimmed_fits(
    data: StandardizedSample, pilot: Penalty, measures: list[np.ndarray]
) -> Iterator[TrimmedFit]:
    """Yield fits to half of the rows, which resist most.

    If those are few for each column, fits to 75% follow, which are more precise.
    """
    total = data.sample.w.sum()
    half = min(np.ceil(total + 1) / 2, total)
    is_tall = half > SETTINGS.rows_by_column * len(pilot.factor)
    shares = SETTINGS.kept_shares[: 1 if is_tall else None]
    for keep in sorted({max(share * total, half) for share in shares}):
        yield from search_trimmed_fits(data, pilot.factor, measures, float(keep), keep > half)


def _missed_share(fit: TrimmedFit, w: np.ndarray) -> float:
    return weighted_mean(np.abs(fit.resid) > OUTLIER_CUTOFF * mad(fit.resid, w), w)


def _first_weights(data: StandardizedSample, trimmed: TrimmedFit, schedule: Schedule) -> np.ndarray:
    w, df = data.sample.w, int(np.count_nonzero(trimmed.coef))
    scale = max(m_scale(trimmed.resid, w, min(df, w.sum() / 10) + 1), data.resolution)
    return _weights(trimmed.resid / scale, schedule.k0, schedule.gamma)


def _select(
    data: StandardizedSample, pilot: Penalty, v: np.ndarray, schedule: Schedule
) -> list[Stage]:
    """Choose columns under `v`, then alternate weights and slopes on them as the threshold rises.

    MCP leaves the chosen slopes all but unshrunk, so they are refitted without it.
    """
    support = np.flatnonzero(best_by_bic(LeastSquares(data, v, rough=True), pilot).coef)
    y, w, lead = data.sample.y, data.sample.w, int(data.sample.intercept)
    A = np.empty((lead + len(support), len(y)))
    A[:lead], A[lead:] = 1, data.sample.X.T[support]
    scale, stages, rule = 0.0, [], (1 / _SCALE_THRESHOLD, _SCALE_GAMMA)
    for k in [*schedule.above_end(), schedule.k_end]:
        weighted = A * (own := w * v)
        coef = damped_solve(weighted @ A.T, weighted @ y)
        resid = y - coef @ A
        scale = scale or max(float(own @ resid**2 / own.sum()) ** 0.5, data.resolution)
        kept = w * self_paced(resid / scale, *rule)
        variance = kept @ resid**2 / max(kept.sum() - len(coef), 1) / normal_variance(*rule)
        scale = max(float(variance) ** 0.5, data.resolution)
        if k != schedule.k_end:
            v = _weights(resid / scale, k, schedule.gamma)
        slopes = np.bincount(support, coef[lead:], len(pilot.factor))
        stages.append(Stage(k, schedule.gamma, scale, float(coef[0]) if lead else 0.0, slopes))
    return stages


def _bic(data: StandardizedSample, pilot: Penalty, end: Stage, central: np.ndarray) -> float:
    """Candidates keep different rows, so compare them by a scale of all `central` rows."""
    w, resid = data.sample.w[central], data.resid(end.intercept, end.coef)[central]
    scale, rows = max(m_scale(resid, w), data.resolution), max(w.sum(), 2.0)
    return bic(2 * rows * np.log(scale), rows, float(np.sum(end.coef != 0)), pilot.choices)
