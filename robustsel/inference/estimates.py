"""Unpenalised estimates, with sandwich errors that allow for uneven noise, groups and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from ..core.sample import Sample
from ..core.scales import root_mean_square
from ..core.serial import Memory, Timeline

_EXACT_CELLS = 2e7  # up to which the degrees of freedom allow for what the groups' fits share
_LEAST_TIMES = 30  # for Newey and West's sums


@dataclass(frozen=True)
class Estimates:
    """Their covariance is ``size * root root' * size``, so that tiny units cannot overflow."""

    columns: np.ndarray  # of the design, with -1 for the intercept
    coef: np.ndarray
    size: np.ndarray
    root: np.ndarray
    known: np.ndarray  # whether the data settles the coefficient, and its error
    df: Any  # one number, or one for each
    converged: bool = True
    box: np.ndarray | None = None  # (2, estimates), the least and the greatest that they can be

    @property
    def se(self) -> np.ndarray:
        return np.maximum(np.linalg.norm(self.root, axis=1), 1e-100) * self.size

    def of(self, columns: np.ndarray) -> "Estimates":
        at = np.searchsorted(self.columns, columns)
        parts = self.coef[at], self.size[at], self.root[at], self.known[at]
        df, box = self.df[at] if np.ndim(self.df) else self.df, self.box
        return Estimates(columns, *parts, df, self.converged, None if box is None else box[:, at])

    def table(self, level: float) -> np.ndarray:
        """Rows of estimate, lower end, upper end, p-value and standard error."""
        coef, se = self.coef, self.se
        reach, pvalue = stdtrit(self.df, (1 + level) / 2) * se, 2 * stdtr(self.df, -abs(coef) / se)
        ends = np.array([coef, coef - reach, coef + reach])
        rows = np.column_stack([*(ends if self.box is None else ends.clip(*self.box)), pvalue, se])
        return np.where(self.known[:, None], rows, [np.nan, -np.inf, np.inf, 1, np.nan])

    def joint_pvalue(self) -> float:
        """Hotelling's test that all are zero. NaN if they outnumber the degrees of freedom."""
        root, count = self.root[self.known], int(self.known.sum())
        each = np.broadcast_to(self.df, len(self.coef))[self.known]
        if not 0 < count <= each.max(initial=0):
            return np.nan
        df = max(float(np.median(each)), count)
        whitened = np.linalg.lstsq(root, (self.coef / self.size)[self.known])[0]
        spare = df - count + 1
        return float(fdtrc(count, spare, whitened @ whitened * spare / df / count))

    def margin(self, X: np.ndarray, level: float) -> np.ndarray:
        """Half the width of the interval for the fitted value of each row of a whole design."""
        A = np.c_[np.ones((len(X), len(self.coef) - X.shape[1])), X] * self.size
        return stdtrit(np.median(self.df), (1 + level) / 2) * np.linalg.norm(A @ self.root, axis=1)


