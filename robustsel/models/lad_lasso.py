"""The lasso with absolute loss, or any quantile's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from ..core.parallel import Progress
from ..exceptions import InputError
from ..linear.fit import LinearFit
from ..results.linear import LinearResult
from ..solvers.losses import QuantileLoss
from ..solvers.path import PathSolver
from ..solvers.quantile import QuantileSolver
from ..solvers.standardize import StandardizedSample
from .keywords import LADLassoKeywords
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

    quantile: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._number("quantile", 0, 1, ends="()")


class LADLasso(LinearModel[LADLassoOptions]):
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

    _title = "LAD-LASSO"
    _Options = LADLassoOptions

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[LADLassoKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[LADLassoKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[LADLassoKeywords]) -> LinearResult: ...

    @classmethod
    def _solver(
        cls, data: StandardizedSample, options: LADLassoOptions, progress: Progress
    ) -> PathSolver:
        loss, v = QuantileLoss(options.quantile), np.ones(len(data.sample.y))
        return QuantileSolver(data, loss, v, options.factor)

    @classmethod
    def _quantile(cls, options: LADLassoOptions) -> float:
        return options.quantile

    @classmethod
    def _facts(cls, options: LADLassoOptions, fit: LinearFit) -> dict[str, Any]:
        return {"Quantile": options.quantile, **super()._facts(options, fit)}
