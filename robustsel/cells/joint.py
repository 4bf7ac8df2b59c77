"""A joint normal model of a table's columns, which predicts some cells of a row from the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LEARNING_ROWS = 2_000
_FULL_COLUMNS, _MOST_COMPONENTS = 400, 30
_LEAST_SD = 0.5  # or a rare level would count as a huge value
_RIDGES = 10.0 ** np.arange(-4, 1.6, 0.5)
_BLOCK_CELLS = 1 << 19


def learning_rows(n: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(n)[:LEARNING_ROWS])


def row_blocks(n: int, p: int) -> Iterator[slice]:
    height = max(_BLOCK_CELLS // max(p, 1), 16)
    return (slice(start, start + height) for start in range(0, n, height))


@dataclass(frozen=True)
class JointNormal:
    """``(z - centre) / sd`` has the precision matrix ``(I - loadings loadings') / noise``.

    Wide data gets a few loadings, so that no matrix has a row and a column for each column.
    """

    centre: np.ndarray
    sd: np.ndarray
    loadings: np.ndarray
    noise: float

    @classmethod
    def fit(cls, Z: np.ndarray, hidden: np.ndarray, steps: int = 4) -> "JointNormal":
        """Fit it by EM, without the `hidden` cells. Z's columns must be of about unit size."""
        n, p = Z.shape
        seen = np.maximum(n - hidden.sum(axis=0), 1)
        centre = np.where(hidden, 0, Z).sum(axis=0) / seen
        filled = np.where(hidden, centre, Z)
        unknown = (n - seen) / n * ((filled - centre) ** 2).sum(axis=0) / seen
        full = p <= min(n / 2, _FULL_COLUMNS)
        for step in reversed(range(steps if hidden.any() else 1)):
            centre = filled.mean(axis=0)
            filled -= centre
            sd = np.sqrt(np.einsum("ij,ij->j", filled, filled) / n + unknown).clip(_LEAST_SD)
            filled /= sd
            found = _with_ridge(filled, unknown / sd**2) if full else _by_components(filled)
            model = cls(centre, sd, *found)
            if not (step and model.loadings.size):
                break
            filled, doubt = model.fill(Z, hidden)
            unknown = np.einsum("ij,ij->j", doubt, doubt) / n
        return model

    @property
    def full(self) -> bool:
        return self.loadings.shape[1] == len(self.sd)

    @cached_property
    def precision(self) -> np.ndarray:
        """The precision matrix times `noise`. It is only used for a `full` model."""
        return np.eye(len(self.sd)) - self.loadings @ self.loadings.T

    @cached_property
    def diagonal(self) -> np.ndarray:
        return 1 - (self.loadings**2).sum(axis=1)

    def gaps(self, Z: np.ndarray) -> np.ndarray:
        """How far each cell is from its mean given the rest of its row."""
        S = Z - self.centre
        S /= self.sd
        if self.full:
            S = S @ self.precision
        else:
            S -= S @ self.loadings @ self.loadings.T
        S *= self.sd / self.diagonal
        return S

    def distances(self, Z: np.ndarray) -> np.ndarray:
        """(rows, 1), each row's squared Mahalanobis distance."""
        S = (Z - self.centre) / self.sd
        squares = (S**2).sum(axis=1) - ((S @ self.loadings) ** 2).sum(axis=1)
        return np.asarray(squares[:, None] / self.noise)

    @cached_property
    def gap_sd(self) -> np.ndarray:
        return self.sd * np.sqrt(self.noise / self.diagonal)

    def fill(self, Z: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Z with each hidden cell at its mean given the rest of its row, and that cell's sd."""
        filled, doubt = np.where(hidden, self.centre, Z), np.zeros(Z.shape)
        counts, V = hidden.sum(axis=1), self.loadings
        pull = (filled - self.centre) @ ((-self.precision if self.full else V) / self.sd[:, None])
        for count in (np.flatnonzero(np.bincount(counts)[1:]) + 1).tolist():
            alike = np.flatnonzero(counts == count)
            for block in row_blocks(len(alike), count * (count if self.full else V.shape[1])):
                rows = alike[block, None]
                columns = np.flatnonzero(hidden[alike[block]]).reshape(-1, count) % Z.shape[1]
                if self.full:
                    own = self.precision[columns[:, :, None], columns[:, None]]
                    inverse = np.linalg.inv(own) if count > 1 else 1 / own
                    mean = np.einsum("ijk,ik->ij", inverse, pull[rows, columns])
                    variance = np.einsum("ijj->ij", inverse)
                else:
                    own = V[columns]
                    gain = own @ np.linalg.inv(np.eye(V.shape[1]) - own.mT @ own)
                    mean = np.einsum("ijk,ik->ij", gain, pull[alike[block]])
                    variance = 1 + np.einsum("ijk,ijk->ij", gain, own)
                filled[rows, columns] += mean * self.sd[columns]
                doubt[rows, columns] = np.sqrt(self.noise * variance) * self.sd[columns]
        return filled, doubt


def _with_ridge(S: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, float]:
    """Compute the loadings under the ridge at which columns predict each other best, by GCV."""
    values, vectors = np.linalg.eigh(S.T @ S / len(S) + np.diag(unknown))
    values = np.maximum(values, 0)[:, None]
    inverse, shares = 1 / (values + _RIDGES), vectors**2
    errors = shares @ (values * inverse**2) / (shares @ inverse) ** 2
    errors /= (1 - (values * inverse).sum(axis=0) / len(S)) ** 2
    ridge = _RIDGES[np.log(errors + 0.01).sum(axis=0).argmin()]
    return vectors * np.sqrt(values / (values + ridge)).T, float(ridge / (1 + ridge))


def _by_components(S: np.ndarray) -> tuple[np.ndarray, float]:
    """The principal components that stand above those of noise (Marchenko and Pastur 1967)."""
    n, p = S.shape
    most = min(_MOST_COMPONENTS, n // 4, p - 1)
    basis = np.random.default_rng(0).normal(size=(n, min(most + 5, n, p)))
    for _ in range(2):
        basis = np.linalg.qr(S @ (S.T @ basis))[0]
    projected = S.T @ basis
    values, rotation = np.linalg.eigh(projected.T @ projected / n)
    values, rotation = values[::-1][:most], rotation[:, ::-1][:, :most]
    rest = np.maximum((p - np.r_[0, values.cumsum()]) / (p - np.arange(most + 1)), _RIDGES[0])
    count = int(np.cumprod(values > rest[:-1] * (1 + np.sqrt(p / n)) ** 2).sum())
    values, noise = values[:count], float(rest[count])
    vectors = projected @ rotation[:, :count] / np.sqrt(n * values)
    return vectors * np.sqrt(1 - noise * (1 + p / n) / values), noise