@dataclass(frozen=True)
class Scores:
    """A fit's first and second derivatives of the loss in each row."""

    sample: Sample
    coef: np.ndarray  # led by the intercept, if there is one
    curvature: np.ndarray
    scores: np.ndarray
    jackknife: bool  # HC3, or CR3
    memory: Memory | None = None  # of the noise, if the fit ignored that
    sensitivity: float = 1.0  # by which the scores are divided, since the weights follow them
    # Beside a baseline, it gives the rows' pulls on some columns. See `BaselineFamily.influence`.
    influence: Callable[[np.ndarray], np.ndarray] | None = None
    spent: float = 0.0  # degrees of freedom, beside those of its own columns

    def estimates(self, contrasts: np.ndarray | None = None) -> Estimates:
        """Of the coefficients, or of the (contrasts, columns) combinations of the slopes."""
        lead, coef = int(self.sample.intercept), self.coef
        live = np.flatnonzero((self.scores != 0) | (self.curvature > 0))
        labels = np.arange(-lead, len(coef) - lead)
        if contrasts is not None:
            contrasts = np.pad(contrasts, [(0, 0), (lead, 0)])
            labels, coef = np.arange(len(contrasts)), contrasts @ coef
        if not self.curvature.any():
            nothing = np.zeros(len(coef))
            return Estimates(labels, coef, nothing + 1, nothing[:, None], nothing > 0, 1.0)
        part, curvature = self.sample.take(live), self.curvature[live]
        u = curvature / curvature.sum()
        centre = u @ part.X * lead
        sd = root_mean_square(part.X - centre, u)
        sd = np.where(part.varying & (sd > 0), sd, np.inf)
        A = np.c_[np.ones((len(u), lead)), (part.X - centre) / sd]
        _, values, vectors = np.linalg.svd(A * np.sqrt(curvature)[:, None], full_matrices=False)
        vectors, values = (a[values > 1e-7 * values.max(initial=0)] for a in (vectors, values))
        whitened = A @ (vectors.T / values)

        # Each row of `wanted` turns the scaled coefficients into one in the data's units.
        wanted, size = np.eye(A.shape[1]), np.r_[np.ones(lead), 1 / np.where(sd < np.inf, sd, 1)]
        wanted[:lead, lead:] = -centre / sd
        if contrasts is not None:
            contrasts = contrasts * size
            size = np.abs(contrasts).max(axis=1, initial=1e-300)
            wanted = contrasts / size[:, None]
        stray = np.linalg.norm(wanted - wanted @ vectors.T @ vectors, axis=1)
        wanted = wanted @ (vectors.T / values)
        hat, pulls = whitened * np.sqrt(curvature)[:, None], whitened * self.scores[live, None]
        if self.influence:
            every = np.zeros((len(self.scores), len(values)), order="F")
            every[live] = whitened
            pulls = self.influence(every)[live]
        root, known, df = self.sandwich(part, pulls, whitened, hat, wanted)
        known &= stray < 1e-4
        known[: lead * (contrasts is None)] &= self.influence is None
        return Estimates(labels, coef, size, root, known, df)

    def sandwich(
        self,
        part: Sample,
        pulls: np.ndarray,
        whitened: np.ndarray,
        hat: np.ndarray,
        wanted: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, Any]:
        """For the rows of `wanted`: a root of their covariance, which are known, and their df.

        All arrays are in coordinates in which the Hessian is the identity.
        """
        pulls = pulls / self.sensitivity
        df: Any
        if part.groups is None:
            moves, alone = _by_rows(pulls, hat * self.jackknife, part.counts)
            df = part.counts.sum() - pulls.shape[1] - self.spent
            moves, df = self._in_time(part, moves, whitened, hat, df)
        else:
            moves, alone, df = _by_groups(pulls, hat, part.units, wanted, self.jackknife)
        least: Any = 0.0
        if part.crossed is not None:
            first = moves, alone, df
            moves, alone, df, least = _both_ways(first, part, pulls, hat, wanted, self.jackknife)
        # What one row or group fits alone leaves no residual to measure its error by.
        unmeasured = np.linalg.norm(wanted @ alone.T, axis=1) > 0.3 * np.linalg.norm(wanted, axis=1)
        root = wanted @ np.asarray(np.linalg.qr(moves, "r")).T
        root *= np.maximum(least / (np.linalg.norm(root, axis=1) + 1e-300), 1)[:, None]
        return root, ~unmeasured & (df > 0) & wanted.any(axis=1), np.maximum(df, 1)

    def _in_time(
        self, part: Sample, moves: np.ndarray, whitened: np.ndarray, hat: np.ndarray, df: float
    ) -> tuple[np.ndarray, float]:
        """`moves` whose cross products allow for serial dependence; and the degrees of freedom."""
        if part.time is None:
            return moves, df
        if self.memory:
            line = Timeline.of(part, np.ones(len(hat), bool))
            if not self.jackknife:  # a quantile's scores are even, whatever the curvature
                hat = whitened @ np.linalg.pinv(_root(whitened.T @ whitened))
            shared = hat[line.rows].T @ self.memory.carried(line, hat[line.rows])
            shared += shared.T + np.eye(len(shared))
            # The fit takes up much of a noise that lasts, so the residuals understate it.
            left = max(len(hat) - np.trace(shared), 1e-3) / max(len(hat) - len(shared), 1)
            share = abs(self.memory.correlation)
            worth = (1 - share**2) / (1 + share**2)
            return moves @ _root(shared / left), min(df, 3 + df * worth)
        times, which = np.unique(part.time, return_inverse=True)
        if len(times) < _LEAST_TIMES:
            return moves, df
        from statsmodels.stats.sandwich_covariance import S_hac_simple

        sums, lags = np.zeros((len(times), moves.shape[1])), int(4 * (len(times) / 100) ** (2 / 9))
        np.add.at(sums, which, moves)
        return _root(S_hac_simple(sums, lags)), min(df, 1.5 * len(times) / (lags + 1))


