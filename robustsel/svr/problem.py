"""An SVR problem in scaled coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import quantile, root_mean_square, spread
from ..exceptions import InputError
from .kernel_matrix import Kernel, Source, kernel_source
from .smo import Dual, solve_dual

MAX_ROWS = 1_000_000
WILD_CELL = 20.0  # in robust scales: such a cell has no part in its column's mean and sd


@dataclass(frozen=True)
class Coordinates:
    """From the design's columns to the kernel's inputs, and from its output to the response."""

    columns: np.ndarray
    centre: np.ndarray
    divisor: np.ndarray
    rotation: np.ndarray | None
    offset: float
    y_scale: float

    def inputs(self, X: np.ndarray) -> np.ndarray:
        Z = (X[:, self.columns] - self.centre) / self.divisor
        return Z if self.rotation is None else Z @ self.rotation


@dataclass(frozen=True)
class SVRParams:
    kernel: Kernel
    C: float
    epsilon: float


@dataclass(frozen=True)
class SVRProblem:
    Z: np.ndarray
    y: np.ndarray
    w: np.ndarray
    coordinates: Coordinates
    y_size: float  # the spread of y: 1 if it was standardised
    megabytes: float
    weight_type: str
    weight_unit: float  # as in LIBSVM, a row's bound is C times its weight as the user gave it

    @property
    def tol(self) -> float:
        """LIBSVM's 0.001, unless the response is on a scale where that means nothing."""
        return float(np.clip(1e-3, 1e-6 * self.y_size, 1e-3 * self.y_size))

    @property
    def variances(self) -> np.ndarray:
        u = self.w / self.w.sum()
        return u @ (self.Z - u @ self.Z) ** 2

    def take(self, rows: np.ndarray) -> "SVRProblem":
        return replace(self, Z=self.Z[rows], y=self.y[rows], w=self.w[rows])

    def source(self, kernel: Kernel, inputs: np.ndarray | slice = slice(None)) -> Source:
        return kernel_source(kernel, self.Z[:, inputs], self.megabytes)

    def solve(self, source: Source, params: SVRParams, w: np.ndarray) -> Dual:
        return solve_dual(source, self.y, params.C * self.weight_unit * w, params.epsilon, self.tol)


def refuse_many_rows(sample: Sample) -> None:
    if len(sample.y) > MAX_ROWS:
        raise InputError(f"SVR takes at most {MAX_ROWS:,} rows; fit it to a sample of them.")


def make_problem(
    sample: Sample, standardize: bool, kind: str, megabytes: float, among: np.ndarray | None = None
) -> SVRProblem:
    """Scale x by its sd and y by its MAD, if asked to. The inputs are the varying `among`."""
    refuse_many_rows(sample)
    columns = np.flatnonzero(replace(sample, intercept=True).varying)
    columns = columns if among is None else np.intersect1d(columns, among)
    X, w = sample.X[:, columns], sample.w
    centre, divisor = _moments(X, w) if standardize else (w @ X / w.sum(), np.ones(len(columns)))
    if kind == "poly" and not standardize:
        centre[:] = 0  # the other kernels give the same fit either way
    offset = float(quantile(sample.y, w))
    size = float(spread(sample.y[:, None] - offset, w)[0]) or 1.0
    y_scale = size if standardize else 1.0
    coordinates = Coordinates(columns, centre, divisor, None, offset, y_scale)
    y = (sample.y - offset) / y_scale
    return SVRProblem(
        coordinates.inputs(sample.X),
        y,
        w,
        coordinates,
        size / y_scale,
        megabytes,
        sample.weight_type,
        sample.weight_unit,
    )


def _moments(X: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and sd, without the few wild cells that would flatten all the others."""
    u, gaps = w / w.sum(), X - (middle := quantile(X, w))
    reach = WILD_CELL * np.maximum(spread(gaps, w, reach=0.99), quantile(np.abs(gaps), w, 0.95) / 2)
    gaps[(np.abs(gaps) > reach) & (reach > 0)] = 0
    shift = u @ gaps
    return middle + shift, root_mean_square(gaps - shift, u)
