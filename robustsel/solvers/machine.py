"""An SVR problem in scaled coordinates, and the fitted machines that predict from it."""

from dataclasses import dataclass, replace

import numpy as np

from ..exceptions import InputError
from .kernel_matrix import Kernel, Source, kernel_source
from .sample import Sample
from .scales import quantile, spread
from .svr import Dual, solve_dual

MAX_ROWS = 1_000_000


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
class Setting:
    kernel: Kernel
    C: float
    epsilon: float


@dataclass(frozen=True)
class Problem:
    Z: np.ndarray
    y: np.ndarray
    w: np.ndarray
    coordinates: Coordinates
    y_size: float  # the spread of y: 1 if it was standardised
    megabytes: float

    @property
    def tol(self) -> float:
        """LIBSVM's 0.001, unless the response is on a scale where that means nothing."""
        return float(np.clip(1e-3, 1e-6 * self.y_size, 1e-3 * self.y_size))

    @property
    def variances(self) -> np.ndarray:
        u = self.w / self.w.sum()
        return u @ (self.Z - u @ self.Z) ** 2

    def take(self, rows: np.ndarray) -> "Problem":
        return replace(self, Z=self.Z[rows], y=self.y[rows], w=self.w[rows])

    def source(self, kernel: Kernel, inputs: np.ndarray | slice = slice(None)) -> Source:
        return kernel_source(kernel, self.Z[:, inputs], self.megabytes)

    def solve(self, source: Source, setting: Setting, w: np.ndarray) -> Dual:
        return solve_dual(source, self.y, setting.C * w, setting.epsilon, self.tol)


def pose(
    sample: Sample, standardize: bool, kind: str, megabytes: float, among: np.ndarray | None = None
) -> Problem:
    """Scale x by its sd and y by its MAD, if asked to. The inputs are the varying `among`."""
    if len(sample.y) > MAX_ROWS:
        raise InputError(f"SVR takes at most {MAX_ROWS:,} rows; fit it to a sample of them.")
    columns = np.flatnonzero(replace(sample, intercept=True).varying)
    columns = columns if among is None else np.intersect1d(columns, among)
    X, w = sample.X[:, columns], sample.w
    centre = w @ X / w.sum()
    divisor = np.sqrt(w @ (X - centre) ** 2 / w.sum()) if standardize else np.ones(len(columns))
    if kind == "poly" and not standardize:
        centre[:] = 0  # the other kernels give the same fit either way
    offset = float(quantile(sample.y, w))
    size = float(spread(sample.y[:, None] - offset, w)[0]) or 1.0
    y_scale = size if standardize else 1.0
    coordinates = Coordinates(columns, centre, divisor, None, offset, y_scale)
    y = (sample.y - offset) / y_scale
    return Problem(coordinates.inputs(sample.X), y, w, coordinates, size / y_scale, megabytes)


@dataclass(frozen=True)
class Member:
    kernel: Kernel
    inputs: np.ndarray
    support: np.ndarray  # rows of the machine's support vectors
    dual: np.ndarray
    bias: float
    share: float


@dataclass(frozen=True)
class Machine:
    """The weighted mean of one or more SVRs, which share their support vectors."""

    coordinates: Coordinates
    support: np.ndarray
    members: list[Member]

    def predict(self, X: np.ndarray) -> np.ndarray:
        Z, total = self.coordinates.inputs(X), np.zeros(len(X))
        for m in self.members:
            support = self.support[np.ix_(m.support, m.inputs)]
            total += m.share * (m.kernel.times(Z[:, m.inputs], support, m.dual) + m.bias)
        return self.coordinates.offset + self.coordinates.y_scale * total


def assemble(problem: Problem, parts: list[tuple[Kernel, np.ndarray, Dual, float]]) -> Machine:
    """A machine from each member's kernel, inputs, solution and share."""
    rows = np.flatnonzero(np.any([dual.beta != 0 for _, _, dual, _ in parts], axis=0))
    members = []
    for kernel, inputs, dual, share in parts:
        own = np.flatnonzero(dual.beta[rows])
        members.append(
            Member(kernel, inputs, own, dual.beta[rows[own]], float(dual.bias), float(share))
        )
    return Machine(problem.coordinates, problem.Z[rows], members)
