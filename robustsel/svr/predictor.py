"""One or more fitted SVRs, as they predict."""

from dataclasses import dataclass

import numpy as np

from .kernel_matrix import Kernel
from .matern import Matern
from .problem import Coordinates, SVRProblem
from .smo import Dual


@dataclass(frozen=True)
class Member:
    kernel: Kernel | None
    inputs: np.ndarray
    support: np.ndarray  # rows of the predictor's support vectors
    dual: np.ndarray
    bias: float
    share: float
    learned: Matern | None = None  # in place of `kernel`


@dataclass(frozen=True)
class SVRPredictor:
    """The weighted mean of one or more SVRs, which share their support vectors."""

    coordinates: Coordinates
    support: np.ndarray
    members: list[Member]

    def predict(self, X: np.ndarray) -> np.ndarray:
        total = self.scaled(self.coordinates.inputs(X))
        return self.coordinates.offset + self.coordinates.y_scale * total

    def scaled(self, Z: np.ndarray) -> np.ndarray:
        total = np.zeros(len(Z))
        for m in self.members:
            kernel, support = m.learned or m.kernel, self.support[np.ix_(m.support, m.inputs)]
            assert kernel
            total += m.share * (kernel.times(Z[:, m.inputs], support, m.dual) + m.bias)
        return total


def assemble(
    problem: SVRProblem, parts: list[tuple[Kernel, np.ndarray, Dual, float]]
) -> SVRPredictor:
    """A predictor from each member's kernel, inputs, solution and share."""
    rows = np.flatnonzero(np.any([dual.beta != 0 for _, _, dual, _ in parts], axis=0))
    members = []
    for kernel, inputs, dual, share in parts:
        own = np.flatnonzero(dual.beta[rows])
        members.append(
            Member(kernel, inputs, own, dual.beta[rows[own]], float(dual.bias), float(share))
        )
    return SVRPredictor(problem.coordinates, problem.Z[rows], members)
