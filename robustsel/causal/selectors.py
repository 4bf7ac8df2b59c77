"""Runs a selector on a sample, and chooses how many variables a ranking should keep."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..cells.imputation import refilled
from ..core.folds import Fold, Folds
from ..core.parallel import Executor
from ..core.sample import Sample
from ..svr.kernel_matrix import Kernel
from ..svr.problem import SVRParams, make_problem
from ..svr.tuning import KernelFit, Validation, make_validation
from .cache import CITestCache
from .information import rank
from .roles import Role
from .search import Separation, blanket, grow_and_shrink, regrow
from .variables import Variable, numeric, of_term

_MOST_FEATURES = 20


@dataclass(frozen=True)
class Selection:
    """Terms are numbered as in the sample's groups."""

    selector: str
    kept: list[int]
    alpha: float | None = None
    tests: int = 0
    dropped: list[Separation] = field(default_factory=list)
    max_sets: int | None = None
    over_budget: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # of the kept terms, for a ranking
    validated: bool = False  # whether cross-validation chose how many to keep
    search: str = "paper"
    roles: list[Role] = field(default_factory=list)  # those that were decided

    def columns(self, sample: Sample, use_effects: bool = True) -> np.ndarray:
        effects = [r.variable for r in self.roles if r.role == "effect" and not use_effects]
        return np.flatnonzero(np.isin(sample.term_of, np.setdiff1d(self.kept, effects)))


@dataclass(frozen=True)
class CausalFit(KernelFit):
    selection: Selection


def _variables(sample: Sample, order: np.ndarray) -> tuple[Variable, list[Variable]]:
    """The response, and the terms in `order`, which settles ties."""
    starts, ends = (np.searchsorted(sample.term_of, order, side) for side in ("left", "right"))
    terms = [of_term(sample.X[:, start:end], sample.w) for start, end in zip(starts, ends)]
    return numeric(sample.y[:, None], sample.w), terms


def by_tests(
    sample: Sample,
    order: np.ndarray,
    selector: str,
    search: str,
    alpha: float,
    approximation: str,
    max_sets: int,
    executor: Executor,
) -> Selection:
    test = CITestCache(*_variables(sample, order), sample.w, approximation)
    if selector == "blanket":
        found = blanket(test, alpha, executor.track)
    elif search == "paper":
        found = grow_and_shrink(test, alpha, max_sets, executor.track)
    else:
        found = regrow(test, alpha, executor.track)
    roles = [
        replace(
            r,
            variable=int(order[r.variable]),
            other=int(order[r.other]),
            given=sorted(order[r.given].tolist()),
        )
        for r in found.roles
    ]
    dropped = [
        Separation(int(order[s.variable]), sorted(order[s.given].tolist()), s.pvalue)
        for s in found.dropped
    ]
    kept = sorted(order[found.kept].tolist())
    over_budget = sorted(order[found.over_budget].tolist())
    tests = len(test.outcomes)
    return Selection(
        selector, kept, alpha, tests, dropped, max_sets, over_budget, search=search, roles=roles
    )


def by_information(sample: Sample, order: np.ndarray, selector: str, count: int) -> Selection:
    picked, scores = rank(*_variables(sample, order), sample.w, selector, count)
    return Selection(selector, order[picked].tolist(), scores=scores)


def by_validated_information(
    sample: Sample, order: np.ndarray, selector: str, cv: Folds, seed: int, executor: Executor
) -> Selection:
    """Keep as many as predict best with a standard SVR, ranking afresh in each fold."""
    validation = make_validation(make_problem(sample, True, "rbf", 512), sample, cv, seed)
    count = min(len(order), _MOST_FEATURES)
    held_out = partial(_by_count, sample.take(validation.rows), order, selector, count, validation)
    losses = [
        validation.loss(resid)
        for resid in np.hstack(executor.map(held_out, validation.folds, "folds"))
    ]
    return replace(by_information(sample, order, selector, int(np.argmin(losses))), validated=True)


def _by_count(
    sample: Sample, order: np.ndarray, selector: str, count: int, validation: Validation, fold: Fold
) -> np.ndarray:
    """Held-out residuals with the first 0, 1, ... `count` terms."""
    sample = refilled(sample, fold[0])
    ranking, rows = by_information(sample.take(fold[0]), order, selector, count), []
    for k in range(count + 1):
        problem = make_problem(
            sample, True, "rbf", 512, replace(ranking, kept=ranking.kept[:k]).columns(sample)
        )
        params = SVRParams(Kernel("rbf", 0.5 / max(problem.Z.shape[1], 1), 3, 0), 4.0, 0.1)
        dual = problem.solve(problem.source(params.kernel), params, validation.training(fold))
        rows.append(dual.resid[fold[1]])
    return np.array(rows)
