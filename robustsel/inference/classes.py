"""The unpenalised fit of several classes, and its sandwich errors."""

from dataclasses import dataclass

import numpy as np

from ..core.sample import Sample
from ..solvers.classes import ClassFit, ClassLoss
from ..solvers.standardize import standardize_sample
from .estimates import Estimates, Scores

_LOST = 1e-7  # the share of its information left to a direction in which the classes are separated


@dataclass(frozen=True)
class ClassScores(Scores):
    """Its `coef` is (1 + columns, classes - 1), the log odds against the first class."""

    loss: ClassLoss | None = None  # whose columns are orthonormal
    at: ClassFit | None = None
    to_basis: np.ndarray | None = None  # (1 + columns, 1 + basis), gives `coef` from those

    def estimates(self, contrasts: np.ndarray | None = None) -> Estimates:
        """Each row of `contrasts` must be repeated for every class but the first."""
        loss, at, to_basis = self.loss, self.at, self.to_basis
        assert loss and at and to_basis is not None
        C, part = loss.contrasts, self.sample
        asked = np.eye(len(self.coef))
        if contrasts is not None:
            asked = np.pad(contrasts[:: len(C)], [(0, 0), (1, 0)])
        wanted = np.kron(asked @ to_basis, (C[:, 1:] - C[:, :1]).T)
        size = np.linalg.norm(wanted, axis=1) + 1e-300
        wanted /= size[:, None]

        A = np.c_[np.full(len(loss.w), loss.w.sum() ** -0.5), loss.Z]
        values, vectors = np.linalg.eigh(loss.hessian(at, A))
        values, vectors = values[values > _LOST], vectors[:, values > _LOST]
        stray = np.linalg.norm(wanted - wanted @ vectors @ vectors.T, axis=1) > 1e-2
        # A combination of collinear columns is only known if it is one of the rows'.
        X = np.c_[np.ones(len(A)), part.X]
        missed = np.abs(asked - asked @ to_basis @ ((A.T * loss.w) @ X))
        sizes = np.linalg.norm(X, axis=0) + 1e-300
        aliased = (missed / sizes).max(axis=1) > 1e-4 * (np.abs(asked) / sizes).max(axis=1)
        whiten = vectors / np.sqrt(values)
        pulls = (A[:, :, None] * loss.resid(at)[:, None]).reshape(len(A), -1) @ whiten
        # Each row's leverage is taken along its own residual, as is exact for two classes.
        own = np.einsum("ik,ik->i", loss.seen, at.log_chances)
        hat = pulls / np.sqrt(loss.w * np.expm1(-own.clip(-200, -1e-12)))[:, None]
        root, known, df = self.sandwich(part, pulls, hat, hat, wanted @ whiten)
        known &= ~stray & ~aliased.repeat(len(C))
        return Estimates(np.arange(len(size)), (asked @ self.coef).ravel(), size, root, known, df)


def class_scores(sample: Sample, v: np.ndarray, sensitivity: float) -> ClassScores:
    """Of the fit to all columns of `sample` under the row weights `v`, without a penalty."""
    part, v = sample.take(np.flatnonzero(v)), v[v > 0]
    data = standardize_sample(part, standardize=True, robust=False)
    plain = ClassLoss.of(data.sample, v)
    _, values, vectors = np.linalg.svd(plain.Z * plain.w[:, None] ** 0.5, full_matrices=False)
    basis = (vectors.T / (values + 1e-300))[:, values > 1e-7 * values.max(initial=0)]
    loss = ClassLoss(plain.Z @ basis, plain.seen, plain.w, plain.null)
    at, total = loss.unpenalised(np.arange(basis.shape[1])), plain.w.sum()
    slopes = basis / data.divisor[:, None]
    to_basis = np.pad(slopes, [(1, 0), (1, 0)])
    to_basis[0] = np.r_[total**-0.5, -plain.w @ part.X @ slopes / total]
    logits = to_basis @ np.vstack([at.level * total**0.5, at.theta]) @ loss.contrasts
    none = np.empty(0)
    return ClassScores(
        part, logits[:, 1:] - logits[:, :1], none, none, True, sensitivity=sensitivity, loss=loss,
        at=at, to_basis=to_basis,
    )  # fmt: skip
