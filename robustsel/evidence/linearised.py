"""The weighted least squares problem on which the terms compete, and its sandwich variances."""

from dataclasses import dataclass

import numpy as np

from ..core.sample import Sample
from ..outliers.settings import SETTINGS
from ..solvers.design_effects import design_effects
from ..solvers.weighted import WeightedLoss, Working
from .terms import Terms


@dataclass(frozen=True)
class Linearised:
    sample: Sample
    terms: Terms
    u: np.ndarray  # (rows,)
    mean: np.ndarray  # (columns,)
    centre: float  # of the response
    response: np.ndarray  # (rows,), centred

    @classmethod
    def of(cls, sample: Sample, working: Working, terms: Terms | None = None) -> "Linearised":
        u, mean, centre = working.u, np.zeros(sample.matrix.shape[1]), 0.0
        if sample.intercept:
            mean = sample.matrix.transposed_times(u) / u.sum()
            centre = float(u @ working.response / u.sum())
        return cls(
            sample, terms or Terms.of(sample, u, mean), u, mean, centre, working.response - centre
        )

    def cross(self, values: np.ndarray) -> np.ndarray:
        """(columns,), the products of the centred columns times T with `values`."""
        weighted = self.u * values
        products = self.sample.matrix.transposed_times(weighted) - self.mean * weighted.sum()
        return self.terms.times(products)

    def gram(self, terms: np.ndarray) -> np.ndarray:
        own, columns = self.terms.take(terms), self.terms.columns(terms)
        X, among = self.sample.matrix, np.arange(len(self.mean))
        if len(columns) < 0.7 * len(self.mean):
            X = X.columns(among := np.sort(columns))
        places = among.searchsorted(columns)
        gram = X.gram(self.u, self.mean[among])[places][:, places]
        return np.ascontiguousarray(own.times(own.times(gram).T))

    def fitted(self, theta: np.ndarray) -> np.ndarray:
        slopes = self.terms.slopes(theta)
        return self.sample.matrix.times(slopes) - self.mean @ slopes


def variance_inflation(
    loss: WeightedLoss, problem: Linearised, working: Working, variance: float, df: float
) -> np.ndarray:
    """(terms,), the ratio of each term's sandwich variance to its nominal one.

    It exceeds 1 where the noise is uneven, or shared within groups.
    """
    sample, terms, X = problem.sample, problem.terms, problem.sample.matrix
    spare = max(1 - (df + 1) / max(loss.rows, 1), 0.1)
    squares = (working.u * working.resid) ** 2 / sample.counts / variance / spare
    ratios = terms.sums(X.gram_diagonal(squares, problem.mean) * terms.scale**2)
    ratios /= np.sqrt(terms.sizes)
    for t, block in terms.blocks.items():
        own = slice(terms.starts[t], terms.starts[t + 1])
        meat = X.columns(own).gram(squares, problem.mean[own])
        ratios[t] = np.sum(block * (meat @ block)) / len(block) ** 0.5
    # Where the residuals still hold a term's effect, that adds twice their squared correlation.
    shares = terms.sums(problem.cross(working.resid) ** 2) / np.sqrt(terms.sizes)
    ratios -= 2 * shares / (working.u @ working.resid**2 + 1e-300)
    # Even under normal noise a ratio is this far off by chance.
    ratios = np.maximum(ratios / loss.sensitivity - 2 / np.sqrt(loss.rows * terms.sizes), 1)
    if sample.is_dependent:
        ratios *= terms.sums(design_effects(loss.data)(working.resid)) / terms.sizes
    return ratios


def one_row_inflation(problem: Linearised, ratios: np.ndarray) -> np.ndarray:
    """(terms,), the variance inflation that discounts the evidence of a single row.

    A column that is nearly all one row's fits that row, whether or not it is an error. The input is
    the terms' squared t-ratios in a fit.
    """
    sample, terms, found = problem.sample, problem.terms, np.ones(len(ratios))
    u = problem.u / np.maximum(sample.counts, 1)
    for t in np.flatnonzero((ratios > 1) & (terms.sizes == 1)):
        j = terms.starts[t]
        x = sample.column(j)
        share = (u * (x - problem.mean[j]) ** 2).max() * terms.scale[j] ** 2
        if share > SETTINGS.one_row_share:
            found[t] = 1 / max(1 - share, 1 / ratios[t])
    return found
