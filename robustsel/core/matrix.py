"""How solvers and the outlier model reach the design, whatever holds it.

Centring is implicit: a method takes the columns' means, and never stores a centred copy.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dsyevd

from .._numba.compile import for_kernel
from .._numba.descent import variances
from .._numba.sparse import sparse_variances

_BLOCK_CELLS = 1 << 18
_REMEMBERED_COLUMNS = range(40, 1_001)  # fewer are quick to multiply, and more are much to keep


class Matrix(ABC):
    """A design of n rows and p columns."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def times(self, coef: np.ndarray) -> np.ndarray:
        """``X @ coef``, of shape (n,)."""

    @abstractmethod
    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        """``values @ X``, of shape (p,)."""

    @abstractmethod
    def gram(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """The (p, p) cross products of ``X - mean`` under the row weights `u`.

        `mean` is zero, or the columns' means under `u`. For a block, take `columns` first.
        """

    @abstractmethod
    def gram_diagonal(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """The (p,) sums of squares of ``X - mean`` under `u`, about any `mean`."""

    @abstractmethod
    def rows(self, rows: np.ndarray) -> np.ndarray:
        """A dense copy of some rows, in Fortran order."""

    @abstractmethod
    def columns(self, columns: np.ndarray | slice) -> "Matrix": ...


@dataclass(frozen=True)
class DenseMatrix(Matrix):
    X: np.ndarray
    # The weights, means and Gram matrix of the last call: a fit's steps each ask for the same one.
    _last: list[tuple[np.ndarray, ...]] = field(default_factory=list, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), self.X.shape[1]

    def times(self, coef: np.ndarray) -> np.ndarray:
        return linear_part(self.X, coef)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return values @ self.X

    def gram(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        if len(mean) not in _REMEMBERED_COLUMNS or not (total := float(u.sum())):
            return self._gram(u, mean)
        for shares, centre, gram in self._last[:]:
            if np.allclose(u / total, shares, 1e-14, 0) and np.allclose(mean, centre, 1e-12, 1e-14):
                return gram * total
        gram = self._gram(u, mean)
        self._last[:] = [(u / total, mean.copy(), gram / total)]
        return gram

    def _gram(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        X = self.X
        if u.min() == u.max():
            # Even weights need no copy of X, unless its means are large enough to cost digits.
            total = float(u.sum())
            gram = X.T @ X * u[0] - total * np.outer(mean, mean)
            if (total * mean**2 <= gram.diagonal()).all():
                return gram
        gram, root = np.zeros((len(mean), len(mean))), np.sqrt(u)[:, None]
        for rows in row_slices(*self.shape):
            block = X[rows] - mean
            block *= root[rows]
            gram += block.T @ block
        return gram

    def gram_diagonal(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        squares = np.empty(len(mean))
        variances(self.by_column(), u, mean, squares)
        return squares

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return take_rows(self.X, rows)

    def columns(self, columns: np.ndarray | slice) -> "DenseMatrix":
        return DenseMatrix(self.X.T[columns].T)

    def by_column(self) -> np.ndarray:
        """The contiguous (p, n) array that coordinate descent walks."""
        return for_kernel(self.X.T)


@dataclass(frozen=True)
class SparseMatrix(Matrix):
    X: sparse.csc_array

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[1]

    def times(self, coef: np.ndarray) -> np.ndarray:
        return linear_part(self.X, coef)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.X.T @ values)

    def gram(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        X = self.X
        weighted = sparse.csc_array((X.data * u[X.indices], X.indices, X.indptr), X.shape)
        gram = (X.T @ weighted).toarray() - u.sum() * np.outer(mean, mean)
        np.fill_diagonal(gram, self.gram_diagonal(u, mean))
        return np.asarray(gram)

    def gram_diagonal(self, u: np.ndarray, mean: np.ndarray) -> np.ndarray:
        squares = np.empty(len(mean))
        sparse_variances(self.X.indptr, self.X.indices, self.X.data, u, mean, squares)
        return squares

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.X[rows].toarray("F"))

    def columns(self, columns: np.ndarray | slice) -> "SparseMatrix":
        return SparseMatrix(self.X[:, columns])


def row_slices(rows: int, width: int) -> Iterator[slice]:
    """Split the rows into blocks that are small enough to copy."""
    height = max(_BLOCK_CELLS // max(width, 1), 1_024)
    return (slice(start, start + height) for start in range(0, rows, height))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return X.T.take(rows, axis=1).T if isinstance(X, np.ndarray) else X[rows]


def take_columns(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return these `columns`, which must be in rising order. If that is all of them, it is `X`."""
    return X if len(columns) == X.shape[1] else X.T[columns].T


def linear_part(X: Any, coef: np.ndarray) -> np.ndarray:
    """``X @ coef.T``, reading only the columns in use when those are few."""
    if coef.ndim == 2:
        return np.asarray(X @ coef.T)
    (used,) = coef.nonzero()
    return np.asarray(X @ coef if 4 * len(used) > len(coef) else X[:, used] @ coef[used])


def outside(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the cells that lie beyond their column's range. This is quick if they are few."""
    passed = (X.min(axis=0, initial=np.inf) < low) | (X.max(axis=0, initial=-np.inf) > high)
    columns = np.flatnonzero(passed)
    if not len(columns):
        return columns, columns
    Z = X.T[columns]
    which, rows = np.divmod(
        np.flatnonzero((low[columns, None] > Z) | (high[columns, None] < Z)), len(X)
    )
    return rows, columns[which]


def eigen(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As numpy's eigh, whose checks take longer than a small matrix does."""
    return dsyevd(square, lower=True)[:2]
