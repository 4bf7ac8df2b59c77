"""The blocks that compete: a term's line, its smooth curve, its rough curve, and pairs of terms."""

from dataclasses import dataclass

import numpy as np

from ..core.sample import Sample
from ..evidence.terms import Terms
from .basis import SMOOTH, Axis, pair_features

LINE, CURVE, ROUGH, PAIR = "line", "curve", "rough", "pair"
DECAY = dict(curve=1.5, rough=1.0, pair=1.0)
_WIDEST_PAIR = 200


@dataclass(frozen=True)
class BasisBlock:
    """Its columns are its axes' features times `matrix`, and their slopes are alike a priori."""

    kind: str
    axes: tuple[int, ...]
    matrix: np.ndarray  # (features, columns)

    @property
    def key(self) -> tuple:
        return self.kind, self.axes


class Blocks:
    """Makes them, for the rows of a sample under the weights `u`."""

    def __init__(self, sample: Sample, axes: list[Axis], u: np.ndarray):
        self.sample, self.axes, self.u = sample, axes, u / u.sum()
        self.terms = Terms.of(sample, u, self.u @ sample.X * sample.intercept)
        self._features: dict[int, np.ndarray] = {}

    def features(self, axes: tuple[int, ...]) -> np.ndarray:
        if len(axes) == 2:
            return pair_features([self.axes[k] for k in axes], [self.features((k,)) for k in axes])
        if axes[0] not in self._features:
            self._features[axes[0]] = self.axes[axes[0]].features(self.sample.X)
        return self._features[axes[0]]

    def columns(self, block: BasisBlock) -> np.ndarray:
        if block.kind == LINE:
            axis = self.axes[block.axes[0]]
            return (
                axis.features(self.sample.X, len(axis.columns)) @ block.matrix[: len(axis.columns)]
            )
        return self.features(block.axes) @ block.matrix

    def line(self, k: int) -> BasisBlock:
        """A number's line, a factor's levels, or all the columns of any other term."""
        matrix = np.zeros((self.axes[k].width, len(self.axes[k].columns)))
        matrix[: matrix.shape[1]] = self._root(k)
        return BasisBlock(LINE, (k,), matrix)

    def curve(self, k: int, kind: str) -> BasisBlock | None:
        cosines = self.axes[k].cosines
        count = min(cosines, SMOOTH) if kind == CURVE else cosines * (cosines > SMOOTH)
        if not count:
            return None
        matrix = np.zeros((1 + cosines, count))
        matrix[1 : 1 + count] = np.diag(np.arange(1.0, count + 1) ** -DECAY[kind])
        return BasisBlock(kind, (k,), matrix)

    def margin(self, k: int) -> np.ndarray:
        """(paired features, few), the scale of each of a term's features in a pair."""
        axis = self.axes[k]
        if not axis.cosines:
            return self._root(k)
        return np.diag(np.arange(1.0, axis.paired + 1) ** -DECAY[PAIR])

    def can_pair(self, a: int, b: int) -> bool:
        axes = self.axes[a], self.axes[b]
        plain = all(len(axis.columns) == 1 or axis.term in self.sample.codes for axis in axes)
        return plain and axes[0].paired * axes[1].paired <= _WIDEST_PAIR

    def pair(self, a: int, b: int) -> BasisBlock | None:
        """Return what the products add to the two terms' own curves, or None if that is nothing."""
        features, scales = self.features((a, b)), np.kron(self.margin(a), self.margin(b))
        features -= self.u @ features
        gram, count = (features.T * self.u) @ features, len(scales)
        own = gram[count:, count:]
        # On a few values, a line and cosines can cancel out. The ridge keeps their slopes moderate.
        shared = np.linalg.solve(own + 1e-3 * np.diag(own.diagonal() + 1e-6), gram[count:, :count])
        matrix = np.vstack([scales, -shared @ scales])
        # Many of the products are nearly alike, and a few directions serve for all.
        values, vectors = np.linalg.eigh(matrix.T @ gram @ matrix)
        # A direction in which the rows hardly vary would be scaled up, and run away in new rows.
        least = max(2e-4 * values[-1], 1e-5 * np.trace(scales.T @ gram[:count, :count] @ scales))
        kept = values > max(least, 1e-20)
        return BasisBlock(PAIR, (a, b), matrix @ vectors[:, kept]) if kept.any() else None

    def _root(self, k: int) -> np.ndarray:
        """Makes a factor's levels alike, whichever is its reference."""
        t = int(np.searchsorted(self.terms.starts, self.axes[k].columns[0]))
        block = self.terms.blocks.get(t)
        return (
            np.eye(len(self.axes[k].columns))
            if block is None
            else block * self.axes[k].unit[:, None]
        )