def within(estimates: Estimates, box: np.ndarray | None, contrasts: np.ndarray | None) -> Estimates:
    """With the ends that the (2, columns) bounds on the slopes allow."""
    if box is None:
        return estimates
    if contrasts is None:
        lead = np.repeat([[-np.inf], [np.inf]], len(estimates.coef) - box.shape[1], axis=1)
        return replace(estimates, box=np.hstack([lead, box]))
    ends = np.where(contrasts != 0, box[:, None], 0) * contrasts
    return replace(estimates, box=np.sort(ends, axis=0).sum(axis=2))


def _root(square: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(square)
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T


def _by_rows(scores: np.ndarray, hat: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """How far leaving out each unit moves the fit, and the directions that one unit fits alone."""
    rest = 1 - np.einsum("ij,ij->i", hat, hat) / counts
    return scores / (np.where(rest > 1e-7, rest, np.inf) * counts**0.5)[:, None], hat[rest <= 1e-7]


def _both_ways(
    first: tuple[Any, ...], part: Sample, pulls: np.ndarray, hat: np.ndarray, wanted: np.ndarray,
    jackknife: bool,
) -> tuple[Any, ...]:  # fmt: skip
    """The two clusterings' variances, less that of their cells (Cameron, Gelbach and Miller 2011).

    The difference can be too small by chance, so the last result is the least standard error of
    each row of `wanted`: the larger of the two that are clustered one way.
    """
    one, other = part.clusterings
    second = _by_groups(pulls, hat, other, wanted, jackknife)
    cells = np.unique(one * (other.max() + 1) + other, return_inverse=True)[1]
    if cells.max() + 1 == len(cells):
        shared = _by_rows(pulls, hat * jackknife, np.ones(len(cells)))[0]
    else:
        shared = _by_groups(pulls, hat, cells, wanted[:0], jackknife)[0]
    moves = _root(first[0].T @ first[0] + second[0].T @ second[0] - shared.T @ shared)
    least = np.max([np.linalg.norm(wanted @ way[0].T, axis=1) for way in (first, second)], axis=0)
    return moves, np.vstack([first[1], second[1]]), np.minimum(first[2], second[2]), least


def _by_groups(
    scores: np.ndarray, hat: np.ndarray, units: np.ndarray, wanted: np.ndarray, jackknife: bool
) -> tuple[np.ndarray, ...]:
    """The same, and Bell and McCaffrey's (2002) degrees of freedom for each row of `wanted`.

    Those are Satterthwaite's for the variance estimate, under independent noise. They are few where
    few groups carry the estimate.
    """
    groups = np.split(np.argsort(units, kind="stable"), np.bincount(units).cumsum()[:-1])
    exact = len(groups) * wanted.size <= _EXACT_CELLS
    moves, alone, own, shared = [], [], [], []
    for rows in groups:
        _, values, vectors = np.linalg.svd(hat[rows], full_matrices=False)
        total, rest = scores[rows].sum(axis=0), 1 - values**2
        stretch = 1 / np.where(rest > 1e-7, rest, np.inf) if jackknife else np.ones(len(rest))
        moves.append(total + (vectors @ total * (stretch - 1)) @ vectors)
        alone.append(vectors[(rest <= 1e-7) & jackknife])
        along = wanted @ vectors.T * (values * stretch)
        own.append(along**2 @ rest)
        if exact:
            shared.append((along * values) @ vectors)
    diagonal = np.array(own)
    squares = (diagonal**2).sum(axis=0)
    for k, block in enumerate(np.transpose(shared, (1, 0, 2)) if exact else ()):
        products = block @ block.T if len(block) < block.shape[1] else block.T @ block
        squares[k] += max(np.sum(products**2) - np.sum((block**2).sum(axis=1) ** 2), 0)
    count = max(len(moves), 2)
    df = np.minimum(diagonal.sum(axis=0) ** 2 / (squares + 1e-300), len(moves) - 1)
    scale = ((count - 1) / count) ** (0.5 if jackknife else -0.5)
    return np.array(moves) * scale, np.vstack(alone), df
