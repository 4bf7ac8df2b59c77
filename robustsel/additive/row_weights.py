"""The outlier model, with the additive fit as its held-out predictor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.matrix import row_slices
from ..core.sample import Sample
from ..families import family_of
from ..outliers import parts
from ..outliers.features import FeatureMap
from ..outliers.glm_pilot import GLMPilot
from ..outliers.judges import ByModel, Verdicts
from ..outliers.learn import Learned, settle_again
from ..outliers.model import OutlierModel, RowWeights
from ..outliers.ridge import RidgePilot
from ..outliers.settings import SETTINGS
from ..outliers.settle import Settled
from ..outliers.subsets import merged_repeats, spread_rows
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

    def __call__(self, sample: Sample) -> parts.Block:
        A = np.zeros((len(sample.y), 1 + len(self.centre)), order="F")
        A[:, 0], A[:, 1:] = 1, -self.centre
        for rows in row_slices(*A.shape):
            for own, loadings in zip(self.members, self.loadings):
                A[rows, 1:] += features_of([self.axes[k] for k in own], sample.X[rows]) @ loadings
        part = replace(sample, X=A, doubt=None, blank=None, codes={}, term_of=np.arange(A.shape[1]))
        relative = sample.weight_type in ("precision", "relative")
        log_weight = np.log(sample.w) - self.log_weight if relative else np.zeros(len(A))
        return parts.Block(part, log_weight, sample.precision(self.noise_slopes, 1.0))


def curve_features(
    search: Search, state: State, linear: FeatureMap, divisor: np.ndarray
) -> CurveFeatures:
    """Of the blocks that are in. The `linear` pilot's columns were scaled by `divisor`."""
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
        linear.log_weight, linear.noise_slopes / divisor,
    )  # fmt: skip


@dataclass(frozen=True)
class ByCurves:
    """The curves judge the response. None may explain an error in x, so the line judges that."""

    line: ByModel
    model: OutlierModel

    def weigh(self, sample: Sample, known: np.ndarray) -> RowWeights:
        found = self.model.weigh(replace(sample, y=sample.y - self.line.offset), known)
        return _with_errors_in_x(found, self.line.errors_in_x(sample, known))

    def __call__(self, sample: Sample, known: np.ndarray, std_resid: np.ndarray) -> Verdicts:
        found = self.weigh(sample, known)
        return Verdicts(found.v * found.precision, found.outliers, found.score)


def weigh_by_curves(
    sample: Sample, line: ByModel, learned: Learned, features: CurveFeatures, trust: np.ndarray
) -> tuple[ByCurves, RowWeights, Settled]:
    """The rows start from their `trust`, and come back if the curves predict them."""
    family, n = family_of(sample), len(sample.y)
    in_x, rows = line.errors_in_x(sample, np.ones(n, bool)), spread_rows(sample, SETTINGS.rows)
    part = replace(sample, y=sample.y - line.offset).take(rows)
    places = np.arange(len(rows))
    if part.weight_type == "frequency":  # copies of a row must not vouch for each other
        part, places = merged_repeats(part)
    part = replace(part, worth=learned.settled.block.sample.worth)
    first = rows[np.unique(places, True)[1]]
    pilot = RidgePilot(1) if family.least_squares else GLMPilot(family, 1, ridge=1.0)
    block, allowed = features(part), in_x[first] < 0
    best, tail, gross = settle_again(learned, block, pilot, trust[first], allowed, n / len(rows))
    model = OutlierModel(
        None, features, best.pilot, best.noise, None, tail, learned.model.tied, gross
    )
    judge, found = ByCurves(line, model), RowWeights(*np.empty((4, n)))
    taught = model.weigh_given(part, block, best.held).take(places)
    found.put(rows, _with_errors_in_x(taught, in_x[rows]))
    if len(rest := np.delete(np.arange(n), rows)):
        found.put(rest, judge.weigh(sample.take(rest), np.ones(len(rest), bool)))
    return judge, found, best


def _with_errors_in_x(found: RowWeights, in_x: np.ndarray) -> RowWeights:
    return replace(found, v=found.v * (in_x < 0), score=np.maximum(found.score, in_x))
