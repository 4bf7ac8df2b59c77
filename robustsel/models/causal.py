"""Causal feature selection, then an SVR."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from ..causal.selectors import CausalFit
from ..cells.imputation import refilled
from ..core.folds import Fold
from ..core.sample import Sample
from ..exceptions import InputError
from ..results.causal import CausalResult
from ..svr.problem import SVRProblem
from ..svr.row_weights import KnownKernel
from ..svr.tuning import KernelFit, fit_svr, make_validation, tune
from .keywords import CausalKeywords
from .selection import SelectOptions, select_terms
from .svr import KernelModel, SVROptions, problem_for


@dataclass(frozen=True)
class CausalOptions(SelectOptions, SVROptions):
    method = "causal"

    use_effects: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.use_effects and self.selector in ("mrmr", "migs"):
            raise InputError("use_effects=False needs roles, and a ranking does not find them.")


class CausalSVR(KernelModel[CausalOptions, CausalResult]):
    """Causal feature selection (Chen Yiming), then a tuned SVR on what it keeps.

    Keeps the terms that the others do not separate from the response, by kernel tests of
    conditional independence, and minimises `SVR`'s objective on them. With no term left, the
    model is a constant. Cross-validation repeats the selection in each fold.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors.
    selector : {"causal", "blanket", "mrmr", "migs"}
    use_effects : bool, default True
        False leaves out the terms whose role is "effect", so that the model still holds when their
        mechanism changes. Undecided terms stay.
    **options
        Those of `robustsel.select` and of `SVR`.

    Examples
    --------
    >>> import robustsel as rs
    >>> rs.CausalSVR.from_formula("y ~ .", rs.datasets.causal_network()).fit().selected
    ['x2', 'x3', 'x4']
    """

    _title = "Causal SVR"
    _Options = CausalOptions
    _Result = CausalResult

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[CausalKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[CausalKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[CausalKeywords]) -> CausalResult: ...

    @classmethod
    def _fit_kept(
        cls, sample: Sample, options: CausalOptions, tuned: Any, pilot: KnownKernel | None
    ) -> KernelFit:
        if tuned:
            return _refit(sample, options, tuned)
        selection, executor = select_terms(sample, options), options.executor
        problem = problem_for(sample, options, selection.columns(sample, options.use_effects))
        validation = make_validation(problem, sample, options.cv, options.seed)
        if options.grid.searches:
            in_fold = partial(_fold_problem, sample, options, validation.rows)
            own = executor.map(in_fold, validation.folds, "selection in folds")
            validation = replace(validation, own=own)
        fit = fit_svr(problem, tune(validation, options.grid, executor))
        return CausalFit(**vars(fit), selection=selection)


def _refit(sample: Sample, options: CausalOptions, fit: CausalFit) -> KernelFit:
    problem = problem_for(
        sample, options, select_terms(sample, options).columns(sample, options.use_effects)
    )
    params = fit.tuned.params
    if not isinstance(options.gamma, float):
        gamma = params.kernel.gamma * (max(len(fit.selected), 1) / max(problem.Z.shape[1], 1))
        params = replace(params, kernel=replace(params.kernel, gamma=gamma))
    return fit_svr(problem, replace(fit.tuned, params=params))


def _fold_problem(
    sample: Sample, options: CausalOptions, rows: np.ndarray, fold: Fold
) -> SVRProblem:
    """The inputs that the fold's training rows select, on all validation rows."""
    train = rows[fold[0]]
    sample = refilled(sample, train)
    selection = select_terms(sample.take(train), options.within(train, len(sample.y)))
    return problem_for(sample, options, selection.columns(sample, options.use_effects)).take(rows)
