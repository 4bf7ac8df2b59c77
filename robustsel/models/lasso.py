"""The ordinary lasso."""

from dataclasses import dataclass

from ..solvers.least_squares import LeastSquares
from ..solvers.path import PathSolver
from ..solvers.sample import Sample
from ..solvers.scaled import scale_sample
from ..tuning.work import Work
from .linear import LinearModel, LinearOptions


@dataclass(frozen=True)
class LassoOptions(LinearOptions):
    method = "lasso"
    title = "LASSO"

    def solver(self, sample: Sample, work: Work) -> PathSolver:
        return LeastSquares(scale_sample(sample, self.standardize, robust=False))


class Lasso(LinearModel):
    """The lasso (Tibshirani 1996) and the elastic net. Not robust.

    With row weights w that sum to W, minimises, as glmnet and scikit-learn scale it,
    ``sum(w r^2) / (2 W) + lam (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2)``.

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

    _Options = LassoOptions
