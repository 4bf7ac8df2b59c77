"""LAD-LASSO with rows weighted down by their leverage."""

from dataclasses import dataclass

import numpy as np

from ..solvers.distances import robust_distances
from ..solvers.path import PathSolver
from ..solvers.quantile import Quantile
from ..solvers.sample import Sample
from ..solvers.scaled import scale_sample
from ..tuning.work import Work
from .lad_lasso import AbsoluteLossOptions
from .linear import LinearModel


@dataclass(frozen=True)
class WLADLassoOptions(AbsoluteLossOptions):
    method = "wlad_lasso"
    title = "WLAD-LASSO"

    def solver(self, sample: Sample, work: Work) -> PathSolver:
        distances = robust_distances(sample.X, sample.w)
        v = 1 / np.maximum(distances.squared / max(distances.columns, 1), 1)
        data = scale_sample(sample, self.standardize, robust=True)
        return Quantile(data, 0.5, v, self.penalty_factor)


class WLADLasso(LinearModel):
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

    _Options = WLADLassoOptions
