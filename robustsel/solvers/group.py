"""The group lasso, ``lam * sum(sqrt(k) |b_g|)`` over terms of k columns, on a working set."""

import numpy as np

from .._numba.blocks import descend_blocks
from .penalties import Penalty


def descend_on_groups(
    gram: np.ndarray,
    gradient: np.ndarray,
    theta: np.ndarray,
    penalty: Penalty,
    lam: float,
    tol: float,
) -> bool:
    """One round of descent, which overwrites its arrays. Gives whether it converged."""
    assert penalty.groups is not None
    starts, counts = np.unique(penalty.groups, return_index=True, return_counts=True)[1:]
    edges = np.r_[starts, len(theta)]
    # The penalty is the same in any rotation of a group, so take the one that is uncorrelated.
    rotations = []
    for g in np.flatnonzero(counts > 1):
        block = slice(edges[g], edges[g + 1])
        values, vectors = np.linalg.eigh(gram[block, block])
        vectors *= np.outer(gram.diagonal()[block] > 0, values > 1e-12 * values[-1])
        gram[block] = vectors.T @ gram[block]
        gram[:, block] = gram[:, block] @ vectors
        gradient[block], theta[block] = gradient[block] @ vectors, theta[block] @ vectors
        rotations.append((block, vectors))
    l1, l2 = np.outer(penalty.levels(lam), penalty.factor[starts])
    sweeps = int(np.clip(5e8 // gram.size, 3, 300))
    l1 *= np.sqrt(counts)
    converged = descend_blocks(gram, gradient, theta, edges, l1, l2, float(tol), sweeps)
    if not converged:
        _newton(gram, gradient, theta, np.repeat(np.arange(len(counts)), counts), l1, l2)
    for block, vectors in rotations:
        theta[block] = vectors @ theta[block]
    return converged


def _newton(
    gram: np.ndarray,
    gradient: np.ndarray,
    theta: np.ndarray,
    group: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
) -> None:
    """One damped step on the active groups, where correlation between them makes descent crawl."""
    active = np.flatnonzero(theta)
    b, group, gram = theta[active], group[active], gram[np.ix_(active, active)]

    def lengths(b: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(group, b**2, len(l1)))

    def change(move: np.ndarray) -> float:
        new, old = lengths(b + move), lengths(b)
        return move @ (gram @ move / 2 - gradient[active]) + (new - old) @ (
            l1 + l2 * (new + old) / 2
        )

    length = lengths(b)[group]
    pull, direction = l1[group] / length, b / length
    hessian = gram + np.diag(pull + l2[group] + 1e-12 * gram.diagonal())
    hessian -= (group[:, None] == group) * np.outer(pull * direction, direction)
    move = np.linalg.lstsq(hessian, gradient[active] - (pull + l2[group]) * b)[0]
    # The step may also stop where the first group comes closest to zero.
    closing = np.max(-np.bincount(group, move * b)[group] / length**2, initial=1)
    theta[active] += min(
        (move * share for share in (0, 1, 0.5, 0.1, 0.01, 1 / closing)), key=change
    )


def shrunk_share(penalty: Penalty, l1: float, theta: np.ndarray) -> float:
    """Degrees of freedom per active column: a group's later columns count as far as it is unshrunk.

    This is Yuan and Lin's (2006) formula, as it is on orthonormal groups.
    """
    assert penalty.groups is not None
    active = theta != 0
    size, count = penalty.pooled(theta)[active], np.bincount(penalty.groups)[penalty.groups[active]]
    unshrunk = size / (size + l1 * penalty.factor[active])
    return float(np.mean((1 + (count - 1) * unshrunk) / count))
