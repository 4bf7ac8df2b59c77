"""Unpenalised estimates, with sandwich errors that allow for uneven noise and for groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from ..core.sample import Sample
from ..core.scales import root_mean_square


@dataclass(frozen=True)
class Estimates:
    """Their covariance is ``size * root root' * size``, so that tiny units cannot overflow."""

    columns: np.ndarray  # of the design, with -1 for the intercept
    coef: np.ndarray
    size: np.ndarray
    root: np.ndarray
    known: np.ndarray  # whether the data settles the coefficient, and its error
    df: float
    converged: bool = True

    @property
    def se(self) -> np.ndarray:
        return np.maximum(np.linalg.norm(self.root, axis=1), 1e-100) * self.size

    def of(self, columns: np.ndarray) -> "Estimates":
        at = np.searchsorted(self.columns, columns)
        parts = self.coef[at], self.size[at], self.root[at], self.known[at]
        return Estimates(columns, *parts, self.df, self.converged)

    def table(self, level: float) -> np.ndarray:
        """Rows of estimate, lower end, upper end, p-value and standard error."""
        coef, se = self.coef, self.se
        reach, pvalue = (
            stdtrit(self.df, (1 + level) / 2) * se,
            2 * stdtr(self.df, -np.abs(coef) / se),
        )
        rows = np.column_stack([coef, coef - reach, coef + reach, pvalue, se])
        return np.where(self.known[:, None], rows, [np.nan, -np.inf, np.inf, 1, np.nan])

    def joint_pvalue(self) -> float:
        """Hotelling's test that all are zero. NaN if they outnumber the degrees of freedom."""
        root, count = self.root[self.known], int(self.known.sum())
        if not 0 < count <= self.df:
            return np.nan
        whitened = np.linalg.lstsq(root, (self.coef / self.size)[self.known])[0]
        spare = self.df - count + 1
        return float(fdtrc(count, spare, whitened @ whitened * spare / self.df / count))

    def margin(self, X: np.ndarray, level: float) -> np.ndarray:
        """Half the width of the interval for the fitted value of each row of a whole design."""
        A = np.c_[np.ones((len(X), len(self.coef) - X.shape[1])), X] * self.size
        return stdtrit(self.df, (1 + level) / 2) * np.linalg.norm(A @ self.root, axis=1)


def sandwich(
    sample: Sample, coef: np.ndarray, curvature: np.ndarray, scores: np.ndarray, jackknife: bool
) -> Estimates:
    """From each row's first and second derivative of the loss. The jackknife is HC3, or CR3."""
    lead, live = int(sample.intercept), (scores != 0) | (curvature > 0)
    part, curvature, scores = sample.take(np.flatnonzero(live)), curvature[live], scores[live]
    u = curvature / curvature.sum()
    centre = u @ part.X * lead
    sd = root_mean_square(part.X - centre, u)
    sd = np.where(part.varying & (sd > 0), sd, np.inf)
    A = np.c_[np.ones((len(u), lead)), (part.X - centre) / sd]
    _, values, vectors = np.linalg.svd(A * np.sqrt(curvature)[:, None], full_matrices=False)
    vectors, values = (a[values > 1e-7 * values.max(initial=0)] for a in (vectors, values))
    whitened = A @ (vectors.T / values)

    # Each row of `wanted` turns the scaled coefficients into one in the data's units.
    wanted, size = np.eye(len(coef)), np.r_[np.ones(lead), 1 / np.where(sd < np.inf, sd, 1)]
    wanted[:lead, lead:] = -centre / sd
    stray = np.linalg.norm(wanted - wanted @ vectors.T @ vectors, axis=1)
    wanted = wanted @ (vectors.T / values)
    hat = whitened * np.sqrt(curvature * jackknife)[:, None]
    if part.clusters is None:
        moves, alone = _by_rows(whitened * scores[:, None], hat, part.counts)
        df = part.counts.sum() - len(values)
    else:
        moves, alone = _by_groups(whitened * scores[:, None], hat, part.units)
        df = len(moves) - 1
    # What one row or group fits alone leaves no residual to measure its error by.
    unmeasured = np.linalg.norm(wanted @ alone.T, axis=1) > 0.3 * np.linalg.norm(wanted, axis=1)
    known = (stray < 1e-4) & ~unmeasured & (df > 0)
    root = wanted @ np.asarray(np.linalg.qr(moves, "r")).T
    return Estimates(np.arange(-lead, len(sd)), coef, size, root, known, max(float(df), 1))


def _by_rows(scores: np.ndarray, hat: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """How far leaving out each unit moves the fit, and the directions that one unit fits alone."""
    rest = 1 - np.einsum("ij,ij->i", hat, hat) / counts
    return scores / (np.where(rest > 1e-7, rest, np.inf) * counts**0.5)[:, None], hat[rest <= 1e-7]


def _by_groups(scores: np.ndarray, hat: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, ...]:
    moves, alone = [], []
    for rows in np.split(np.argsort(units, kind="stable"), np.bincount(units).cumsum()[:-1]):
        _, values, vectors = np.linalg.svd(hat[rows], full_matrices=False)
        total, rest = scores[rows].sum(axis=0), 1 - values**2
        moves.append(
            total + (vectors @ total * (1 / np.where(rest > 1e-7, rest, np.inf) - 1)) @ vectors
        )
        alone.append(vectors[rest <= 1e-7])
    count = max(len(moves), 2)
    return np.array(moves) * ((count - 1) / count) ** (0.5 if hat.any() else -0.5), np.vstack(alone)
