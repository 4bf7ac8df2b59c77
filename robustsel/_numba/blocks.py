"""Block coordinate descent for the group lasso, on a Gram matrix."""

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def descend_blocks(
    gram: Array,
    gradient: Array,
    theta: Array,
    edges: Array,
    l1: Array,
    l2: Array,
    tol: float,
    max_sweeps: int,
) -> bool:
    """Sweep over the groups ``edges[g]:edges[g + 1]``, in place.

    Each group's own block of `gram` must be diagonal, so that its update can be exact.
    """
    target = np.empty(len(theta))
    for _ in range(max_sweeps):
        largest = 0.0
        for g in range(len(l1)):
            square = 0.0
            for j in range(edges[g], edges[g + 1]):
                target[j] = gradient[j] + gram[j, j] * theta[j] if gram[j, j] > 0.0 else 0.0
                square += target[j] ** 2
            active = square > (l1[g] * (1 + 1e-10)) ** 2
            # The group's new length solves sum((target / (curvature * length + l1))^2) = 1.
            length = 0.0
            for _ in range(50 if active and l1[g] > 0.0 else 0):
                total = slope = 0.0
                for j in range(edges[g], edges[g + 1]):
                    curvature = gram[j, j] + l2[g]
                    part = (target[j] / (curvature * length + l1[g])) ** 2
                    total += part
                    slope += part * curvature / (curvature * length + l1[g])
                length += total * (np.sqrt(total) - 1) / slope
                if total < 1 + 1e-12:
                    break
            extra = l2[g] + (l1[g] / length if length > 0.0 else 0.0)
            for j in range(edges[g], edges[g + 1]):
                new = target[j] / (gram[j, j] + extra) if active and target[j] != 0.0 else 0.0
                change, theta[j] = new - theta[j], new
                largest = max(largest, gram[j, j] * change * change)
                for i in range(len(theta) if change != 0.0 else 0):
                    gradient[i] -= change * gram[j, i]
        if largest <= tol:
            return True
    return False
