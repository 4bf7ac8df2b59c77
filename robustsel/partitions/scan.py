"""The passes after the first, in which each partition weighs its rows and returns sums."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..core.parallel import Executor
from ..core.sample import Sample
from ..core.scales import OUTLIER_CUTOFF
from ..families import family_of
from ..families.family import Family
from ..families.law import Law
from ..outliers.model import OutlierModel
from ..outliers.quantile_residuals import outcomes
from .moments import Moments, Sums
from .passes import one_pass
from .reading import Checksum, Reader, checksum, refuse_changed_rows

S = TypeVar("S", bound=Sums)
_MOST_PASSES = 25
_LONGEST_STEP = 3.0  # of any row's linear predictor
_NEAR_ENOUGH = 1e-2  # in standard errors
_PIECE_CELLS = 1_500_000  # of the design, that a worker builds at a time


@dataclass(frozen=True)
class Totals(Sums):
    """Over the rows that a finished fit keeps."""

    flagged: int
    deviance: float
    pearson: float
    misfit: float  # minus twice the log likelihood
    null: np.ndarray  # (3,), without slopes: the deviance, the score and the curvature

    @property
    def least_null(self) -> float:
        """At the best intercept, which is one Newton step from the sample's."""
        deviance, score, curvature = self.null
        return float(deviance - score**2 / max(curvature, 1e-300))


