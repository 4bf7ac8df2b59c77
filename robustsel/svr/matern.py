"""The learned kernel: a Matérn 3/2 of weighted distance, plus a linear kernel."""

from dataclasses import dataclass, replace

import numpy as np

from .kernel_matrix import blocks

_FARTHEST = 1e4  # in standard deviations, so that a missing-value code cannot overflow a kernel
_KNOTS = 41


@dataclass(frozen=True)
class Matern:
    """``height (1 + r) exp(-r) + sum(slopes^2 a b)``, where ``r = |weights (a - b)|``.

    With `knots`, r is taken between ranks: each input has a row of quantiles, and one of scores.
    """

    weights: np.ndarray
    height: float
    slopes: np.ndarray
    knots: np.ndarray | None = None

    def only(self, inputs: np.ndarray) -> "Matern":
        knots = None if self.knots is None else self.knots[inputs]
        return replace(self, weights=self.weights[inputs], slopes=self.slopes[inputs], knots=knots)

    def sides(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows as the distance sees them, and as the linear part does."""
        Z = Z.clip(-_FARTHEST, _FARTHEST)
        return warped(Z, self.knots) * self.weights, Z * self.slopes

    def matrix(self, Z: np.ndarray, support: np.ndarray) -> np.ndarray:
        (a, linear_a), (b, linear_b) = self.sides(Z), self.sides(support)
        out = linear_a @ linear_b.T
        for rows in blocks(len(a), len(b)):
            out[rows] += self.height * curve(a[rows], b)[0]
        return out

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        return self.height + (self.sides(Z)[1] ** 2).sum(axis=1)

    def times(self, Z: np.ndarray, support: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """The kernel between `Z` and `support`, times `dual`, a block of rows at a time."""
        (a, linear_a), (b, linear_b) = self.sides(Z), self.sides(support)
        out = linear_a @ (dual @ linear_b)
        for rows in blocks(len(a), len(b)):
            out[rows] += curve(a[rows], b)[0] @ (self.height * dual)
        return out

    def gradients(self, Z: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """Those of ``matrix(Z, Z) @ dual`` in each input, at each row. It takes no `knots`."""
        a, linear = self.sides(Z)
        pull = curve(a, a)[1] * (self.height * dual)
        return (
            pull @ a - pull.sum(axis=1)[:, None] * a
        ) * self.weights + dual @ linear * self.slopes


def curve(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``(1 + r) exp(-r)`` between the rows of `a` and of `b`, and ``exp(-r)``."""
    left, right = (np.einsum("ij,ij->i", c, c)[:, None] for c in (a, b))
    r = np.hstack([a, left, left**0]) @ np.hstack([-2 * b, right**0, right]).T
    # Beyond that the exponential would be denormal, and slow.
    np.sqrt(np.clip(r, 0, 60.0**2, out=r), out=r)
    falling = np.negative(r)
    np.exp(falling, out=falling)
    r += 1
    r *= falling
    return r, falling


def rank_knots(Z: np.ndarray) -> np.ndarray:
    """For each input, some of its quantiles, and their ranks scaled to a variance of 1."""
    knots = np.empty((Z.shape[1], 2, _KNOTS))
    for own, z in zip(knots, np.sort(Z.T.clip(-_FARTHEST, _FARTHEST), axis=1)):
        ranks = (np.searchsorted(z, z) + np.searchsorted(z, z, "right")).astype(float)
        at = np.linspace(0, len(z) - 1, _KNOTS).round().astype(int)
        own[:] = z[at], (ranks[at] - ranks.mean()) / (ranks.std() or 1)
    return knots


def warped(Z: np.ndarray, knots: np.ndarray | None) -> np.ndarray:
    if knots is None or not len(knots):
        return Z
    return np.column_stack([np.interp(z, *own) for z, own in zip(Z.T, knots)])
