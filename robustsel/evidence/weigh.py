"""Sets up the contest for a linear model under row weights, at any width of table."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ..core.sample import Sample
from ..outliers.learning_rows import Recoding
from ..solvers.design_effects import DesignEffects
from ..solvers.path import PathPoint, best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.weighted import WeightedLoss, Working
from .contest import CONCENTRATION, STAND_IN, Contest, Posterior, sample_posterior
from .signals import Evidence
from .terms import Terms

_KNOWN_DISPERSION = 1e9  # as a number of rows that have estimated it
_SCREENED = 500, 1_000  # the columns that compete: a half of the rows, within these
_BREAK_EVEN = 8.0  # a typical squared t-ratio at which a term is as likely in as out


@dataclass(frozen=True)
class Linearised:
    """The weighted least squares problem on which the terms compete."""

    sample: Sample
    terms: Terms
    u: np.ndarray  # (rows,)
    mean: np.ndarray  # (columns,)
    centre: float  # of the response
    response: np.ndarray  # (rows,), centred

    @classmethod
    def of(cls, sample: Sample, working: Working) -> "Linearised":
        u, mean, centre = working.u, np.zeros(sample.matrix.shape[1]), 0.0
        if sample.intercept:
            mean = sample.matrix.transposed_times(u) / u.sum()
            centre = float(u @ working.response / u.sum())
        return cls(sample, Terms.of(sample, u, mean), u, mean, centre, working.response - centre)

    def cross(self, values: np.ndarray) -> np.ndarray:
        """(columns,), the products of the centred columns times T with `values`."""
        weighted = self.u * values
        products = self.sample.matrix.transposed_times(weighted) - self.mean * weighted.sum()
        return self.terms.times(products)

    def gram(self, terms: np.ndarray) -> np.ndarray:
        own, columns = self.terms.take(terms), self.terms.columns(terms)
        order = np.argsort(columns)
        X = self.sample.matrix
        if len(columns) < len(self.mean):
            X = X.columns(columns[order])
        back = np.argsort(order)
        gram = X.gram(self.u, self.mean[columns[order]])[np.ix_(back, back)]
        return np.ascontiguousarray(own.times(own.times(gram).T))

    def fitted(self, theta: np.ndarray) -> np.ndarray:
        slopes = self.terms.slopes(theta)
        return self.sample.matrix.times(slopes) - self.mean @ slopes


@dataclass(frozen=True)
class Weighed:
    """The outcome for every term that has columns. Arrays over terms are in the columns' order."""

    problem: Linearised
    order: (
        np.ndarray
    )  # (terms,), by their relation to the response, which the table's cannot change
    probability: np.ndarray  # (terms,)
    ridge: np.ndarray  # (terms,), the noise's variance over the mean prior variance of each
    mean: np.ndarray  # (columns,), of theta over all models
    variance: float  # of the noise
    evidence: Evidence
    start: PathPoint


def weigh_terms(loss: WeightedLoss, factor: np.ndarray) -> Weighed:
    """`factor` is each column's penalty factor, and 0 forces its term in."""
    sample = loss.data.sample
    start, eta, parts = _first_fit(loss, factor)
    working = loss.working(eta)
    problem = Linearised.of(sample, working)
    terms, u = problem.terms, working.u
    cross, total = problem.cross(problem.response), float(u @ problem.response**2)
    rows = max(loss.rows - sample.intercept, 1.0)
    variance = max(u @ working.resid**2 / max(rows - start.df, 1), 1e-13 * total / rows, 1e-300)
    if not loss.family.least_squares:
        total, rows, variance = total + _KNOWN_DISPERSION, _KNOWN_DISPERSION, 1.0
    total = max(total, rows * loss.data.resolution**2)

    inflation = _inflation(loss, problem, working, variance, start.df)
    least = np.minimum.reduceat(factor, terms.starts[:-1]) if len(factor) else factor
    log_prior = np.where(least > 0, (1 - np.minimum(least, 1e50) ** 2) * _BREAK_EVEN / 2, np.inf)
    live = terms.sums(terms.scale) > 0
    first = _sizes(problem, parts) / variance
    marginal = terms.sums(cross**2) / np.sqrt(terms.sizes)
    order = np.argsort(-_rounded(marginal), kind="stable")
    order = order[live[order]]
    kept = _screened(problem, working, order, (first > 0) | (least == 0), loss.rows)

    contest = Contest(
        terms.take(kept), problem.gram(kept), cross[terms.columns(kept)], total, rows,
        inflation[kept], log_prior[kept], len(order) - len(kept),
    )  # fmt: skip
    posterior = sample_posterior(contest, first[kept], loss.rows)
    chances, mean = np.zeros((len(live), len(posterior.widths))), np.zeros(len(cross))
    chances[:, 0], chances[kept], mean[terms.columns(kept)] = 1, posterior.chances, posterior.mean
    if len(rest := np.setdiff1d(order, kept)):
        pull = problem.cross(problem.response - problem.fitted(mean))
        ratios = terms.sums(pull**2)[rest] / posterior.variance / inflation[rest]
        chances[rest] = _one_at_a_time(
            posterior, contest, ratios, terms.sizes[rest], log_prior[rest]
        )
        shrunk = chances[rest] @ (posterior.widths / (posterior.widths + 1))
        mean[terms.columns(rest)] = pull[terms.columns(rest)] * shrunk.repeat(terms.sizes[rest])

    probability = chances[:, 1:].sum(axis=1).clip(0, 1)
    ridge = inflation / (chances @ posterior.widths + 1e-100)
    numbers = sample.groups[terms.starts[:-1]]
    evidence = _evidence(
        contest, posterior, numbers, kept, probability, terms.sums(mean**2) / np.sqrt(terms.sizes)
    )
    return Weighed(problem, order, probability, ridge, mean, posterior.variance, evidence, start)


