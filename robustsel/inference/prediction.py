"""Prediction intervals for a clean row, from the held-out residuals that are not errors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from ..core.sample import Sample
from ..core.scales import m_scale, mad, quantile
from ..exceptions import InputError
from ..families import Family, family_of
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
    # Of a family's noise, under which the distances are scores. If it is empty, they are the ratios
    # of the response to its prediction.
    law: np.ndarray | None = None
    power: float = 0.0  # a row's variance falls as this power of its weight over `unit`
    unit: float = 1.0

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

    def offsets(
        self, predicted: np.ndarray, level: float, weights: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the interval around each prediction."""
        (shift, below, above), reach = _at(self.shape, predicted), self.reach(level)
        middle, size = self.centre + shift, (weights / self.unit) ** (-self.power / 2)
        return size * (middle - reach * below), size * (middle + reach * above)


def _at(shape: np.ndarray | None, predicted: np.ndarray) -> np.ndarray:
    if shape is None:
        return np.outer([0, 1, 1], np.ones(len(predicted)))
    return np.array([np.interp(predicted, shape[0], row) for row in shape[1:]])


def calibrate_weighted(
    sample: Sample, rows: np.ndarray, resid: np.ndarray, predicted: np.ndarray | None, w: np.ndarray
) -> Calibration:
    """Of the held-out `rows`, whose spread may follow their sample weights."""
    own, power = sample.w[rows], float(sample.weight_type == "precision")
    if sample.weight_type == "relative":
        power = _power(resid, own)
    if not power:
        return calibrate(resid, predicted, w)
    found = calibrate(resid * own ** (power / 2), predicted, w / own)
    return replace(found, power=power, unit=sample.weight_unit)


def _power(resid: np.ndarray, w: np.ndarray) -> float:
    """Of the weight, by which the variance falls, if the residuals clearly show one."""
    x, sizes = np.log(w) - np.log(w).mean(), np.abs(resid - np.median(resid))
    if not x @ x > 1e-9 or not sizes.any():
        return 0.0
    y = np.log(sizes.clip(*np.quantile(sizes[sizes > 0], [0.05, 0.95])))
    slope = x @ y / (x @ x)
    clear = slope**2 * (x @ x) > 12 * np.var(y - slope * x)
    return float(np.clip(-2.2 * slope, -2, 2)) if clear else 0.0  # clipping flattens it a tenth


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
        # A saved model fits this shape anew, so a change in the search would move its intervals.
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
    sample: Sample, kept: np.ndarray, rows: np.ndarray, predicted: np.ndarray, w: np.ndarray
) -> Calibration:
    """From the held-out `rows`' normal scores, under the noise about their predictions.

    Amounts with zeros follow no law of counts, so there it is from the `kept` rows' ratios.
    """
    family, part = family_of(sample), sample.columns(slice(0)).take(rows)
    held_out, counts = outcomes(part, predicted + part.predictor(0, None)), w * part.counts / part.w
    power, unit = float(sample.weight_type == "precision"), sample.weight_unit
    if not family.follows_law(sample):
        kept, law = kept[rows], np.empty(0)
        distances = 1 + (part.y / family.mean(held_out.eta) - 1) * part.w ** (power / 2)
    else:
        noise = fit_noise(sample.family, held_out)
        kept, law = noise.scores(held_out).inlier_log_odds > 0, noise.law.theta
        jitter = np.random.default_rng(0).uniform(size=len(rows))
        distances = np.abs(noise.law.scores(held_out, jitter))
        unit = unit / family.exposure_unit(sample)
    order = np.argsort(distances[kept])
    return Calibration(
        0.0, distances[kept][order], counts[kept][order].cumsum(), None, law, power, unit
    )


def family_interval(
    family: Family,
    calibration: Calibration,
    eta: np.ndarray,
    level: float,
    weights: np.ndarray | float,
) -> tuple[np.ndarray, np.ndarray]:
    assert calibration.law is not None
    exposure = np.broadcast_to(weights / calibration.unit if calibration.power else 1.0, len(eta))
    if len(calibration.law):
        law = family.law(np.full(1, 0.5))(calibration.law)
        return quantiles(law, eta, float(ndtr(-calibration.reach(level))), exposure)
    # Where zeros fill the lower tail, the interval starts there, and all its misses lie above.
    low = calibration.reach((1 - level) / 2)
    ends = np.array([low, calibration.reach((1 + level) / 2 if low > 0 else level)])
    low, high = family.mean(eta) * np.maximum(1 + (ends[:, None] - 1) / exposure**0.5, 0)
    return low, high
