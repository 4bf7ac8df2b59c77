"""How far a column's sound cells stray, beside cells that are anything."""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import gammaln, ndtri, stdtr

TAILS = (1e3, 6.0, 3.0, 1.5)  # degrees of freedom
SIDE_PRICE = 1.0  # in log likelihood, of a different law on each side
_SHARES = 0, 0.01, 0.03, 0.1, 0.2  # of errors
ANY_SIZE = 0.4  # the share of the errors that are of no typical size, before any have been seen
_PRIOR_ERRORS = 30  # that this belief is worth
_ERROR_SPAN = 9.0  # in scores: the size that half of the errors pass
_BIN, _BINS = 0.125, 64  # of log(1 + size)


def log_t(z: np.ndarray, df: np.ndarray, which: np.ndarray | int = 0) -> np.ndarray:
    """The log density of a t. `which` gives each z's place among the few values of `df`."""
    height = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(np.pi * df) / 2
    own = df.take(which)
    return np.asarray(height.take(which) - (own + 1) / 2 * np.log1p(z**2 / own))


def log_total(logs: np.ndarray) -> np.ndarray:
    """The logarithm of each row's sum of exponentials, several times faster than scipy's."""
    top = logs.max(axis=1)
    return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))


def row_spread(distance: np.ndarray, cells: np.ndarray, df: float) -> np.ndarray:
    """The factor on a cell's sd in a multivariate t, if the other `cells` of its row lie so far.

    A row that is unusual elsewhere may be so here too. No row counts as more than ordinary.
    """
    return np.asarray(np.sqrt(1 + np.maximum(distance - cells, 0) / (df + cells)))


def log_anything(z: np.ndarray, any_size: float) -> np.ndarray:
    """The log density of an error's score: about `_ERROR_SPAN`, but for a share of `any_size`."""
    u = np.minimum(np.abs(z) / _ERROR_SPAN, 1e30)
    density = any_size / (1 + u) ** 2 + (1 - any_size) * 4 * u**3 / (1 + u**4) ** 2
    return np.asarray(np.log(density / (2 * _ERROR_SPAN)))


def learn_any_size(z: np.ndarray) -> float:
    """The likeliest share of any size, among errors with these scores."""
    shares = ANY_SIZE / 2.0 ** np.arange(4)
    prior = _PRIOR_ERRORS * (ANY_SIZE * np.log(shares) + (1 - ANY_SIZE) * np.log1p(-shares))
    return float(shares[np.argmax(prior + [log_anything(z, share).sum() for share in shares])])


def learn_noise(scores: np.ndarray, least_unit: float, error_price: float) -> np.ndarray:
    """The scale and the degrees of freedom of a t, and the share of errors beside it.

    That is (3, 2, columns), for the side below zero and the one above. NaN has no say.
    Each error costs `error_price` in log likelihood.
    """
    (n, p), sizes, present = scores.shape, np.abs(scores), ~np.isnan(scores)
    typical = np.sort(sizes.T, axis=1)[np.arange(p), (0.7 * present.sum(axis=0)).astype(int)]
    unit = np.fmax(typical / ndtri(0.85), least_unit)
    sizes /= unit
    # Single precision is ample to pick a bin, and its logarithm is several times faster.
    logs = np.log(1 + np.fmin(sizes, 1e30, out=sizes).astype(np.float32))
    bins = np.minimum(logs / _BIN, _BINS - 1).astype(int) + _BINS * (
        np.arange(p) + p * (scores > 0)
    )
    histogram = np.bincount(bins[present], minlength=2 * p * _BINS).reshape(2, p, _BINS)
    log_mass, (stretch, df, share) = _mixtures()
    price, each = np.log(n) / 2 * (df < TAILS[0]), histogram @ log_mass
    each -= error_price * share * histogram.sum(axis=2, keepdims=True)
    apart, alike = each - price, each.sum(axis=0) - price
    differ = apart.max(axis=2).sum(axis=0) > alike.max(axis=1) + SIDE_PRICE
    best = np.where(differ, apart.argmax(axis=2), alike.argmax(axis=1))
    return np.array([unit * stretch[best], df[best], share[best]])


@cache
def _mixtures() -> tuple[np.ndarray, np.ndarray]:
    """For a grid of mixtures: the log mass in each bin, and their parameters."""
    edges = np.r_[np.expm1(_BIN * np.arange(_BINS)), np.inf][:, None]
    stretch, df, share = grid = np.array(list(product(1.08 ** np.arange(-7, 4), TAILS, _SHARES))).T
    share = np.maximum(share, 0.002)
    u = edges / _ERROR_SPAN
    errors = ANY_SIZE / (1 + u) + (1 - ANY_SIZE) / (1 + u**4)
    beyond = (1 - share) * 2 * stdtr(df, -edges / stretch) + share * errors
    return np.log(-np.diff(beyond, axis=0)), grid
