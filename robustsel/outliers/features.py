"""The features of a linear pilot, which are learned on some rows and can be applied to any."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..core.skew import Straightener
from .parts import Block
from .settings import SETTINGS

_CLIP = 1e4  # in scales, at which a cell is as wild as it can be


@dataclass(frozen=True)
class FeatureMap:
    """Builds the pilot's features.

    The intercept, any effect and the `chosen` columns come first, and are not penalised. The
    `others` and the transforms of skewed columns follow, and get a ridge penalty.
    """

    chosen: np.ndarray
    others: np.ndarray
    curves: Straightener
    centre: np.ndarray  # of the others and the curves
    sd: np.ndarray
    log_weight: float  # the mean logarithm of the sample weights
    noise_slopes: np.ndarray  # (columns,), a first fit's slopes over its scale
    # Many shrunk columns act as a few: their parts along the (others, few) that the rows span.
    span: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        sample: Sample,
        w: np.ndarray,
        columns: tuple[np.ndarray, np.ndarray, np.ndarray],
        noise_slopes: np.ndarray,
    ) -> "FeatureMap":
        """Scaled under the weights `w`. The `columns` are the chosen, the others and the curved."""
        (chosen, others, curved), u = columns, w / w.sum()
        # A few rows are often skewed by chance, and a few errors could then pass for a curve.
        curved = curved if w.sum() >= SETTINGS.shape_rows else curved[:0]
        curves = Straightener.of(sample.X, w, curved)
        Z = np.column_stack([sample.X[:, others], curves(sample.X)])
        centre = u @ Z if sample.intercept else np.zeros(Z.shape[1])
        sd = np.sqrt(u @ (Z - centre) ** 2)
        sd[sd < 1e-6] = np.inf
        log_weight = float(np.log(sample.w).mean())
        features = cls(chosen, others, curves, centre, sd, log_weight, noise_slopes)
        if len(others) <= len(w):
            return features
        Z = features._shrink(sample.X, Z)[:, : len(others)]
        values, vectors = np.linalg.eigh(Z @ Z.T)
        live = values > 1e-10 * values[-1]
        return replace(features, span=Z.T @ (vectors[:, live] / np.sqrt(values[live])))

    def block(self, given: Sample, recoded: Sample) -> Block:
        return self(recoded)

    def __call__(self, sample: Sample) -> Block:
        lead, count, doubt = sample.leading, len(self.others), None
        start = lead + len(self.chosen)
        A = free_features(sample, self.chosen, len(self.sd))
        self._shrink(sample.X, A[:, start:])
        if self.span is not None:
            others = A[:, start : start + count] @ self.span
            A = np.column_stack([A[:, :start], others, A[:, start + count :]])
        if sample.doubt is not None:
            doubt = np.zeros(A.shape)
            doubt[:, lead:start] = sample.doubt[:, self.chosen]
            if self.span is None:
                doubt[:, start : start + count] = sample.doubt[:, self.others] / self.sd[:count]
        return Block.of(sample, A, self.log_weight, self.noise_slopes, doubt)

    def without_curves(self, block: Block) -> Block:
        width = block.sample.X.shape[1] - len(self.curves.columns)
        return replace(block, sample=block.sample.columns(slice(width)))

    def _shrink(self, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        """Fill `Z` with the others and the curves."""
        Z[:, : len(self.others)], Z[:, len(self.others) :] = X.T[self.others].T, self.curves(X)
        Z -= self.centre
        Z *= 1 / self.sd
        return np.clip(Z, -_CLIP, _CLIP, out=Z)


def free_features(sample: Sample, chosen: np.ndarray, room: int = 0) -> np.ndarray:
    """The intercept, any effect and the `chosen` columns, with unfilled `room` for more."""
    lead, end = sample.leading, sample.leading + len(chosen)
    A = np.empty((len(sample.y), end + room), order="F")
    A[:, :lead], A[:, lead:end] = 1, sample.X.T[chosen].T.clip(-_CLIP, _CLIP)
    if sample.effect is not None:
        A[:, 1] = sample.effect
    return A
