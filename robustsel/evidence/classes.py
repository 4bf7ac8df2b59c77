"""Sets up the contest for several classes. A term's block holds its slopes for all of them."""

from dataclasses import dataclass, replace

import numpy as np

from ..outliers.classes import is_class
from ..outliers.starts import as_least_squares
from ..solvers.classes import MOST_SLOPES, ClassFit, ClassLoss
from ..solvers.design_effects import design_effects
from ..solvers.least_squares import LeastSquares
from ..solvers.path import best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from ..solvers.weighted import least_curvature
from .contest import UNSHRUNK, Contest, likeliest_widths, sample_posterior, sized_widths
from .screening import rounded
from .terms import Terms
from .weigh import KNOWN_DISPERSION, Standings, TermContest, log_priors

_ROUNDS = 8  # at most, of choosing terms and refitting, to find where to take the loss as quadratic
_COMPETING = 1_200  # slopes. The terms that promise least are screened out


@dataclass(frozen=True)
class ClassPosterior(Standings):
    loss: ClassLoss  # on the columns times T
    of_columns: Terms  # which has that T
    at: ClassFit  # where the loss was taken as quadratic
    centred: np.ndarray  # (rows, columns), those of the sample

    def sums(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _as_quadratic(self.loss, self.at, self.of_columns.columns(terms))

    def slopes(self, theta: np.ndarray) -> np.ndarray:
        """``T theta``, where both are (columns, contrasts)."""
        return np.column_stack([self.of_columns.slopes(own) for own in theta.T])

    def excess(self, coef: np.ndarray) -> float:
        contrasts, chances = self.loss.contrasts, np.exp(self.at.log_chances)
        mean = self.mean.reshape(-1, len(contrasts)) @ contrasts
        gaps = self.centred @ coef.T - self.loss.Z @ mean
        gaps -= self.loss.w @ gaps / self.loss.w.sum()
        gaps -= np.einsum("ik,ik->i", chances, gaps)[:, None]
        return float(self.loss.w @ np.einsum("ik,ik->i", chances, gaps**2) / self.design_effect)


def weigh_classes(data: StandardizedSample, v: np.ndarray, factor: np.ndarray) -> ClassPosterior:
    """`factor` is each column's penalty factor, and 0 forces its term in."""
    sample, plain = data.sample, ClassLoss.of(data.sample, v)
    m, rows, u = len(plain.contrasts), float(plain.w.sum()), sample.w * v * plain.information
    # Without slopes, each block of the Hessian then has the trace that `Terms` promises.
    u = u * np.sqrt(m)
    own = Terms.of(sample, u, sample.matrix.transposed_times(u) / u.sum())
    loss, log_prior = replace(plain, Z=own.times(plain.Z)), log_priors(own, factor)
    terms, at = Terms(own.starts * m, np.ones(len(factor) * m), {}), loss.start

    def pulls(at: ClassFit) -> np.ndarray:
        return own.sums(((loss.Z.T @ loss.resid(at)) ** 2).sum(axis=1))

    order = np.argsort(-rounded(pulls(at) / np.sqrt(terms.sizes)), kind="stable")
    order = order[own.sums(loss.w @ loss.Z**2)[order] > 0]
    widths, inflation = UNSHRUNK * _first_terms(data, v, factor, own), np.ones(len(terms.sizes))
    for turn in range(_ROUNDS + 1):
        if sample.is_dependent:
            resid = np.zeros((len(v), m + 1))
            resid[v > 0] = loss.seen - np.exp(at.log_chances)
            inflation = own.sums(design_effects(data)(resid)) / own.sizes
        needed = (widths > 0) | np.isposinf(log_prior)
        kept = _screened(order, np.where(needed, np.inf, pulls(at)), terms.sizes)
        gram, cross = _as_quadratic(loss, at, own.columns(kept))
        contest = Contest(
            terms.take(kept), gram, cross, KNOWN_DISPERSION,
            KNOWN_DISPERSION, inflation[kept], log_prior[kept], others=len(order) - len(kept),
        )  # fmt: skip
        start = widths[kept] if turn else sized_widths(contest, widths[kept], 1.0)
        found = likeliest_widths(contest, start, rows)
        if turn == _ROUNDS or turn and np.array_equal(found, widths[kept]):
            break
        widths[kept] = found
        inside = np.flatnonzero(widths)
        ridge = (inflation[inside] / widths[inside]).repeat(own.sizes[inside])
        at = loss.held(at, own.columns(inside), ridge)

    # Where classes are nearly separated, the slopes are far larger than so many rows would suggest.
    rows_for_grid = 4 * max(rows / 4, widths[np.isfinite(log_prior)].max(initial=0))
    posterior = sample_posterior(contest, widths[kept], rows_for_grid, brief=True)
    mean, rest = np.zeros(len(terms.scale)), np.setdiff1d(order, kept)
    mean[terms.columns(kept)] = posterior.mean
    evidence = TermContest(
        contest, posterior, widths[kept], rows, kept, rest,
        ((pulls(at) / inflation)[rest], terms.sizes[rest], log_prior[rest]),
        sample.term_of[own.starts[:-1]], terms.sums(mean**2) / np.sqrt(terms.sizes),
    )  # fmt: skip
    shared = terms, order, inflation, mean, evidence, sample.is_dependent
    return ClassPosterior(*shared, loss, own, at, plain.Z)


def _first_terms(
    data: StandardizedSample, v: np.ndarray, factor: np.ndarray, terms: Terms
) -> np.ndarray:
    """(terms,), those that a least squares path picks for any class against the rest."""
    picked, penalty = factor == 0, Penalty("mcp", factor)
    for k in range(len(data.sample.learned["shares"])):
        line = as_least_squares(replace(data, sample=is_class(data.sample, k)))
        picked |= best_by_bic(LeastSquares(line, v), penalty).coef != 0
    return terms.sums(picked * 1.0) > 0


def _as_quadratic(
    loss: ClassLoss, at: ClassFit, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix and cross products, with `least_curvature` for each class in each row."""
    chances, gaps = np.exp(at.log_chances), at.log_chances - loss.start.log_chances
    least = least_curvature(gaps - gaps.max(axis=1, keepdims=True))
    raised = np.maximum(chances, np.exp(loss.start.log_chances) * least / 2)
    raised /= raised.sum(axis=1, keepdims=True)
    loss = replace(loss, seen=loss.seen + raised - chances)  # so that each row keeps its score
    gram, pull, _ = loss.expansion(replace(at, log_chances=np.log(raised)), columns)
    return gram, pull + gram @ at.theta[columns].ravel()


def _screened(order: np.ndarray, pulls: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of the terms in `order`, those that pull hardest. One with an infinite pull always stays."""
    ranked = np.argsort(-(pulls / np.sqrt(sizes))[order], kind="stable")
    total, own = sizes[order][ranked].cumsum(), sizes[order][ranked]
    room = _COMPETING + min(own.max(initial=0), MOST_SLOPES)
    return order[np.sort(ranked[(total <= room) | np.isposinf(pulls[order][ranked])])]
