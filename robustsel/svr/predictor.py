"""One or more fitted SVRs, as they predict."""

from dataclasses import dataclass

import numpy as np

from .kernel_matrix import Kernel
from .problem import Coordinates, SVRProblem
from .smo import Dual


@dataclass(frozen=True)
class Member:
    kernel: Kernel
    inputs: np.ndarray
    support: np.ndarray  # rows of the predictor's support vectors
    dual: np.ndarray
    bias: float
    share: float


@dataclass(frozen=True)
class SVRPredictor:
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
