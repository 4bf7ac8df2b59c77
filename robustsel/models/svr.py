"""Support vector regression."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

import numpy as np

from ..core.folds import folds_within
from ..core.sample import Sample
from ..exceptions import InputError
from ..results.svr import SVRResult
from ..svr.kernel_matrix import Kernel
from ..svr.problem import SVRProblem, make_problem, refuse_many_rows
from ..svr.row_weights import KnownKernel, kernel_weights
from ..svr.tuning import Grid, KernelFit, fit_svr, make_validation, tune
from .base import Model, R
from .keywords import SVRKeywords
from .options import Candidates, Options


@dataclass(frozen=True)
class SVROptions(Options):
    method = "svr"

    cv: Any = 5
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    C: Candidates = None
    gamma: Candidates = None
    epsilon: Candidates = None
    degree: int | None = None
    coef0: float | None = None
    cache_size: float = 512
    robust: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._numbers("C", 0, ends="()")
        self._numbers("gamma", 0, ends="()")
        self._numbers("epsilon", 0)
        self._number("degree", 1, 20, whole=True)
        self._number("coef0", 0)
        self._number("cache_size", 0, ends="()")
        if self.kernel != "poly" and (self.degree, self.coef0) != (None, None):
            raise InputError("degree and coef0 need kernel='poly'.")

    @property
    def grid(self) -> Grid:
        coef0 = float(self.standardize) if self.coef0 is None else self.coef0
        C, gamma, epsilon = (
            None if v is None else np.atleast_1d(v) for v in (self.C, self.gamma, self.epsilon)
        )
        gamma = np.ones(1) if self.kernel == "linear" else gamma
        return Grid(Kernel(self.kernel, 1.0, self.degree or 3, coef0), C, gamma, epsilon)


Opt = TypeVar("Opt", bound=SVROptions)


class KernelModel(Model[Opt, R]):
    """The base class of the kernel methods, which fit the rows that their weights keep."""

    @classmethod
    def _fit(cls, sample: Sample, options: Opt) -> Any:
        return cls._weighted(sample, options, None)

    @classmethod
    def _refit_tuned(cls, sample: Sample, options: Opt, fit: Any) -> Any:
        return cls._weighted(sample, options, fit)

    @classmethod
    def _weighted(cls, sample: Sample, options: Opt, tuned: Any) -> KernelFit:
        refuse_many_rows(sample)
        if not options.robust:
            return cls._fit_kept(sample, options, tuned, None)
        learned, kernel = kernel_weights(sample, options.seed, options.executor.track)
        found, noise = learned.weights, learned.model.noise
        v = found.v if cls._takes_soft_weights(options) else (found.v > 0) * 1.0
        if np.count_nonzero(v) < 3 or len(np.unique(sample.units[v > 0])) < 2:
            v = np.ones(len(v))
        rows = np.flatnonzero(v)
        part = replace(sample.take(rows), w=(sample.w * v)[rows])
        options = replace(options, cv=folds_within(options.cv, rows, len(v)))
        fit = cls._fit_kept(part, options, tuned, kernel)
        return replace(
            fit, row_weights=v, outliers=v == 0, scores=found.score, noise=noise.traits(),
            cutoff=learned.cutoff, converged=fit.converged and learned.settled.converged,
            outlier_model=learned.model,
        )  # fmt: skip

    @classmethod
    def _takes_soft_weights(cls, options: Opt) -> bool:
        """An epsilon-insensitive loss bounds a row's pull by itself."""
        return False

    @classmethod
    def _fit_kept(
        cls, sample: Sample, options: Opt, tuned: Any, pilot: KnownKernel | None
    ) -> KernelFit:
        """Fit with the settings of the earlier fit `tuned`, or if that is None find them."""
        raise NotImplementedError


class SVR(KernelModel[SVROptions, SVRResult[KernelFit]]):
    """Epsilon support vector regression (Vapnik 1995), tuned by cross-validation.

    Minimises ``|f|^2 / 2 + C sum(w max(|r| - epsilon, 0))`` over the kernel's functions f.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors.
    kernel : {"rbf", "linear", "poly"}
        ``exp(-gamma |a - b|^2)``, ``a'b`` or ``(gamma a'b + coef0)^degree``.
    C, gamma, epsilon : float or sequence, optional
        A value, or candidates; left out, each is tuned. They refer to x scaled by its sd and y by
        its MAD, or with ``standardize=False`` to the raw data, as in LIBSVM.
    degree, coef0 : optional
        Of the polynomial kernel: 3, and 1 (0 with ``standardize=False``).
    cache_size : float, default 512
        Megabytes for the kernel matrix. A larger one is computed by rows, as they are needed.
    robust : bool, default True
        Whether to learn row weights, and fit without the rows that are more likely errors than
        noise. False gives LIBSVM's fit.
    **options
        Those of every method; see `robustsel.fit`. `cv` defaults to 5.

    Examples
    --------
    >>> import numpy as np, robustsel as rs
    >>> x = np.linspace(0, 6, 100)
    >>> rs.SVR(np.sin(x), x).fit().predict(np.array([[np.pi / 2]])).round(1).tolist()
    [1.0]
    """

    _title = "SVR"
    _Options = SVROptions
    _Result = SVRResult

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[SVRKeywords]): ...
        @classmethod
        def from_formula(cls, formula: str, data: Any, **options: Unpack[SVRKeywords]) -> Self: ...
        def fit(self, **options: Unpack[SVRKeywords]) -> SVRResult[KernelFit]: ...

    @classmethod
    def _fit_kept(
        cls, sample: Sample, options: SVROptions, tuned: Any, pilot: KnownKernel | None
    ) -> KernelFit:
        problem = problem_for(sample, options)
        if tuned:
            return fit_svr(problem, tuned.tuned)
        validation = make_validation(problem, sample, options.cv, options.seed)
        return fit_svr(problem, tune(validation, options.grid, options.executor))


def problem_for(sample: Sample, options: SVROptions, among: np.ndarray | None = None) -> SVRProblem:
    return make_problem(sample, options.standardize, options.kernel, options.cache_size, among)
