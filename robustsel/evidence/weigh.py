"""Computes the posterior probability of each term of a linear model, under row weights."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.sample import Sample
from ..outliers.learning_rows import Recoding
from ..solvers.design_effects import design_effects
from ..solvers.path import PathPoint, best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.serial import Whitened, whitened
from ..solvers.weighted import WeightedLoss, Working
from .contest import STAND_IN, Contest, Posterior, sample_posterior
from .linearised import Linearised, one_row_inflation, variance_inflation
from .screening import one_at_a_time, rounded, screened
from .signals import Evidence
from .terms import Terms

KNOWN_DISPERSION = 1e9  # as a number of rows that have estimated it
_BREAK_EVEN = 8.0  # a typical squared t-ratio at which a term is as likely in as out


@dataclass(frozen=True)
class TermContest:
    """The sampled posterior of the `kept` terms, and score statistics for the screened `rest`."""

    contest: Contest
    posterior: Posterior
    start: np.ndarray  # (kept,), their widths in a first fit
    rows: float
    kept: np.ndarray
    rest: np.ndarray
    rest_standing: tuple[
        np.ndarray, np.ndarray, np.ndarray
    ]  # squared t-ratios, columns, log priors
    numbers: np.ndarray  # (terms,), in the design, which may have other terms without a column
    sizes: np.ndarray  # (terms,), of their parts in the mean over all models

    def chances(self, posterior: Posterior) -> np.ndarray:
        """(terms, levels), for every term."""
        chances = np.zeros((len(self.numbers), len(posterior.widths)))
        chances[:, 0], chances[self.kept] = 1, posterior.chances
        if len(self.rest):
            chances[self.rest] = one_at_a_time(posterior, self.contest, *self.rest_standing)
        return chances

    @cached_property
    def own_chances(self) -> np.ndarray:
        return self.chances(self.posterior)

    @cached_property
    def drawn(self) -> Evidence:
        own, sceptical = (
            sample_posterior(contest, self.start, self.rows)
            for contest in (self.contest, replace(self.contest, sceptical=True))
        )
        found = np.zeros((3, self.numbers.max(initial=-1) + 1))
        for row, posterior in zip(found, (own, sceptical)):
            row[self.numbers] = self.chances(posterior)[:, 1:].sum(axis=1).clip(0, 1)
        found[2, self.numbers] = self.sizes
        draws, numbers = own.draws, self.numbers[self.kept]
        evidence = evidence_of_terms(draws, self.contest.correlations, found[0], found[2], numbers)
        return replace(evidence, sceptical=found[1])


@dataclass(frozen=True)
class Standings(ABC):
    """The posterior of every term that has columns. Arrays over terms are in column order."""

    terms: Terms
    order: np.ndarray  # (terms,), by their relation to the response, and so in no user's order
    inflation: np.ndarray  # (terms,), see `Contest`
    mean: np.ndarray  # of theta over all models
    evidence: TermContest
    is_dependent: bool  # whether rows may share their noise

    @cached_property
    def design_effect(self) -> float:
        """How many rows tell a typical term as much as one independent row would."""
        is_needed = self.is_dependent and len(self.order)
        return float(np.median(self.inflation[self.order])) if is_needed else 1.0

    @property
    def variance(self) -> float:
        """The posterior variance of the noise."""
        return self.evidence.posterior.variance

    @property
    def effective_variance(self) -> float:
        """The variance times the design effect, which is the unit of a gain in fit."""
        return self.variance * self.design_effect

    @cached_property
    def probability(self) -> np.ndarray:
        return np.asarray(self.evidence.own_chances[:, 1:].sum(axis=1).clip(0, 1))

    @cached_property
    def ridge(self) -> np.ndarray:
        """(terms,), the noise's variance over the mean prior variance of each."""
        widths = self.evidence.own_chances @ self.evidence.posterior.widths
        return np.asarray(self.inflation / (widths + 1e-100))

    @abstractmethod
    def sums(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These terms' Gram matrix and products with the response, on the scale of their thetas."""

    @abstractmethod
    def excess(self, coef: np.ndarray) -> float:
        """The squared distance of this fit from the posterior mean, in noise variances."""


@dataclass(frozen=True)
class TermPosterior(Standings):
    problem: Linearised
    start: PathPoint
    loss: WeightedLoss  # on whitened rows, if the noise carries over `in_time`
    in_time: Whitened | None

    def sums(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        problem, places = self.problem, np.full(len(self.terms.sizes), -1)
        places[self.evidence.kept] = np.arange(len(self.evidence.kept))
        if (places[terms] < 0).any():  # some of them did not compete
            return problem.gram(terms), problem.cross(problem.response)[self.terms.columns(terms)]
        return self.evidence.contest.sums(places[terms])

    def excess(self, coef: np.ndarray) -> float:
        problem = self.problem
        gaps = problem.sample.matrix.times(coef) - problem.mean @ coef - self._mean_fit
        return float(problem.u @ np.where(problem.u > 0, gaps, 0) ** 2 / self.effective_variance)

    @cached_property
    def _mean_fit(self) -> np.ndarray:
        return self.problem.fitted(self.mean)


def weigh_terms(loss: WeightedLoss, factor: np.ndarray) -> TermPosterior:
    """Sample the spike-and-slab posterior. A penalty `factor` of 0 forces a column's term in."""
    # 1. BIC's sparse fit starts the chain, and is where a family's loss is taken as quadratic.
    if white := in_time(loss, factor):
        loss = white.loss
    sample, recoded = loss.data.sample, _recoded(loss)
    start = _first_fit(loss, recoded, factor)
    working = loss.quadratic(recoded.predictor(start.intercept, start.coef))
    problem = Linearised.of(sample, working)
    terms, cross = problem.terms, problem.cross(problem.response)
    total, rows, variance = noise_of(loss, problem, working, start.df)
    inflation = variance_inflation(loss, problem, working, variance, start.df)
    log_prior, widths = log_priors(terms, factor), _sizes(problem, recoded, start.coef) / variance
    # A slope that rests on one row competes with the chance that the row is an error.
    lone = one_row_inflation(problem, widths * np.isfinite(log_prior))
    inflation, log_prior = np.maximum(inflation, lone), log_prior - np.log(lone) / 2

    # 2. The promising terms compete.
    order = np.argsort(-rounded(terms.sums(cross**2) / np.sqrt(terms.sizes)), kind="stable")
    order = order[terms.sums(terms.scale)[order] > 0]
    kept = screened(problem, working, order, (widths > 0) | np.isposinf(log_prior), loss.rows)
    gram, columns = problem.gram(kept), terms.columns(kept)
    contest = Contest(
        terms.take(kept), gram, cross[columns], total, rows, inflation[kept], log_prior[kept],
        others=len(order) - len(kept),
    )  # fmt: skip
    posterior = sample_posterior(contest, widths[kept], loss.rows, brief=True)
    mean = np.zeros(len(cross))
    mean[columns] = posterior.mean

    # 3. Each of the others is set against what those leave.
    rest = np.setdiff1d(order, kept) if len(kept) < len(order) else order[:0]
    pull = np.zeros(len(cross))
    if len(rest):
        pull = problem.cross(problem.response - problem.fitted(mean))
    ratios = terms.sums(pull**2)[rest] / posterior.variance / inflation[rest]
    evidence = TermContest(
        contest, posterior, widths[kept], loss.rows, kept, rest,
        (ratios, terms.sizes[rest], log_prior[rest]),
        sample.term_of[terms.starts[:-1]], terms.sums(mean**2) / np.sqrt(terms.sizes),
    )  # fmt: skip
    shrinkage = evidence.own_chances[rest] @ (posterior.widths / (posterior.widths + 1))
    mean[terms.columns(rest)] = pull[terms.columns(rest)] * shrinkage.repeat(terms.sizes[rest])
    shared = terms, order, inflation, mean, evidence, sample.is_dependent
    return TermPosterior(*shared, problem, start, loss, white)


def in_time(loss: WeightedLoss, factor: np.ndarray) -> Whitened | None:
    """The loss on whitened rows, if the noise about a sparse fit carries over in time."""
    if loss.data.sample.time is None:
        return None

    def sparse(own: WeightedLoss) -> PathPoint:
        return _first_fit(own, own.data.sample, factor)

    return None if (start := sparse(loss)).eased else whitened(loss, start.coef, sparse)


def _recoded(loss: WeightedLoss) -> Sample:
    """The sample, in a coding that no reference level changes."""
    sample = loss.data.sample
    if not sample.codes or sample.is_sparse:
        return sample
    return Recoding.of(sample, loss.data.divisor)(replace(sample, doubt=None, blank=None))


def _first_fit(loss: WeightedLoss, sample: Sample, factor: np.ndarray) -> PathPoint:
    penalty = Penalty("mcp", factor).less_constants(loss.data.sample.varying)
    if sample.groups is not None:
        resid = loss.working(sample.predictor(0, None)).resid
        penalty = replace(penalty, cost=design_effects(loss.data)(resid))
    solver = loss.solver(sample)
    # At full precision, since the chain's draws follow it.
    return solver.polished(penalty, best_by_bic(solver, penalty))


def noise_of(
    loss: WeightedLoss, problem: Linearised, working: Working, df: float
) -> tuple[float, float, float]:
    """The response's sum of squares, the rows behind it, and a guess of the noise's variance."""
    total = float(working.u @ problem.response**2)
    if loss.known_dispersion is not None:
        return total + KNOWN_DISPERSION, KNOWN_DISPERSION, 1.0
    rows = max(loss.rows - problem.sample.intercept, 1.0)
    total = max(total, rows * loss.data.resolution**2)
    variance = float(working.u @ working.resid**2) / max(rows - df / loss.distinct, 1)
    variance = max(variance, 1e-13 * total / rows)
    # A fit can pass through a row and all its copies, so those only repeat the first fit's noise.
    more = rows / loss.distinct - rows
    return total + more * variance, rows + more, variance


def log_priors(terms: Terms, factor: np.ndarray) -> np.ndarray:
    """(terms,). A penalty factor multiplies the t-ratio at which a term is as likely in as out."""
    least = np.minimum.reduceat(factor, terms.starts[:-1]) if len(factor) else factor
    return np.where(least > 0, (1 - np.minimum(least, 1e50) ** 2) * _BREAK_EVEN / 2, np.inf)


def _sizes(problem: Linearised, sample: Sample, coef: np.ndarray) -> np.ndarray:
    """(terms,), the weighted sum of squares of each term's part in a fit, as a prior width."""
    terms, u = problem.terms, problem.u
    sizes = terms.sums((coef / np.where(terms.scale > 0, terms.scale, np.inf)) ** 2)
    for t in terms.blocks:
        own = slice(terms.starts[t], terms.starts[t + 1])
        part = sample.matrix.columns(own).times(coef[own])
        if sample.intercept:
            part -= u @ part / u.sum()
        sizes[t] = u @ part**2 / len(coef[own]) ** 0.5
    return sizes


def evidence_of_terms(
    draws: np.ndarray,
    correlations: np.ndarray,
    probability: np.ndarray,
    sizes: np.ndarray,
    numbers: np.ndarray | None = None,
) -> Evidence:
    """The `draws` and `correlations` are of the terms with these `numbers`, by default of all."""
    numbers = np.arange(len(probability)) if numbers is None else numbers
    drawn = np.flatnonzero(draws.any(axis=0) & (probability[numbers] < 1 - 1e-6))
    drawn = drawn[np.argsort(-probability[numbers[drawn]].round(9), kind="stable")]
    near = np.triu(correlations[np.ix_(drawn, drawn)] >= STAND_IN, 1)
    linked = near.any(axis=0) | near.any(axis=1)
    pairs = np.argwhere(near[np.ix_(linked, linked)]).astype(np.int32)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return Evidence(probability, rank, numbers[drawn[linked]], draws[:, drawn[linked]], pairs)