@dataclass(frozen=True)
class Weigher:
    """What goes to the workers."""

    reader: Reader
    model: OutlierModel | None  # without one, every row is trusted
    alpha: float  # the overdispersion
    centre: np.ndarray  # (columns,), about which the sums lose no digits
    baseline: dict[str, np.ndarray]  # the cuts of a rating, as they now stand

    def family(self, sample: Sample) -> Family:
        return replace(family_of(sample), learned=sample.learned | self.baseline)

    def weigh(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """The row weights, and which rows are flagged."""
        if self.model is None:
            return np.ones(len(sample.y)), np.zeros(len(sample.y), bool)
        found = self.model.weigh(sample)
        return found.v, found.outliers

    def moments(self, aim: np.ndarray, part: pd.DataFrame) -> Moments:
        sample = self.reader(part)
        eta = sample.predictor(aim[0], aim[1:])
        family = self.family(sample)
        family = family.overdispersed(self.alpha, family.exposure(sample))
        return Moments.of(sample, family, eta, *self.weigh(sample), self.centre)

    def totals(
        self, aim: np.ndarray, null: float, scale: float, law: Law | None, part: pd.DataFrame
    ) -> Totals:
        sample = self.reader(part)
        family, eta = self.family(sample), sample.predictor(aim[0], aim[1:])
        if self.model or not len(eta):
            flagged = self.weigh(sample)[1]
        elif law:
            flagged = np.abs(law.scores(outcomes(sample, eta))) > OUTLIER_CUTOFF
        else:
            spread = scale / np.sqrt(sample.w if sample.weight_type == "precision" else 1)
            flagged = np.abs(sample.y - eta) > OUTLIER_CUTOFF * spread
        kept = np.flatnonzero(~flagged | (law is not None))
        sample, eta = sample.columns(slice(0)).take(kept), eta[kept]
        y, w = sample.y, sample.w * (sample.weight_unit if sample.weight_type == "precision" else 1)
        flat, plain = sample.predictor(null, None), family_of(sample)
        without_slopes = np.array([plain.deviance(y, flat), *plain.derivatives(y, flat)[1:]]) @ w
        without_slopes[1] *= sample.intercept
        pearson = w @ (family.derivatives(y, eta)[1] ** 2 / family.information(y, eta))
        misfit = family.misfit(sample, eta, scale**2).sum()
        return Totals(
            int(flagged.sum()), w @ family.deviance(y, eta), pearson, misfit, without_slopes
        )


@dataclass(frozen=True)
class Solution:
    moments: Moments
    stand_in: Sample
    coef: np.ndarray  # (1 + columns,), led by the intercept
    aim: np.ndarray  # the same, at which the moments were taken
    converged: bool
    baseline: dict[str, np.ndarray]  # that goes with `coef`


@dataclass(frozen=True)
class Scan:
    data: Any
    weigher: Weigher
    probe: np.ndarray  # (rows, columns), the drawn rows that are trusted
    sensitivity: float  # see `LinearFit`
    executor: Executor
    checksum: Mapping[Any, float]  # of the first pass

    def settle(self, aim: np.ndarray, solve: Callable[[Moments, Sample], np.ndarray]) -> Solution:
        """Newton passes from `aim`, with `solve` on each stand-in. Least squares takes one."""
        weigher, like = self.weigher, self.weigher.reader.like
        for _ in range(_MOST_PASSES):
            moments, react = self._sum(partial(weigher.moments, aim), "rows").profiled()
            stand_in = moments.stand_in(like, weigher.centre, aim, 1 / self.sensitivity)
            coef = solve(moments, stand_in)
            step = coef - aim
            reach = np.abs(step[0] + self.probe @ step[1:]).max()
            # What a Newton step leaves is about its length in standard errors, times its reach.
            length = stand_in.w @ stand_in.predictor(step[0], step[1:]) ** 2
            noise = moments.gram[-1, -1] / moments.weight
            near = reach**2 * length <= _NEAR_ENOUGH**2 * noise or reach < 1e-9
            share = _LONGEST_STEP / max(reach, _LONGEST_STEP)
            own = share * react @ np.r_[-step[0] - weigher.centre @ step[1:], -step[1:], 1]
            weigher = replace(weigher, baseline=weigher.family(like).moved(own, 0.0))
            if near and np.all(np.abs(own) < _NEAR_ENOUGH) or family_of(like).least_squares:
                return Solution(moments, stand_in, coef, aim, True, weigher.baseline)
            before, aim = aim, aim + share * step
        return Solution(moments, stand_in, coef, before, False, weigher.baseline)

    def at(self, baseline: dict[str, np.ndarray]) -> "Scan":
        return replace(self, weigher=replace(self.weigher, baseline=baseline))

    def totals(self, aim: np.ndarray, null: float, scale: float, law: Law | None) -> Totals:
        """Without an outlier model, flags come from a family's `law`, or the `scale`."""
        return self._sum(partial(self.weigher.totals, aim, null, scale, law), "totals")

    def on_all_rows(self, probe: np.ndarray) -> "Scan":
        weigher = replace(self.weigher, model=None)
        return replace(self, weigher=weigher, probe=probe, sensitivity=1.0)

    def _sum(self, work: Callable[[pd.DataFrame], S], label: str) -> S:
        checked = partial(_with_checksum, work, len(self.weigher.centre) + 1)
        found, later = one_pass(self.data, checked, _added, self.executor, label)
        refuse_changed_rows(self.checksum, later)
        result: S = found
        return result


def _with_checksum(
    work: Callable[[pd.DataFrame], S], width: int, part: pd.DataFrame, number: int
) -> tuple[S, Checksum]:
    """Sum in pieces, since with dummies a partition's design can be far larger than it is."""
    pieces = len(part) * width // _PIECE_CELLS + 1
    ends = np.arange(pieces + 1) * len(part) // pieces
    first, *rest = (work(part.iloc[start:end]) for start, end in pairwise(ends))
    return sum(rest, first), checksum(part)


def _added(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(sum(rest, first) for first, *rest in zip(*parts))


def least_squares(stand_in: Sample) -> np.ndarray:
    """The intercept and the slopes, without a penalty."""
    u = stand_in.w / stand_in.w.sum()
    mean, level = u @ stand_in.X * stand_in.intercept, u @ stand_in.y * stand_in.intercept
    Z = (stand_in.X - mean) * np.sqrt(u)[:, None]
    # A column can vary among the rejected rows alone.
    sd = np.linalg.norm(Z, axis=0)
    sd = np.where(stand_in.varying & (sd > 1e-14 * np.abs(mean)), sd, np.inf)
    slopes = np.linalg.lstsq(Z / sd, (stand_in.y - level) * np.sqrt(u), 1e-7)[0] / sd
    return np.r_[level - mean @ slopes, slopes]
