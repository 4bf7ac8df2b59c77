"""Separation: slopes that fit some rows ever better as they grow, and leave the others alone."""

import numpy as np

from ..core.sample import Sample


def undetermined(sample: Sample, used: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """The coefficients, led by any intercept, that only the `sure` rows among the `used` settle."""
    A = np.c_[np.ones((len(used), int(sample.intercept))), sample.X]
    return _unsettled(A[used & ~sure]) & ~_unsettled(A[used])


def _unsettled(A: np.ndarray) -> np.ndarray:
    gram = A.T @ A
    size = np.sqrt(gram.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(gram / np.outer(size, size))
    return np.linalg.norm(vectors[:, values < 1e-12], axis=1) > 1e-4
