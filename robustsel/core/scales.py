"""Robust location and scale, under row weights."""

import numpy as np

from .._numba.compile import for_kernel
from .._numba.quantiles import bisquare_scale, quantiles
from .sample import Sample
from .ties import near_ties_merged

MAD_TO_SD = 1.482602218505602
# A method that rejects no rows itself reports those beyond this many robust scales.
OUTLIER_CUTOFF = 3.0
GROSS = 1e4  # in robust scales: a code or a slip, and no measurement
_PROBED_ROWS, _NO_HINTS = 20_000, np.empty((0, 0))


def quantile(values: np.ndarray, w: np.ndarray, q: float = 0.5) -> np.ndarray:
    """The weighted `q` quantile of each column; midway between two values at a tie."""
    columns = for_kernel(values.T if values.ndim == 2 else values[None])
    hints, found = _NO_HINTS, np.empty(values.shape[1:])
    if len(w) > _PROBED_ROWS:
        # A few of the rows give two values that most likely lie close to it, on either side.
        step = round(len(w) ** (1 / 3))
        reach = np.pi / 2 * (step / len(w)) ** 0.5  # irrational, so as never to fall at a tie
        hints = np.array([quantile(columns.T[::step], w[::step], q + s * reach) for s in (-1, 1)])
    quantiles(columns, for_kernel(w), float(q), hints, np.empty((2, len(w))), found.ravel())
    return found


def mid_median(values: np.ndarray, w: np.ndarray) -> float:
    """A median that interpolates between tied values (Parzen 2004). Of two, it is their mean."""
    distinct, which = np.unique(values, return_inverse=True)
    weights = np.bincount(which, w)
    return float(np.interp(w.sum() / 2, weights.cumsum() - weights / 2, distinct))


def spread(deviations: np.ndarray, w: np.ndarray, reach: float = 0.6) -> np.ndarray:
    """The MAD of each centred column, or for dummies and the like a robust stand-in for the sd.

    The MAD collapses as one value nears half of a column, as zero does in a spline's basis.
    Values count as one if they hardly differ, beside the distance that the share `reach` lie in.
    """
    size, total = np.abs(deviations), w.sum()
    result = MAD_TO_SD * quantile(size, w)
    if not len(lopsided := np.flatnonzero(w @ size > 2 * total * result)):
        return result
    # Most of those are dummies, which need no search for their commonest value.
    top, away = size[:, lopsided].max(axis=0), size[:, lopsided]
    is_dummy = (result[lopsided] == 0) & ((away == 0) | (deviations[:, lopsided] == top)).all(
        axis=0
    )
    result[lopsided[is_dummy]] = (top * np.sqrt(w @ (away > 0) / total))[is_dummy]
    others = lopsided[~is_dummy]
    for j, column in zip(others, near_ties_merged(deviations.T[others].T, reach).T):
        mode, share = commonest(column, w)
        if share > 0.3 and (away := np.abs(column - mode)).any():
            typical = quantile(away[away > 0], w[away > 0])
            capped = np.minimum(away / typical, 10)
            result[j] = max(result[j], typical * np.sqrt(w @ capped**2 / total))
    return result


def root_mean_square(deviations: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Compute each column's root mean square without underflow. The weights `u` sum to 1."""
    result = np.sqrt(u @ (deviations * deviations))
    for j in np.flatnonzero(result < 1e-140):
        size = np.abs(deviations[:, j]).max()
        result[j] = size and size * np.sqrt(u @ (deviations[:, j] / size) ** 2)
    return result


def weighted_mean(values: np.ndarray, w: np.ndarray) -> float:
    """As numpy's average, whose checks take longer than the sum does."""
    return float(w @ values / w.sum())


def weighted_sd(values: np.ndarray, w: np.ndarray) -> float:
    u = w / w.sum()
    return float(np.sqrt(u @ (values - u @ values) ** 2))


def clipped_scores(X: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Standardise each column under the weights `w`, and clip it at three sds."""
    X = X - w @ X / w.sum()
    return np.asarray((X / (np.sqrt(w @ X**2 / w.sum()) + 1e-9)).clip(-3, 3))


def commonest(values: np.ndarray, w: np.ndarray) -> tuple[float, float]:
    """Return the commonest value and its share of the weight.

    The answer is only exact if that share is over a quarter.
    """
    candidates = {float(quantile(values, w, q)) for q in (0.25, 0.5, 0.75)}
    share, value = max((float(w @ (values == c) / w.sum()), c) for c in candidates)
    return value, share


def mad(resid: np.ndarray, w: np.ndarray) -> float:
    """The median absolute residual, as an estimate of a normal sd."""
    return MAD_TO_SD * float(quantile(np.abs(resid), w))


def m_scale(resid: np.ndarray, w: np.ndarray, fitted: float = 0, start: float = 0) -> float:
    """The bisquare M-estimate of scale with a breakdown point of 50%.

    A fit can pass through as many rows as it has `fitted` parameters, so those do not count.
    A `start` that is near the answer saves time.
    """
    total = float(w.sum())
    target = float(max(total - fitted, 1)) / 2
    start = start or MAD_TO_SD * float(quantile(np.abs(resid), w, 1 - target / total))
    return bisquare_scale(for_kernel(resid), for_kernel(w), target, start)


def tau_scale(resid: np.ndarray, w: np.ndarray, fitted: float) -> float:
    """A root mean square with residuals capped at two M-scales: robust, and efficient."""
    capped = np.minimum(np.abs(resid), 2 * m_scale(resid, w, fitted))
    return float(np.sqrt(w @ capped**2 / w.sum()))


def beyond_cutoff(
    resid: np.ndarray, sample: Sample, fitted: float, floor: float, scale: float | None = None
) -> tuple[np.ndarray, float]:
    """The rows beyond OUTLIER_CUTOFF scales, and that scale: as given, or else the M-scale.

    Weights that are not counts say nothing of how many rows there are, but may set their spread.
    """
    if sample.weight_type != "frequency":
        log_w, power = np.log(sample.w), float(sample.weight_type == "precision")
        if sample.weight_type == "relative" and log_w.std() > 1e-9:
            size = np.log(np.abs(resid) + 0.1 * mad(resid, sample.counts) + floor)
            power = np.clip(-2 * np.polyfit(log_w - log_w.mean(), size, 1)[0], 0, 1)
        resid, scale = resid * sample.w ** (power / 2), None
    scale = max(scale or m_scale(resid, sample.counts, fitted), floor)
    return np.abs(resid) > OUTLIER_CUTOFF * scale, scale


def r_squared(y: np.ndarray, resid: np.ndarray, w: np.ndarray, centred: bool) -> float:
    """The share of variance explained under `w`; NaN if there is none to explain."""
    centre = w @ y / w.sum() if centred and w.any() else 0
    total = (w * (y - centre)) @ (y - centre)
    return float(1 - (w * resid) @ resid / total) if total > 1e-28 * centre**2 * w.sum() else np.nan
