"""SVR's kernel: as one matrix within a memory budget, and as a cache of rows beyond it."""

from dataclasses import dataclass

import numpy as np

from .._numba.smo import accumulate, gather
from ..exceptions import InputError

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Kernel:
    """``exp(-gamma |a - b|^2)``, ``a'b`` or ``(gamma a'b + coef0)^degree``."""

    kind: str
    gamma: float
    degree: int
    coef0: float

    def sides(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Factors whose product is minus the squared distances for RBF, else inner products."""
        if self.kind != "rbf":
            return Z, np.ascontiguousarray(Z.T)
        square, ones = np.einsum("ij,ij->i", Z, Z)[:, None], np.ones((len(Z), 1))
        return np.hstack([2 * Z, -square, ones]), np.vstack([Z.T, ones.T, -square.T])

    def apply(self, products: np.ndarray, out: np.ndarray) -> np.ndarray:
        """The kernel, from the product of `sides`."""
        with np.errstate(over="ignore"):
            np.multiply(
                products, 1 if self.kind == "linear" else self.gamma, out=out, casting="same_kind"
            )
            if self.kind == "rbf":
                # Values below exp(-80) would be denormal, and slow.
                return np.exp(np.clip(out, -80, 0, out=out), out=out)
            if self.kind == "poly":
                base = out + self.coef0
                out[:] = base
                for _ in range(self.degree - 1):
                    out *= base
        if not np.isfinite(out).all():
            raise InputError(
                f"The {self.kind} kernel overflows; scale the data, or lower gamma or degree."
            )
        return out

    def matrix(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """In single precision, as LIBSVM stores it: half the memory and twice the speed."""
        out = np.empty((len(left), right.shape[1]), np.float32)
        for rows in blocks(*out.shape):
            self.apply(left[rows] @ right, out[rows])
        return out

    def times(self, Z: np.ndarray, support: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """The kernel between `Z` and `support`, times `dual`, a block of rows at a time."""
        if self.kind == "linear":
            return Z @ (dual @ support)
        out, right = np.empty(len(Z)), self.sides(support)[1]
        left = self.sides(Z)[0]
        for rows in blocks(len(Z), len(support)):
            products = left[rows] @ right
            out[rows] = self.apply(products, products) @ dual
        return out


def blocks(rows: int, columns: int) -> list[slice]:
    height = max(_BLOCK_CELLS // max(columns, 1), 16)
    return [slice(start, start + height) for start in range(0, rows, height)]


class FullMatrix:
    def __init__(self, K: np.ndarray):
        self.K = K

    def square(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) == len(self.K):
            return self.K
        out = np.empty((len(rows), len(rows)), np.float32)
        gather(self.K, rows, out)
        return out

    def add(self, rows: np.ndarray, changes: np.ndarray, gradient: np.ndarray) -> None:
        accumulate(self.K, rows, changes, gradient)


class RowCache:
    """Computes rows as they are needed, and keeps those that were used last."""

    def __init__(self, kernel: Kernel, Z: np.ndarray, megabytes: float):
        n = len(Z)
        self.kernel, (self.left, self.right) = kernel, kernel.sides(Z)
        self.slab = np.empty((max(int(megabytes * 1e6 / (4 * n)), 16), n), np.float32)
        self.slot = np.full(n + 1, -1)  # the last entry is the owner of unused slots
        self.owner, self.used = np.full(len(self.slab), n), np.zeros(len(self.slab), int)

    def square(self, rows: np.ndarray) -> np.ndarray:
        return self.kernel.matrix(self.left[rows], self.right[:, rows])

    def add(self, rows: np.ndarray, changes: np.ndarray, gradient: np.ndarray) -> None:
        held = self.slot[rows] >= 0
        accumulate(self.slab, self.slot[rows[held]], changes[held], gradient)
        self.used[self.slot[rows[held]]] = self.used.max() + 1
        rows, changes = rows[~held], changes[~held]
        for start in range(0, len(rows), 16):
            new = rows[start : start + 16]
            slots = np.argpartition(self.used, len(new) - 1)[: len(new)]
            for slot, products in zip(slots, self.left[new] @ self.right):
                self.kernel.apply(products, self.slab[slot])
            self.slot[self.owner[slots]] = -1
            self.slot[new], self.owner[slots], self.used[slots] = slots, new, self.used.max() + 1
            accumulate(self.slab, slots, changes[start : start + 16], gradient)


Source = FullMatrix | RowCache


def kernel_source(kernel: Kernel, Z: np.ndarray, megabytes: float) -> Source:
    if 4 * len(Z) ** 2 > megabytes * 1e6:
        return RowCache(kernel, Z, megabytes)
    return FullMatrix(kernel.matrix(*kernel.sides(Z)))
