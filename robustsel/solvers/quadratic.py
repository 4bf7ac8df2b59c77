"""A weighted sum of squares in the slopes, and the descent that minimises it with a penalty."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgesv, dpotrf, dpstrf, dtrtri

from .._numba.descent import FLAT, descend
from .._numba.sparse import descend_sparse
from ..core.matrix import DenseMatrix, Matrix, SparseMatrix
from .group import descend_on_groups, shrunk_share
from .penalties import Penalty

GRAM_COLUMNS = 1_000
MAX_ROUNDS = 200
_PAIRED = 2_000  # the most rows, and the most columns, among which close columns are sought


class Quadratic:
    """The loss ``sum(u r^2) / 2``, with any intercept solved for.

    It holds no response. That is in a `state`: the gradient if there is a Gram matrix, and else
    ``u * r``. A coefficient is penalised as `unit` times itself, by default its column's sd.
    """

    def __init__(self, X: Matrix, u: np.ndarray, centred: bool, unit: np.ndarray | None):
        p, total = X.shape[1], float(u.sum())
        self.X, self.u, self.centred = X, u, centred
        self.mean = mean = X.transposed_times(u) / total if centred else np.zeros(p)
        self.gram = p <= GRAM_COLUMNS and p < np.count_nonzero(u)
        if self.gram:
            self.A = X.gram(u, mean)
            self.curvature = self.A.diagonal().copy()
        else:
            self.curvature = X.gram_diagonal(u, mean)
            self.A = X.by_column() if isinstance(X, DenseMatrix) else np.empty(0)
        self.sparse = isinstance(X, SparseMatrix) and not self.gram
        self.curvature[self.curvature <= FLAT * total * mean * mean] = 0
        unit = np.sqrt(self.curvature) if unit is None else unit
        self.unit = np.where(unit > 0, unit, 1.0)
        self._spectrum = (b"", np.empty(0))
        self._room = np.empty(p, np.int64), np.empty(p, np.int64)

    def gram_of(self, columns: np.ndarray) -> np.ndarray:
        if self.gram:
            return self.A[columns[:, None], columns]
        return self.X.columns(columns).gram(self.u, self.mean[columns])

    def gradient(self, state: np.ndarray) -> np.ndarray:
        return state.copy() if self.gram else self.X.transposed_times(state)

    def moved(self, state: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return the solver's state after `change` is added to the slopes."""
        if self.gram:
            return state - self.A @ change
        return state - self.u * (self.X.times(change) - self.mean @ change)

    def by_pull(self, gradient: np.ndarray) -> np.ndarray:
        """Order the columns by their gradient, so that the user's order picks no local optimum."""
        return np.argsort(-np.abs(gradient) / np.sqrt(self.curvature + 1e-300), kind="stable")

    def independence(self, order: np.ndarray) -> float:
        """The smallest share of a column's sd that the others leave unexplained, short of none.

        Nearly collinear columns can matter together while each has only a tiny gradient.
        """
        live = order[self.curvature[order] > 0]
        if not (self.gram and len(live)):
            return 1.0
        sd = np.sqrt(self.curvature[live])
        correlations = self.gram_of(live) / np.outer(sd, sd)
        np.fill_diagonal(correlations, 1)  # so that `order` picks the first pivot, and not rounding
        factor, _, rank, _ = dpstrf(correlations, tol=1e-13)
        return float(factor[rank - 1, rank - 1])

    def joint_gains(self, gradient: np.ndarray) -> tuple[float, np.ndarray]:
        """The fall in squares if all slopes were free, and the part that needs each one's change.

        It needs a Gram matrix.
        """
        step = (root := self._inverse_root) @ (whitened := gradient @ root)
        return float(whitened @ whitened), step**2 / np.einsum("ij,ij->i", root, root)

    def pair_gains(self, gradient: np.ndarray) -> np.ndarray:
        """The fall in squares from the best difference of a column and its closest neighbour.

        Both columns get it, and all others get 0. It takes the place of `joint_gains` in a wide
        table, unless that is too large to compare every two columns.
        """
        gains, live = np.zeros(len(gradient)), np.flatnonzero(self.curvature > 0)
        if self.sparse or len(live) < 2 or max(self.X.shape) > _PAIRED:
            return gains
        sd = np.sqrt(self.curvature[live])
        Z = (self.A[live] - self.mean[live, None]) * np.sqrt(self.u) / sd[:, None]
        rough = Z.astype(np.float32)  # which finds the neighbours in half the time
        links = rough @ rough.T
        np.fill_diagonal(links, 0)
        closest, pull = np.abs(links, out=links).argmax(axis=1), gradient[live] / sd
        r = np.einsum("ij,ij->i", Z, Z[closest])
        falls = (pull - r * pull[closest]) ** 2 / np.where(1 - r**2 > 1e-10, 1 - r**2, np.inf)
        best = falls.argmax()
        gains[live[[best, closest[best]]]] = falls[best]
        return gains

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        """Of the Gram matrix, with a ridge that holds the constant columns at zero."""
        return inverse_root(self.A, np.where(self.curvature > 0, 1e-12 * self.curvature, 1e100))[1]

    def weakest(self, penalty: Penalty) -> float:
        """The least sd of a penalised column, on the scale of lambda."""
        held = (penalty.factor > 0) & (self.curvature > 0)
        sds = np.sqrt(self.curvature[held]) / (self.unit * penalty.factor)[held]
        return float(sds.min(initial=np.inf))

    def lambda_max(self, penalty: Penalty, beta: np.ndarray, gradient: np.ndarray) -> float:
        """The lambda below which a penalised slope leaves `beta`, where it has that `gradient`."""
        held = (penalty.factor > 0) & (self.curvature > 0)
        if not held.any():
            return 0.0
        if penalty.l1_ratio == 0:
            return float(1e3 * np.max((self.curvature / self.unit**2)[held] / penalty.factor[held]))
        if penalty.bounds is not None:
            gradient = gradient * np.where(
                gradient > 0, beta < penalty.box[1], beta > penalty.box[0]
            )
        pull = penalty.pooled(gradient / self.unit)
        return float((pull[held] / penalty.factor[held]).max()) / penalty.l1_ratio

    def df(self, penalty: Penalty, lam: float, beta: np.ndarray) -> float:
        l1, l2 = penalty.levels(lam)
        df = self._ridge_df(penalty, l2, beta) if l2 else int(np.count_nonzero(beta))
        if penalty.groups is not None and df:
            df *= shrunk_share(penalty, l1, beta * self.unit)
        return df

    def _ridge_df(self, penalty: Penalty, l2: float, beta: np.ndarray) -> float:
        active = np.flatnonzero((beta != 0) & (penalty.factor > 0))
        if self._spectrum[0] != active.tobytes():
            size = self.unit[active] * np.sqrt(penalty.factor[active])
            if self.sparse and len(active) > GRAM_COLUMNS:  # as if they were uncorrelated
                square = self.curvature[active] / size**2
            elif self.gram or self.sparse or len(active) <= len(self.u):
                square = self.gram_of(active) / np.outer(size, size)
            else:
                rows = (self.A[active] - self.mean[active, None]) * np.sqrt(self.u) / size[:, None]
                square = rows.T @ rows
            values = square if square.ndim == 1 else np.linalg.eigvalsh(square)
            self._spectrum = (active.tobytes(), np.maximum(values, 0))
        values = self._spectrum[1]
        return float(np.count_nonzero(beta) - len(active) + (values / (values + l2)).sum())

    def arguments(self, penalty: Penalty) -> tuple:
        """Return the problem as the leading arguments of `descend`."""
        columns = self.mean, self.curvature, self.unit, penalty.factor, penalty.box
        return self.A, self.gram, self.u, self.centred, *columns, *self._room

    def minimise(
        self,
        penalty: Penalty,
        lam: float,
        screen: float,
        tol: float,
        order: np.ndarray,
        beta: np.ndarray,
        state: np.ndarray,
        gradient: np.ndarray,
    ) -> bool:
        """Coordinate descent in rounds, with an exact step whenever a round does not converge.

        It overwrites the last three arrays. `beta` must start within its bounds.
        """
        l1, l2 = penalty.levels(lam)
        if penalty.groups is not None and l1:
            return self._minimise_groups(penalty, lam, tol, beta, state)
        if self.sparse:
            return self._minimise_sparse(penalty, lam, tol, order, beta, state)
        level, found = np.array([l1], float), np.empty((1, len(beta) + 2))
        for _ in range(MAX_ROUNDS):
            size = int(np.count_nonzero(beta))
            sweeps = int(min(max(size, 100), 2e9 // ((size + 1) * len(state) + 1) + 3))
            if descend(
                *self.arguments(penalty), state, gradient, beta, order,
                level, l2, float(screen), penalty.shape, float(tol), sweeps, 1.0, 1.0, found,
            ):  # fmt: skip
                return True
            self.newton(penalty, lam, beta, state)
        return False

    def _minimise_sparse(
        self,
        penalty: Penalty,
        lam: float,
        tol: float,
        order: np.ndarray,
        beta: np.ndarray,
        state: np.ndarray,
    ) -> bool:
        """Solve on the columns that are active or want to be, until no other does."""
        assert isinstance(self.X, SparseMatrix)
        X, (l1, l2), working, converged = self.X.X, penalty.levels(lam), beta != 0, False
        limit = np.where(self.curvature > 0, l1 * penalty.factor * self.unit, np.inf)
        for turn in range(MAX_ROUNDS):
            pull = np.abs(self.gradient(state))
            wanted = (pull > limit) & ~working
            if converged and not wanted.any():
                return True
            if turn and not converged:
                self.newton(penalty, lam, beta, state)
            working |= wanted
            columns = order[working[order]]
            sweeps = int(min(100, 2e8 // (np.diff(X.indptr)[columns].sum() + 1) + 3))
            converged = descend_sparse(
                X.indptr, X.indices, X.data, self.u, self.mean, self.curvature, self.unit,
                penalty.factor, penalty.box, state, beta, columns, float(l1), float(l2),
                penalty.shape, float(tol), sweeps,
            )  # fmt: skip
        return False

    def _minimise_groups(
        self, penalty: Penalty, lam: float, tol: float, beta: np.ndarray, state: np.ndarray
    ) -> bool:
        """Solve on the groups that are active or want to be, until no other group does."""
        working, converged = np.zeros(len(beta), bool), True
        for _ in range(MAX_ROUNDS):
            pull = np.where(self.curvature > 0, self.gradient(state), 0) / self.unit
            wanted = penalty.pooled(pull) > penalty.levels(lam)[0] * penalty.factor
            wanted |= penalty.pooled(beta) > 0
            if converged and not (wanted & ~working).any():
                return True
            working |= wanted
            columns, before = np.flatnonzero(working), beta.copy()
            unit = np.where(self.curvature[columns] > 0, self.unit[columns], np.inf)
            gram, theta = self.gram_of(columns) / np.outer(unit, unit), (beta * self.unit)[columns]
            converged = descend_on_groups(
                gram, pull[columns], theta, penalty.columns(columns), lam, tol
            )
            beta[columns] = theta / unit
            state[:] = self.moved(state, beta - before)
        return False

    def newton(self, penalty: Penalty, lam: float, beta: np.ndarray, state: np.ndarray) -> None:
        """Solve on the active columns, where correlation makes coordinate descent crawl."""
        active = np.flatnonzero((beta != 0) & (penalty.box != beta).all(axis=0))
        if not 0 < len(active) <= GRAM_COLUMNS:
            return
        b, unit, own = beta[active], self.unit[active], penalty.columns(active)
        ridge = penalty.levels(lam)[1] * own.factor * unit**2
        threshold = own.tangent(np.abs(b) * unit, lam) * unit
        hessian = self.gram_of(active) + np.diag(ridge)
        slope = state[active] if self.gram else self.X.columns(active).transposed_times(state)
        slope = slope - ridge * b - threshold * np.sign(b)
        low = np.where((threshold > 0) & (b > 0), np.maximum(own.box[0], 0), own.box[0])
        high = np.where((threshold > 0) & (b < 0), np.minimum(own.box[1], 0), own.box[1])
        live = np.arange(len(b))
        for _ in range(40):
            move = damped_solve(hessian[np.ix_(live, live)], slope[live])
            # Stop where the first slope meets a bound or the kink at zero, and go on without it.
            edge = np.where(move > 0, high[live], low[live])
            crossing = np.abs(move) / np.maximum(np.abs(edge - b[live]), 1e-200)
            first = int(crossing.argmax())
            move /= max(crossing[first], 1)
            b[live] += move
            slope -= hessian[:, live] @ move
            if crossing[first] < 1:
                break
            b[live[first]] = edge[first]
            live = np.delete(live, first)
            if not len(live):
                break
        before, beta[active] = beta.copy(), b
        state[:] = self.moved(state, beta - before)


def inverse_root(gram: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factor of the Gram matrix plus its ridge, and that factor's inverse."""
    if not len(ridge):
        return gram, gram
    square = gram + np.diag(ridge)
    root, failed = dpotrf(square)
    # Rounding can take an exactly collinear Gram matrix a little below zero.
    for jitter in (1e-14, 1e-11, 1e-8):
        if failed:
            root, failed = dpotrf(square + np.diag(jitter * gram.diagonal()))
    return root, dtrtri(root)[0]


def damped_solve(hessian: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The Newton step, damped just enough to exist when columns are collinear."""
    if not len(slope):
        return slope
    damped = hessian.copy("F")
    damped.flat[:: len(slope) + 1] = hessian.diagonal() * (1 + 1e-12) + 1e-300
    return dgesv(damped, slope, overwrite_a=True)[2]
