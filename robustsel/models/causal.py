"""Causal feature selection, then an SVR."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..results.causal import CausalResult
from ..solvers.machine import Problem
from ..solvers.sample import Sample
from ..tuning.folds import Fold
from ..tuning.selection import CausalFit
from ..tuning.svr import KernelFit, fit_svr, tune, validation
from ..tuning.work import QUIET
from .base import Model
from .selection import SelectOptions
from .svr import SVROptions


@dataclass(frozen=True)
class CausalOptions(SelectOptions, SVROptions):
    method = "causal"
    title = "Causal SVR"

    def solve(self, sample: Sample) -> CausalFit:
        selection = self.select(sample, self.work)
        problem = self.pose(sample, selection.columns(sample))
        check = validation(problem, self.cv, self.seed)
        if self.grid.searches:
            own = self.work.map(
                partial(self._fold_problem, sample, check.rows), check.folds, "selection in folds"
            )
            check = replace(check, own=own)
        fit = fit_svr(problem, tune(check, self.grid, self.work))
        return CausalFit(**vars(fit), selection=selection)

    def solve_like(self, sample: Sample, fit: CausalFit) -> KernelFit:
        problem = self.pose(sample, self.select(sample, self.work).columns(sample))
        tuned, kernel = fit.tuned, fit.tuned.setting.kernel
        if not isinstance(self.gamma, float):
            ratio = max(len(fit.selected), 1) / max(problem.Z.shape[1], 1)
            setting = replace(tuned.setting, kernel=replace(kernel, gamma=kernel.gamma * ratio))
            tuned = replace(tuned, setting=setting)
        return fit_svr(problem, tuned)

    def _fold_problem(self, sample: Sample, rows: np.ndarray, fold: Fold) -> Problem:
        """The inputs that the fold's training rows select, on all validation rows."""
        train = rows[fold[0]]
        selection = self.within(train, len(sample.y)).select(sample.take(train), QUIET)
        return self.pose(sample, selection.columns(sample)).take(rows)


class CausalSVR(Model[CausalResult]):
    """Causal feature selection (Chen Yiming), then a tuned SVR on what it keeps.

    Keeps the terms that no subset of the others separates from the response, by kernel tests of
    conditional independence, and minimises `SVR`'s objective on them. With no term left, the
    model is a constant. Cross-validation repeats the selection in each fold.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors.
    selector : {"causal", "blanket", "mrmr", "migs"}
    **options
        Those of `robustsel.select` and of `SVR`.

    Examples
    --------
    >>> import robustsel as rs
    >>> rs.CausalSVR.from_formula("y ~ .", rs.datasets.causal_network()).fit().selected
    ['x2', 'x3', 'x4']
    """

    _Options = CausalOptions
    _Result = CausalResult
