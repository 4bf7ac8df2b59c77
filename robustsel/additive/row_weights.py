"""The outlier model, with the additive fit as its held-out predictor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.matrix import row_slices
from ..core.parallel import Progress
from ..core.sample import Sample
from ..families import family_of
from ..outliers.curved import with_curves
from ..outliers.glm_pilot import GLMPilot
from ..outliers.learn import Learned
from ..outliers.parts import Block
from ..outliers.ridge import RidgePilot
from ..outliers.settings import SETTINGS
from .basis import Axis, features_of
from .search import Search, State

_LEAST_FREEDOM = 0.1  # the data over the prior, in precision, of a direction that a pilot keeps


@dataclass(frozen=True)
class CurveFeatures:
    """An intercept, then the few directions in which the fit is free to move, a priori alike."""

    axes: list[Axis]
    members: list[list[int]]  # the axes of each part
    loadings: list[np.ndarray]  # each part's (features, directions)
    centre: np.ndarray  # (directions,)
    log_weight: float  # the mean logarithm of the sample weights
    noise_slopes: np.ndarray  # (columns,), the linear fit's slopes over its scale

    def block(self, given: Sample, recoded: Sample) -> Block:
        sample = replace(given, effect=None, effect_variance=None)
        A = np.zeros((len(sample.y), 1 + len(self.centre)), order="F")
        A[:, 0], A[:, 1:] = 1, -self.centre
        for rows in row_slices(*A.shape):
            for own, loadings in zip(self.members, self.loadings):
                A[rows, 1:] += features_of([self.axes[k] for k in own], sample.X[rows]) @ loadings
        return Block.of(replace(sample, y=recoded.y), A, self.log_weight, self.noise_slopes)


def curve_features(search: Search, state: State, line: Learned) -> CurveFeatures:
    """Build the features of the blocks that are in."""
    sizes = [block.matrix.shape[1] for block in state.inside]
    sd, u = (state.ridge**-0.5).repeat(sizes), search.loss.working(state.eta).u
    A = search.columns(state.inside) * sd
    mean = u @ A / u.sum()
    values, vectors = np.linalg.eigh(((A - mean).T * u) @ (A - mean))
    vectors = vectors[:, values > _LEAST_FREEDOM]
    loadings: dict[tuple[int, ...], Any] = {}
    for block, own in zip(
        state.inside, np.split(sd[:, None] * vectors, np.cumsum(sizes, dtype=int)[:-1])
    ):
        loadings[block.axes] = loadings.get(block.axes, 0) + block.matrix @ own
    return CurveFeatures(
        search.maker.axes, [list(axes) for axes in loadings], [*loadings.values()], mean @ vectors,
        line.features.log_weight, line.noise_slopes(search.maker.sample.X.shape[1]),
    )  # fmt: skip


def weigh_by_curves(
    sample: Sample, line: Learned, features: CurveFeatures, trust: np.ndarray, progress: Progress
) -> Learned:
    family = family_of(sample)
    pilot = RidgePilot(1) if family.least_squares else GLMPilot(family, 1, ridge=1.0)
    return with_curves(
        line, sample, features, lambda *_: (pilot, line.blank), trust, SETTINGS.rows, progress
    )
