"""Signs that a linear model has the wrong form: a curve in a column, or a response to log."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..core.sample import Sample
from ..core.scales import root_mean_square
from ..outliers.far_rows import numeric_columns

_LEAST_SHARE = 0.05  # of the residual variance, for a curve to be worth a note
_LEAST_GAIN = 0.1  # in log likelihood for each row, for a logarithm to be worth one
_LEAST_STREAK = 0.3
_SHARES = np.linspace(0.01, 0.99, 50)


@dataclass(frozen=True)
class Curve:
    column: int
    share: float  # of the kept rows' residual variance that it explains
    taken_in: int  # the flagged rows that it brings within three scales
    logarithmic: bool  # the column's logarithm does nearly as well


def _scaled(X: np.ndarray, kept: np.ndarray) -> np.ndarray:
    X = X - X[kept].mean(axis=0)
    sd = root_mean_square(X[kept], np.full(kept.sum(), 1 / kept.sum()))
    return X / np.where(sd > 0, sd, np.inf)


def _unexplained(
    sample: Sample, selected: np.ndarray, kept: np.ndarray, Y: np.ndarray
) -> np.ndarray:
    """The residuals of each column of Y, from least squares on the kept rows."""
    A, root = np.c_[np.ones(len(Y)), sample.X[:, selected]], np.sqrt(sample.w[kept, None])
    A[:, 1:] = _scaled(A[:, 1:], kept)
    return Y - A @ np.linalg.lstsq(A[kept] * root, Y[kept] * root)[0]


def best_curve(
    sample: Sample, selected: np.ndarray, kept: np.ndarray, among: np.ndarray, worth: float
) -> Curve | None:
    """The column whose curve explains the most. Only kept rows shape it, so outliers fake none.

    Each row counts as the share `worth` of an independent one.
    """
    columns, w = among[numeric_columns(sample.X[np.ix_(kept, among)])], sample.w * kept
    spare = np.count_nonzero(kept) - len(selected) - 4
    if spare < 20 or not len(columns):
        return None
    shapes = [sample.y]
    for x in sample.X[:, columns].T:
        knots, first = np.unique(np.quantile(x[kept], _SHARES), return_index=True)
        z = np.interp(x, knots, ndtri(_SHARES[first]))
        logged = np.log(x) if x.min() > 0 else z * 0
        shapes += [_scaled(x[:, None], kept)[:, 0], logged, z, z * z]
    left = _unexplained(sample, selected, kept, np.column_stack(shapes))
    most = np.quantile(np.abs(left[kept, 0]), 0.99)
    left[kept, 0] = left[kept, 0].clip(-most, most)  # one odd row is no curve

    def residuals(k: int, count: int) -> np.ndarray:
        B = left[:, 1 + 4 * k : 1 + 4 * k + count]
        gram = (B[kept].T * w[kept]) @ B[kept] + 1e-9 * w.sum() * np.eye(count)
        return left[:, 0] - B @ np.linalg.solve(gram, (w * left[:, 0]) @ B)

    # With the column's straight line, with its logarithm too, and with any smooth curve.
    errors = np.array([[w @ residuals(k, c) ** 2 for c in (1, 2, 4)] for k in range(len(columns))])
    shares = 1 - errors / (errors[:, :1] + 1e-300)
    k = int(shares[:, 2].argmax())
    share = float(shares[k, 2])
    gain = -spare * worth * np.log1p(-min(share, 0.99))
    if share < _LEAST_SHARE or gain < 25 + 2 * np.log(len(columns)):
        return None
    near = np.abs(residuals(k, 4)) < 3 * np.sqrt(errors[k, 2] / w.sum())
    return Curve(int(columns[k]), share, int((near & ~kept).sum()), shares[k, 1] > 0.8 * share)


def streaks(resid: np.ndarray) -> float:
    """The correlation of each residual with the one before, if that is clearly above 0."""
    if len(resid) < 20 or not np.ptp(resid):
        return 0.0
    ordered = np.sort(resid)
    ranks = (ordered.searchsorted(resid) + ordered.searchsorted(resid, "right")) / 2
    scores = ndtri(ranks / len(resid))
    found = float(scores[1:] @ scores[:-1] / (scores @ scores))
    return found if found > max(_LEAST_STREAK, 3.5 / len(resid) ** 0.5) else 0.0


def suits_logarithm(sample: Sample, selected: np.ndarray, kept: np.ndarray) -> bool:
    """Whether Box and Cox's (1964) likelihood clearly prefers the logarithm of the response."""
    if sample.y.min() <= 0 or np.count_nonzero(kept) < len(selected) + 20:
        return False
    logged, w = np.log(sample.y), sample.w[kept]
    left = _unexplained(sample, selected, kept, np.c_[sample.y, logged])[kept]
    plain, on_log = np.log(w @ left**2 + 1e-300) / 2
    gain = plain - on_log - np.average(logged[kept], weights=w)
    return bool(gain > max(_LEAST_GAIN, 10 / len(w)))
