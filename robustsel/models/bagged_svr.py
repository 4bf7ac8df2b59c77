"""Attribute-weighted bagging of SVRs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy as np

from ..core.sample import Sample
from ..design.design import Design
from ..exceptions import InputError
from ..results.bagged_svr import BaggedSVRResult
from ..svr.attributes import principal_components
from ..svr.bagging import BaggedFit, BaggingPlan, fit_bagged
from ..svr.problem import SVRProblem
from ..svr.tuning import make_validation, tune
from .base import Model
from .options import Candidates
from .svr import SVRKeywords, SVROptions, problem_for


class BaggedSVRKeywords(SVRKeywords, total=False):
    weighting: Literal["svr", "pca", "linear_svr", "uniform"]
    subset_size: Candidates
    n_estimators: int
    bootstrap: bool


@dataclass(frozen=True)
class BaggedSVROptions(SVROptions):
    method = "bagged_svr"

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

    def resolve(self, design: Design) -> Self:
        count = len(design.spec.labels if self.weighting == "pca" else design.spec.terms)
        if self.subset_size is not None and np.max(self.subset_size) > count:
            raise InputError(f"subset_size must be at most {count}, the number of attributes.")
        return super().resolve(design)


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

    _title = "Bagged SVR"
    _Options = BaggedSVROptions
    _Result = BaggedSVRResult

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[BaggedSVRKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[BaggedSVRKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[BaggedSVRKeywords]) -> BaggedSVRResult: ...

    @classmethod
    def _fit(cls, sample: Sample, options: BaggedSVROptions) -> BaggedFit:
        problem, groups = _attributes(sample, options)
        validation = make_validation(problem, sample, options.cv, options.seed)
        tuned = tune(validation, options.grid, options.executor)
        # Averaging cuts the variance, so members often do best with less regularisation.
        plan = _plan(options, options.subset_size, (1.0, 4.0) if options.C is None else (1.0,))
        return fit_bagged(problem, groups, tuned, plan, validation, options.executor)

    @classmethod
    def _refit_tuned(cls, sample: Sample, options: BaggedSVROptions, fit: BaggedFit) -> BaggedFit:
        plan = _plan(options, fit.size, (fit.C_factor,))
        return fit_bagged(*_attributes(sample, options), fit.tuned, plan, None, options.executor)


def _attributes(sample: Sample, options: BaggedSVROptions) -> tuple[SVRProblem, np.ndarray]:
    """The problem, and the attribute that each of its inputs belongs to."""
    problem = problem_for(sample, options)
    if options.weighting != "pca":
        return problem, sample.groups[problem.coordinates.columns]
    problem = principal_components(problem)
    return problem, np.arange(problem.Z.shape[1])


def _plan(options: BaggedSVROptions, size: Any, C_factors: tuple[float, ...]) -> BaggingPlan:
    sizes = None if size is None else np.atleast_1d(size)
    members, rescale = options.n_estimators, not isinstance(options.gamma, float)
    return BaggingPlan(
        options.weighting, sizes, members, options.bootstrap, rescale, options.seed, C_factors
    )
