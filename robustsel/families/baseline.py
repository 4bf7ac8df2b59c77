"""Families in which a learned baseline takes the intercept's place, such as cuts or a hazard."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..core.sample import Sample
from .family import CodedFamily, Family
from .law import Array

_STEP = 1e-4  # of the linear predictor, for central differences
CLEAR_DEPARTURE = 4.0  # the normal score from which a column's effect is clearly not constant


@dataclass(frozen=True)
class BaselineFamily(CodedFamily):
    """The loss is the profile likelihood: every evaluation first fits the baseline.

    The solvers therefore need not know of it. Their curvature ignores that the baseline moves,
    which only makes their steps a little short.
    """

    has_baseline = True

    rows: tuple[Sample, Array] | None = None  # with their weights. Without them it stays fixed

    @abstractmethod
    def baseline(self, y: Array, eta: Array, w: Array, counts: Array) -> dict[str, Array]:
        """The likeliest one under the weights `w`, as a part of `learned`."""

    @abstractmethod
    def at_baseline(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """`derivatives`, at the baseline that has been learned."""

    def refitted(self, sample: Sample, eta: Array, w: Array) -> Self:
        found = self.baseline(sample.y, eta, w, sample.counts * (w > 0))
        return replace(self, learned={**self.learned, **found}, rows=None)

    def for_rows(self, sample: Sample, v: Array, alpha: float) -> Family:
        return replace(self, rows=(sample, sample.w * v))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        if self.rows is None:
            return self.at_baseline(y, eta)
        return self.refitted(self.rows[0], eta, self.rows[1]).at_baseline(y, eta)

    def information(self, y: Array, eta: Array) -> Array:
        return self.derivatives(y, eta)[2]

    def eased(self, y: Array, eta: Array, null: Array, share: float) -> tuple[Array, ...]:
        """A coded response cannot be mixed with its mean, so the slopes get a ridge instead."""
        loss, score, curvature = self.derivatives(y, eta)
        return loss + share * (eta - null) ** 2 / 2, score - share * (eta - null), curvature + share

    def influence(self, y: Array, eta: Array, w: Array, A: Array) -> Array:
        """(rows, columns), each row's pull on the slopes of `A`, through the baseline too.

        The columns of `A` are orthonormal under the curvature. By the envelope theorem, a row's
        efficient score is the slope of its own loss at the best baseline.
        """
        scores, hessian = np.empty(A.shape), np.empty((A.shape[1],) * 2)
        for j, column in enumerate(A.T):
            step = _STEP / np.abs(column).max()
            up, down = (self.derivatives(y, eta + side * step * column) for side in (1, -1))
            scores[:, j] = w * (down[0] - up[0]) / (2 * step)
            hessian[j] = (w * (down[1] - up[1])) @ A / (2 * step)
        return scores @ np.linalg.pinv((hessian + hessian.T) / 2, 1e-7, hermitian=True)

    def learn(self, sample: Sample, eta: Array, v: Array) -> dict[str, Array]:
        return self.baseline(sample.y, eta, sample.w * v, sample.counts * (v > 0))

    def resid(self, y: Array, eta: Array) -> Array:
        return self.derivatives(y, eta)[1]

    def null_intercept(self, sample: Sample, w: Array) -> float:
        return -float(np.average(sample.predictor(0, None), weights=w))

    def dispersion(self, sample: Sample, eta: Array, v: Array, df: float) -> float:
        return 1.0

    def can_separate(self) -> bool:
        return True

    def check_offset(self, sample: Sample, offset: Array, label: str) -> list[str]:
        return super().check_offset(sample, offset - np.median(offset), label)

    def on_link_scale(self, label: Any) -> Any:
        return f"log {self.ratio} of {label}"


def departures(tested: Array, nuisance: Array) -> Array:
    """Normal scores for the columns of (rows, tests), by Neyman's (1959) C(alpha) test.

    The rows' `nuisance` scores are regressed out, so the fit need not be unpenalised.
    """
    nuisance = nuisance / (np.linalg.norm(nuisance, axis=0) + 1e-300)
    left = tested - nuisance @ np.linalg.lstsq(nuisance, tested, 1e-9)[0]
    sizes = np.linalg.norm(left, axis=0) + 1e-6 * np.linalg.norm(tested, axis=0) + 1e-300
    return left.sum(axis=0) / sizes
