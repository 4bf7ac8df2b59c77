"""Separation: slopes that fit some rows ever better as they grow, and leave the others alone."""

import numpy as np

from ..core.sample import Sample


def undetermined(sample: Sample, used: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """The coefficients, led by any intercept, that only the `sure` rows among the `used` settle."""
    return _unsettled(sample, (used & ~sure) * 1.0) & ~_unsettled(sample, used * 1.0)


def _unsettled(sample: Sample, u: np.ndarray) -> np.ndarray:
    X, lead = sample.matrix, int(sample.intercept)
    gram = np.pad(X.gram(u, np.zeros(X.shape[1])), (lead, 0))
    if lead:
        gram[0] = gram[:, 0] = np.r_[u.sum(), X.transposed_times(u)]
    size = np.sqrt(gram.diagonal()) + 1e-150
    values, vectors = np.linalg.eigh(gram / np.outer(size, size))
    return np.linalg.norm(vectors[:, values < 1e-12], axis=1) > 1e-4