def _first_fit(
    loss: WeightedLoss, factor: np.ndarray
) -> tuple[PathPoint, np.ndarray, tuple[Sample, np.ndarray]]:
    """BIC's sparse fit, under a coding that no reference level changes; and its linear predictor."""
    sample = loss.data.sample
    if sample.codes:
        sample = Recoding.of(sample, loss.data.divisor)(replace(sample, doubt=None, blank=None))
    penalty = Penalty("mcp", factor)
    if sample.clusters is not None:
        null = loss.working(sample.predictor(0, None)).resid
        penalty = replace(penalty, cost=DesignEffects(loss.data)(null))
    start = best_by_bic(loss.rough_solver(sample), penalty)
    return start, sample.predictor(start.intercept, start.coef), (sample, start.coef)


def _sizes(problem: Linearised, parts: tuple[Sample, np.ndarray]) -> np.ndarray:
    """(terms,), the weighted sum of squares of each term's part in a fit, as a prior width."""
    (sample, coef), terms, u = parts, problem.terms, problem.u
    sizes = terms.sums((coef / np.where(terms.scale > 0, terms.scale, np.inf)) ** 2)
    for t in terms.blocks:
        own = slice(terms.starts[t], terms.starts[t + 1])
        part = sample.matrix.columns(own).times(coef[own])
        if sample.intercept:
            part -= u @ part / u.sum()
        sizes[t] = u @ part**2 / len(coef[own]) ** 0.5
    return sizes


def _inflation(
    loss: WeightedLoss, problem: Linearised, working: Working, variance: float, df: float
) -> np.ndarray:
    """(terms,), each one's sandwich variance over the nominal one, for uneven noise and groups."""
    sample, terms, X = problem.sample, problem.terms, problem.sample.matrix
    spare = max(1 - (df + 1) / max(loss.rows, 1), 0.1)
    squares = (working.u * working.resid) ** 2 / sample.counts / variance / spare
    ratios = terms.sums(X.gram_diagonal(squares, problem.mean) * terms.scale**2)
    for t, block in terms.blocks.items():
        own = slice(terms.starts[t], terms.starts[t + 1])
        meat = X.columns(own).gram(squares, problem.mean[own])
        ratios[t] = np.sum(block * (meat @ block)) / len(block) ** 0.5
    ratios = np.maximum(ratios / loss.sensitivity, 1)
    if sample.clusters is not None:
        ratios *= terms.sums(DesignEffects(loss.data)(working.resid)) / terms.sizes
    return ratios


def _rounded(values: np.ndarray) -> np.ndarray:
    """So that rounding cannot order values that are equal."""
    return (values / (values.max(initial=0) or 1)).round(12)


def _screened(
    problem: Linearised, working: Working, order: np.ndarray, needed: np.ndarray, rows: float
) -> np.ndarray:
    """Of the terms in `order`: those `needed`, and those nearest the response or its residuals."""
    terms, most = problem.terms, np.clip(rows / 2, *_SCREENED)
    if np.count_nonzero(terms.sizes[order] == 1) <= most:
        return order
    pull = terms.sums(problem.cross(working.resid) ** 2) / np.sqrt(terms.sizes)
    by_residual = np.argsort(np.argsort(-_rounded(pull[order]), kind="stable"))
    ranks = np.where(needed[order], -1, np.minimum(np.arange(len(order)), by_residual))
    count = max(int(most), np.count_nonzero(needed))
    return order[np.sort(np.argsort(ranks, kind="stable")[:count])]


def _one_at_a_time(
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


def _evidence(
    contest: Contest,
    posterior: Posterior,
    numbers: np.ndarray,
    kept: np.ndarray,
    probability: np.ndarray,
    sizes: np.ndarray,
) -> Evidence:
    """With each term under its number in the design, which skips terms that have no column."""
    drawn = np.flatnonzero(posterior.draws.any(axis=0) & (probability[kept] < 1 - 1e-6))
    drawn = drawn[np.argsort(-probability[kept[drawn]].round(9), kind="stable")]
    near = np.triu(contest.correlations()[np.ix_(drawn, drawn)] >= STAND_IN, 1)
    linked = near.any(axis=0) | near.any(axis=1)
    pairs = np.argwhere(near[np.ix_(linked, linked)]).astype(np.int32)
    found = np.zeros((2, numbers.max(initial=-1) + 1))
    found[:, numbers] = probability, sizes
    rank = np.argsort(np.argsort(-found[1], kind="stable"))
    return Evidence(
        found[0], rank, numbers[kept[drawn[linked]]], posterior.draws[:, drawn[linked]], pairs
    )
