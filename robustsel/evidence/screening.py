"""In a wide table only the promising terms compete, so no Gram matrix holds all its columns."""

import numpy as np
from scipy.special import softmax

from ..solvers.weighted import Working
from .contest import CONCENTRATION, Contest, Posterior
from .linearised import Linearised

_SCREENED = 500, 1_000  # the terms that compete: half as many as the rows, within these


def rounded(values: np.ndarray) -> np.ndarray:
    """Drop the last digits, so that rounding error cannot order values that are equal."""
    return (values / (values.max(initial=0) or 1)).round(12)


def screened(
    problem: Linearised, working: Working, order: np.ndarray, needed: np.ndarray, rows: float
) -> np.ndarray:
    """Choose which of the terms in `order` compete.

    Those are the `needed` ones, and those most correlated with the response or its residuals.
    """
    terms, most = problem.terms, np.clip(rows / 2, *_SCREENED)
    if np.count_nonzero(terms.sizes[order] == 1) <= most:
        return order
    pull = terms.sums(problem.cross(working.resid) ** 2) / np.sqrt(terms.sizes)
    by_residual = np.argsort(np.argsort(-rounded(pull[order]), kind="stable"))
    ranks = np.where(needed[order], -1, np.minimum(np.arange(len(order)), by_residual))
    count = max(int(most), np.count_nonzero(needed))
    return order[np.sort(np.argsort(ranks, kind="stable")[:count])]


def one_at_a_time(
    posterior: Posterior,
    contest: Contest,
    ratios: np.ndarray,
    sizes: np.ndarray,
    log_prior: np.ndarray,
) -> np.ndarray:
    """(terms, levels), for screened terms, from their squared t-ratios against the mean fit."""
    counts = posterior.chances[:, :-1].sum(axis=0)
    inside, widths = counts[1:].sum(), posterior.widths[1:-1]
    shares = (counts[1:] + CONCENTRATION) / (inside + CONCENTRATION * len(widths))
    each = 1 / np.sqrt(sizes[:, None])  # a column's share of its term's Gram block
    gains = ratios[:, None] * widths / (1 + widths * each) - sizes[:, None] * np.log1p(
        widths * each
    )
    odds = (
        gains / 2
        + np.log(shares * (inside + 1) / (counts[0] + contest.others))
        + log_prior[:, None]
    )
    return softmax(
        np.column_stack([np.zeros(len(odds)), odds, np.full(len(odds), -np.inf)]), axis=1
    )
