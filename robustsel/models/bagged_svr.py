"""Attribute-weighted bagging of SVRs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..design.build import Design
from ..exceptions import InputError
from ..results.bagged_svr import BaggedSVRResult
from ..solvers.attributes import principal_components
from ..solvers.machine import Problem
from ..solvers.sample import Sample
from ..tuning.bagging import BaggedFit, Plan, fit_bagged
from ..tuning.svr import tune, validation
from .base import Model
from .svr import SVROptions


@dataclass(frozen=True)
class BaggedSVROptions(SVROptions):
    method = "bagged_svr"
    title = "Bagged SVR"

    weighting: str = "svr"
    subset_size: Any = None
    n_estimators: int = 50
    bootstrap: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choice("weighting", ("svr", "pca", "linear_svr", "uniform"))
        self._numbers("subset_size", 1, whole=True)
        self._number("n_estimators", 1, whole=True)
        self._flag("bootstrap")

    def on(self, design: Design) -> Self:
        count = len(design.spec.labels if self.weighting == "pca" else design.spec.terms)
        if self.subset_size is not None and np.max(self.subset_size) > count:
            raise InputError(f"subset_size must be at most {count}, the number of attributes.")
        return super().on(design)

    def solve(self, sample: Sample) -> BaggedFit:
        problem, groups = self._attributes(sample)
        check = validation(problem, self.cv, self.seed)
        tuned = tune(check, self.grid, self.work)
        # Averaging cuts the variance, so members often do best with less regularisation.
        plan = self._plan(self.subset_size, (1.0, 4.0) if self.C is None else (1.0,))
        return fit_bagged(problem, groups, tuned, plan, check, self.work)

    def solve_like(self, sample: Sample, fit: BaggedFit) -> BaggedFit:
        plan = self._plan(fit.size, (fit.C_factor,))
        return fit_bagged(*self._attributes(sample), fit.tuned, plan, None, self.work)

    def _attributes(self, sample: Sample) -> tuple[Problem, np.ndarray]:
        problem = self.pose(sample)
        if self.weighting != "pca":
            return problem, sample.groups[problem.coordinates.columns]
        problem = principal_components(problem)
        return problem, np.arange(problem.Z.shape[1])

    def _plan(self, size: Any, C_factors: tuple[float, ...]) -> Plan:
        sizes = None if size is None else np.atleast_1d(size)
        rescale = not isinstance(self.gamma, float)
        return Plan(
            self.weighting, sizes, self.n_estimators, self.bootstrap, rescale, self.seed, C_factors
        )


class BaggedSVR(Model[BaggedSVRResult]):
    """Attribute-weighted bagged SVR (Meng 2017): the mean of SVRs on weighted draws of attributes.

    Each member minimises `SVR`'s objective on `subset_size` attributes, drawn without replacement
    with probability proportional to their weight. A factor's dummies are one attribute.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors.
    weighting : {"svr", "pca", "linear_svr", "uniform"}
        "svr" is ``|sum(dual coefficient * support vector)|`` of one SVR on all attributes, and
        "linear_svr" the same with a linear kernel. "pca" draws principal components by variance.
    subset_size : int or sequence, optional
        A size, or candidates. Left out, up to seven sizes are compared by `cv`.
    n_estimators : int, default 50
    bootstrap : bool, default False
        Also resample the rows for each member, and report the out-of-bag error.
    **options
        Those of `SVR`. A tuned gamma is raised for each member, in inverse proportion to its
        share of the variance, and a tuned C is also tried four times as large. Given values are
        used as they are.

    Examples
    --------
    >>> import robustsel as rs
    >>> data = rs.datasets.contaminated(share=0).data
    >>> rs.BaggedSVR.from_formula("y ~ .", data).fit(n_estimators=10).feature_weights.idxmax()
    'x2'
    """

    _Options = BaggedSVROptions
    _Result = BaggedSVRResult
