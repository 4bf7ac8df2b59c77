"""LAD-LASSO with rows weighted down by their leverage."""

from dataclasses import dataclass

import numpy as np

from ..core.parallel import Progress
from ..outliers.distances import robust_distances
from ..solvers.losses import QuantileLoss
from ..solvers.path import PathSolver
from ..solvers.quantile import QuantileSolver
from ..solvers.standardize import StandardizedSample
from .lad_lasso import AbsoluteLossOptions
from .linear import LinearModel


@dataclass(frozen=True)
class WLADLassoOptions(AbsoluteLossOptions):
    method = "wlad_lasso"


class WLADLasso(LinearModel[WLADLassoOptions]):
    """The weighted LAD-LASSO (Arslan 2012). Resists outliers in y, and moderate ones in x.

    Minimises ``sum(v |r|) / sum(v) + lam |b|_1`` with ``v = min(1, p / d^2)``, where d is a robust
    distance in the p continuous columns. Dummies are left out of d, and from a quarter as many
    columns as rows, so are correlations.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors; the intercept is added.
    **options
        Those of all linear methods, except ``penalty="group"``; see `robustsel.fit`.

    Examples
    --------
    >>> import robustsel as rs
    >>> result = rs.WLADLasso.from_formula("y ~ .", rs.datasets.contaminated().data).fit()
    >>> result.selected[:4]
    ['x1', 'x2', 'x3', 'x4']
    """

    _title = "WLAD-LASSO"
    _Options = WLADLassoOptions

    @classmethod
    def _solver(
        cls, data: StandardizedSample, options: WLADLassoOptions, progress: Progress
    ) -> PathSolver:
        distances = robust_distances(data.sample.X, data.sample.w)
        v = 1 / np.maximum(distances.squared / max(len(distances.metric.columns), 1), 1)
        return QuantileSolver(data, QuantileLoss(0.5), v, options.factor)

    @classmethod
    def _quantile(cls, options: WLADLassoOptions) -> float:
        return 0.5
