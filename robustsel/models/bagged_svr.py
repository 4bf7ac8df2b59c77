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
from ..svr.learned import STYLES, fit_learned, learn_attributes
from ..svr.problem import SVRProblem, make_problem
from ..svr.row_weights import KnownKernel
from ..svr.tuning import MAX_LEARNING_ROWS, make_validation, tune
from .keywords import BaggedSVRKeywords
from .options import Candidates
from .svr import KernelModel, SVROptions, problem_for

_OF_DRAWN_MEMBERS = "subset_size", "bootstrap", "kernel", "C", "gamma", "epsilon", "standardize"


@dataclass(frozen=True)
class BaggedSVROptions(SVROptions):
    method = "bagged_svr"

    weighting: Literal["learned", "svr", "pca", "linear_svr", "uniform", "relevance"] = "learned"
    subset_size: Candidates = None
    n_estimators: int | None = None
    bootstrap: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_estimators is None:
            self._set("n_estimators", self.members)
        self._numbers("subset_size", 1, whole=True)
        self._number("n_estimators", 1, whole=True)
        for name in () if self.draws else _OF_DRAWN_MEMBERS:
            if not np.array_equal(getattr(self, name), getattr(BaggedSVROptions, name)):
                raise InputError(
                    f"{name} is an option of the paper's ensemble, and not of the default's "
                    "learned kernels. For that ensemble, also pass weighting='svr'."
                )

    @property
    def members(self) -> int:
        return self.n_estimators or (50 if self.draws else len(STYLES))

    @property
    def draws(self) -> bool:
        """Whether the members draw attributes, as in the paper, or weight them in their kernels."""
        return self.weighting != "learned"

    def resolve(self, design: Design) -> Self:
        count = len(design.spec.labels if self.weighting == "pca" else design.spec.terms)
        if self.subset_size is not None and np.max(self.subset_size) > count:
            raise InputError(f"subset_size must be at most {count}, the number of attributes.")
        return super().resolve(design)


class BaggedSVR(KernelModel[BaggedSVROptions, BaggedSVRResult]):
    """Attribute-weighted bagged SVR: an ensemble for curves and interactions.

    By default the members are least-squares SVRs, which minimise ``|f|^2 + C sum(w v r^2)``. Their
    kernels learn a weight for each attribute, and those that carry nothing are left out. In Meng's
    (2017) ensemble, each member minimises `SVR`'s objective on `subset_size` attributes, drawn
    without replacement with probability proportional to their weight. A factor is one attribute.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors.
    weighting : {"learned", "svr", "pca", "linear_svr", "uniform", "relevance"}
        All but the first give the paper's ensemble. "svr" is ``|sum(dual coefficient * support
        vector)|`` of one SVR on all attributes, and "linear_svr" the same with a linear kernel.
        "pca" draws principal components by variance, and "relevance" draws by the weights that the
        default learns. Only that ensemble takes `subset_size`, `bootstrap`, `kernel`, `C`, `gamma`,
        `epsilon` and ``standardize=False``.
    subset_size : int or sequence, optional
        A size, or candidates. Left out, up to seven sizes are compared by `cv`.
    n_estimators : int, optional
        3 by default, and 50 in the paper's ensemble.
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
    >>> rs.BaggedSVR.from_formula("y ~ .", data).fit().feature_weights.idxmax()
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
    def _takes_soft_weights(cls, options: BaggedSVROptions) -> bool:
        return not options.draws

    @classmethod
    def _fit_kept(
        cls, sample: Sample, options: BaggedSVROptions, tuned: Any, pilot: KnownKernel | None
    ) -> BaggedFit:
        weights, seed, executor = None, options.seed, options.executor
        if options.weighting in ("learned", "relevance"):
            problem = make_problem(sample, True, "rbf", options.cache_size)
            groups = sample.term_of[problem.coordinates.columns]
            validation = make_validation(problem, sample, options.cv, seed, MAX_LEARNING_ROWS)
            start = pilot.start(problem.coordinates) if pilot else None
            members = options.members
            if not options.draws:
                return fit_learned(problem, groups, validation, members, seed, start, executor)
            attribute = np.unique(groups, return_inverse=True)[1]
            weights = learn_attributes(validation, attribute, len(sample.y), seed, start).weights
        problem, groups = _attributes(sample, options)
        if tuned:
            plan = _plan(options, tuned.size, (tuned.C_factor,), weights)
            return fit_bagged(problem, groups, tuned.tuned, plan, None, executor)
        validation = make_validation(problem, sample, options.cv, seed)
        # Averaging cuts the variance, so members often do best with less regularisation.
        factors = (1.0, 4.0) if options.C is None else (1.0,)
        plan = _plan(options, options.subset_size, factors, weights)
        settings = tune(validation, options.grid, executor)
        return fit_bagged(problem, groups, settings, plan, validation, executor)


def _attributes(sample: Sample, options: BaggedSVROptions) -> tuple[SVRProblem, np.ndarray]:
    """The problem, and the attribute that each of its inputs belongs to."""
    problem = problem_for(sample, options)
    if options.weighting != "pca":
        return problem, sample.term_of[problem.coordinates.columns]
    problem = principal_components(problem)
    return problem, np.arange(problem.Z.shape[1])


def _plan(
    options: BaggedSVROptions, size: Any, C_factors: tuple[float, ...], weights: np.ndarray | None
) -> BaggingPlan:
    sizes = None if size is None else np.atleast_1d(size)
    members, rescale = options.members, not isinstance(options.gamma, float)
    return BaggingPlan(
        options.weighting,
        sizes,
        members,
        options.bootstrap,
        rescale,
        options.seed,
        C_factors,
        weights,
    )
