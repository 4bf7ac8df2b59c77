"""Prediction intervals for a clean row, from the held-out residuals that are not errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ..core.sample import Sample
from ..core.scales import m_scale, mad, quantile
from ..exceptions import InputError
from ..families import FAMILIES
from ..outliers.quantile_residuals import fit_noise, outcomes, quantiles
from ..outliers.residual_shape import Residuals, Shape
from ..outliers.settings import SETTINGS

_CUTOFF = 4.0
_SHARES = np.r_[0.002, np.linspace(0.01, 0.99, 25), 0.998]


@dataclass(frozen=True)
class Calibration:
    centre: float
    distances: np.ndarray  # from the centre, rising
    counts: np.ndarray  # the weight of the residuals up to each distance
    # Its rows: rising predictions; a further shift at each; the unit of distance below; that above.
    shape: np.ndarray | None = None
    law: np.ndarray | None = None  # of a family's noise, under which the distances are scores

    def reach(self, level: float) -> float:
        """The distance at the conformal rank."""
        total = float(self.counts[-1])
        rank = np.searchsorted(self.counts, level * (total + 1) - 1e-9)
        if rank == len(self.counts):
            raise InputError(
                f"{total:.0f} clean rows support a level of at most "
                f"{np.floor(1e3 * total / (total + 1)) / 1e3}; lower level."
            )
        return float(self.distances[rank])

    def offsets(self, predicted: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the interval around each prediction."""
        (shift, below, above), reach = _at(self.shape, predicted), self.reach(level)
        return self.centre + shift - reach * below, self.centre + shift + reach * above


def _at(shape: np.ndarray | None, predicted: np.ndarray) -> np.ndarray:
    if shape is None:
        return np.outer([0, 1, 1], np.ones(len(predicted)))
    return np.array([np.interp(predicted, shape[0], row) for row in shape[1:]])


def calibrate(resid: np.ndarray, predicted: np.ndarray | None, w: np.ndarray) -> Calibration:
    """The noise model says which residuals are errors, and how the rest follow the prediction."""
    centre, kept = _normal_rows(resid, w)
    shape, distances = None, np.abs(resid - centre)
    if (
        predicted is not None
        and w.sum() >= SETTINGS.shape_rows
        and (scale := mad(distances[kept], w[kept]))
    ):
        knots = np.array([quantile(predicted, w, share) for share in _SHARES])
        knots += 0.2 * scale * ndtri(_SHARES)  # predictions that hardly differ are in no real order
        span = max(np.ptp(np.clip(resid - centre, -100 * scale, 100 * scale)), 20 * scale)
        log_error = -np.log(np.maximum(span, 2 * distances))
        position = np.interp(predicted, knots, ndtri(_SHARES))
        rows = Residuals.of(resid - centre, position, 0 * w, log_error, w)
        errors = np.clip(np.average(~kept, weights=w), 0.01, 0.5)
        noise = Shape.normal(scale, 1e-6 * scale, errors, 0, w.sum()).fitted_to(rows)
        if noise.traits:
            score, peak = noise.scores(rows)
            kept = (peak - score**2 / 2 > log_error + noise.error_odds) | (score < 2.5)
            shape = np.vstack([knots, *noise.shape(ndtri(_SHARES))])
            shift, below, above = _at(shape, predicted)
            gaps = resid - centre - shift
            distances = np.maximum(-gaps / below, gaps / above)
    order = np.argsort(distances[kept])
    return Calibration(centre, distances[kept][order], np.cumsum(w[kept][order]), shape)


def _normal_rows(resid: np.ndarray, w: np.ndarray) -> tuple[float, np.ndarray]:
    """Outliers inflate even a robust scale, so it is re-estimated as they are set aside."""
    kept = np.ones(len(w), bool)
    for _ in range(20):
        centre = float(quantile(resid[kept], w[kept]))
        distances = np.abs(resid - centre)
        before, kept = kept, distances <= _CUTOFF * m_scale(distances[kept], w[kept])
        if np.array_equal(before, kept):
            break
    return centre, kept


def calibrate_family(
    sample: Sample, rows: np.ndarray, predicted: np.ndarray, w: np.ndarray
) -> Calibration:
    """From the held-out `rows`' normal scores, under the noise about their predictions."""
    part = sample.columns(slice(0)).take(rows)
    held_out = outcomes(part, predicted + part.predictor(0, None))
    noise = fit_noise(sample.family, held_out)
    kept = noise.scores(held_out).inlier_log_odds > 0
    jitter = np.random.default_rng(0).uniform(size=len(rows))
    distances, counts = np.abs(noise.law.scores(held_out, jitter))[kept], w * part.counts / part.w
    order = np.argsort(distances)
    return Calibration(0.0, distances[order], np.cumsum(counts[kept][order]), law=noise.law.theta)


def family_interval(
    family: str, calibration: Calibration, eta: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    assert calibration.law is not None
    law = FAMILIES[family].law(np.empty(0))(calibration.law)
    return quantiles(law, eta, float(ndtr(-calibration.reach(level))))
