"""The ordinary lasso."""

from dataclasses import dataclass

from ..core.parallel import Progress
from ..inference.unpenalised import plain_solver
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample
from .bounded import AnyStorageModel, BoundedOptions


@dataclass(frozen=True)
class LassoOptions(BoundedOptions):
    method = "lasso"
    least_squares = True


class Lasso(AnyStorageModel[LassoOptions]):
    """The lasso (Tibshirani 1996) and the elastic net. Not robust.

    With row weights w that sum to W, minimises, as glmnet and scikit-learn scale it,
    ``sum(w r^2) / (2 W) + lam (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2)``. With a `family`,
    each row's deviance takes the place of ``r^2``.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors; the intercept is added.
    **options
        Those of all linear methods; see `robustsel.fit`.

    Examples
    --------
    >>> import robustsel as rs
    >>> rs.Lasso.from_formula("stack_loss ~ .", rs.datasets.stackloss()).fit(lam=1).selected
    ['air_flow', 'water_temp']
    """

    _title = "LASSO"
    _Options = LassoOptions

    @classmethod
    def _solver(
        cls, data: StandardizedSample, options: LassoOptions, progress: Progress
    ) -> PathSolver:
        return plain_solver(data, options.factor)

    @classmethod
    def _scales_robustly(cls, options: LassoOptions) -> bool:
        return False
