"""Support vector regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..exceptions import InputError
from ..results.svr import SVRResult
from ..solvers.kernel_matrix import Kernel
from ..solvers.machine import Problem, pose
from ..solvers.sample import Sample
from ..tuning.svr import Grid, KernelFit, fit_svr, tune, validation
from .base import Model
from .options import Options


@dataclass(frozen=True)
class SVROptions(Options):
    method = "svr"
    title = "SVR"

    cv: Any = 5
    kernel: str = "rbf"
    C: Any = None
    gamma: Any = None
    epsilon: Any = None
    degree: Any = None
    coef0: Any = None
    cache_size: float = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choice("kernel", ("rbf", "linear", "poly"))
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

    def pose(self, sample: Sample, among: np.ndarray | None = None) -> Problem:
        return pose(sample, self.standardize, self.kernel, self.cache_size, among)

    def solve(self, sample: Sample) -> KernelFit:
        problem = self.pose(sample)
        return fit_svr(problem, tune(validation(problem, self.cv, self.seed), self.grid, self.work))

    def solve_like(self, sample: Sample, fit: Any) -> KernelFit:
        return fit_svr(self.pose(sample), fit.tuned)


class SVR(Model[SVRResult]):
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
    **options
        Those of every method; see `robustsel.fit`. `cv` defaults to 5.

    Examples
    --------
    >>> import numpy as np, robustsel as rs
    >>> x = np.linspace(0, 6, 100)
    >>> rs.SVR(np.sin(x), x).fit().predict(np.array([[np.pi / 2]])).round(1).tolist()
    [1.0]
    """

    _Options = SVROptions
    _Result = SVRResult
