"""The lasso with absolute loss, or any quantile's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..exceptions import InputError
from ..solvers.path import PathSolver
from ..solvers.quantile import Quantile
from ..solvers.sample import Sample
from ..solvers.scaled import scale_sample
from ..tuning.lam import LinearFit
from ..tuning.work import Work
from .linear import LinearModel, LinearOptions


@dataclass(frozen=True)
class AbsoluteLossOptions(LinearOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty == "group":
            raise InputError(
                f"penalty='group' is not supported by method={self.method!r}. "
                "Use it with 'awlasso', 'lasso' or 'sparse_lts'."
            )


@dataclass(frozen=True)
class LADLassoOptions(AbsoluteLossOptions):
    method = "lad_lasso"
    title = "LAD-LASSO"

    quantile: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._number("quantile", 0, 1, ends="()")

    def solver(self, sample: Sample, work: Work) -> PathSolver:
        data = scale_sample(sample, self.standardize, robust=True)
        return Quantile(data, self.quantile, np.ones(len(sample.y)), self.penalty_factor)

    def facts(self, fit: LinearFit) -> dict[str, Any]:
        return {"Quantile": self.quantile, **super().facts(fit)}


class LADLasso(LinearModel):
    """The LAD-LASSO (Wang, Li and Jiang 2007), solved exactly. Resists outliers in y, not in x.

    Minimises ``sum(w |r|) / sum(w) + lam |b|_1``, on columns scaled by their MAD.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors; the intercept is added.
    quantile : float, default 0.5
        Other quantiles replace ``|r|`` by twice their check loss.
    **options
        Those of all linear methods, except ``penalty="group"``; see `robustsel.fit`.

    Examples
    --------
    >>> import robustsel as rs
    >>> model = rs.LADLasso.from_formula("stack_loss ~ .", rs.datasets.stackloss())
    >>> model.fit(lam=0).params.round(3).tolist()
    [-39.69, 0.832, 0.574, -0.061]
    """

    _Options = LADLassoOptions
