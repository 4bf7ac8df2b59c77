"""A fitted additive model: a part for each term and each pair, on the link's scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.matrix import row_slices
from ..evidence.contest import Contest, sample_posterior
from ..evidence.signals import Evidence, EvidenceSource
from ..evidence.weigh import evidence_of_terms
from ..families.deviance import Deviance
from ..outliers.model import OutlierModel
from .basis import Axis, features_of


@dataclass(frozen=True)
class Part:
    shape: str  # "line", "curve", "factor" or "pair"
    axes: list[Axis]
    mean: np.ndarray  # (features,), on the kept rows, so that the part averages 0 there
    coef: np.ndarray
    root: np.ndarray  # (features, few); times its transpose, the covariance of `coef`
    edf: float
    size: float  # its sd on the kept rows

    def values(self, X: np.ndarray) -> np.ndarray:
        found = np.empty(len(X))
        for rows in row_slices(len(X), len(self.coef)):
            if self.shape == "line":  # its cosines, if it has any, are unused
                width = len(self.axes[0].columns)
                found[rows] = self.axes[0].features(X[rows], width) @ self.coef[:width]
            else:
                found[rows] = features_of(self.axes, X[rows]) @ self.coef
        return found - self.mean @ self.coef

    def errors(self, X: np.ndarray) -> np.ndarray:
        """The sds of `values`, given the model's terms."""
        return np.linalg.norm((features_of(self.axes, X) - self.mean) @ self.root, axis=1)


@dataclass(frozen=True)
class BlockContest:
    """The last contest among the blocks. Its draws are only made when evidence is asked for."""

    contest: Contest
    widths: np.ndarray  # (blocks,), the likeliest
    rows: int
    terms: list[int]  # of the first blocks, which are the lines
    holds: np.ndarray  # (blocks, terms)
    parts: list[Part]

    @cached_property
    def drawn(self) -> Evidence:
        """A term is in whenever one of its blocks is."""
        terms, count = self.terms, self.holds.shape[1]
        drawn, sceptical = (
            sample_posterior(contest, self.widths, self.rows).draws @ self.holds
            for contest in (self.contest, replace(self.contest, sceptical=True))
        )
        sizes, links = np.zeros(count), np.zeros((count, count))
        for part in self.parts:
            sizes[[axis.term for axis in part.axes]] += part.size
        links[np.ix_(terms, terms)] = self.contest.correlations[: len(terms), : len(terms)]
        evidence = evidence_of_terms(drawn, links, drawn.mean(axis=0), sizes)
        return replace(evidence, sceptical=sceptical.mean(axis=0))


@dataclass(frozen=True)
class AdditiveFit:
    intercept: float
    parts: list[Part]  # the largest first
    scale: float
    cutoff: float
    r_squared: float
    converged: bool
    weights: np.ndarray
    outliers: np.ndarray
    scores: np.ndarray | None
    noise: list[str]
    deviance: Deviance | None
    straight: bool  # the rows were too few for curves, so this is the linear default's fit
    evidence: EvidenceSource | None = None
    outlier_model: OutlierModel | None = None

    @property
    def selected(self) -> np.ndarray:
        columns = [axis.columns for part in self.parts for axis in part.axes]
        return np.unique(np.concatenate([np.empty(0, int), *columns]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return sum((part.values(X) for part in self.parts), np.full(len(X), self.intercept))
