"""The outlier model as it was learned: a small object that weighs any block of rows."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from ..core.matrix import row_slices
from ..core.parallel import Progress
from ..core.sample import Sample
from ..families import FAMILIES
from ..families.law import Outcomes
from .bad_leverage import LeverageCluster, WrongCells
from .long_tail import LongTail
from .parts import Block, Noise, Pilot


@dataclass(frozen=True)
class RowWeights:
    """Every array has the shape (rows,)."""

    v: np.ndarray  # from 0 to 1
    score: np.ndarray  # the log odds that the row is an error
    precision: np.ndarray  # below 1 for a row with a filled or repaired cell that matters
    miss: np.ndarray  # the held-out residual, on the link's scale

    @property
    def outliers(self) -> np.ndarray:
        return self.score >= 0

    def take(self, rows: np.ndarray) -> "RowWeights":
        return RowWeights(*(getattr(self, f.name)[rows] for f in fields(self)))

    def put(self, rows: np.ndarray, other: "RowWeights") -> None:
        for f in fields(self):
            getattr(self, f.name)[rows] = getattr(other, f.name)


@dataclass(frozen=True)
class Leverage:
    """What the central rows say of those that are far out in x."""

    wrong_cells: WrongCells
    cluster: LeverageCluster | None
    # (columns,), the square of an isolated cell from which its group would outweigh all the rest.
    information: np.ndarray

    def log_odds(self, sample: Sample, informative: np.ndarray) -> np.ndarray:
        """(rows,), that each is an error in x."""
        odds = self.wrong_cells.log_odds(sample, informative)
        if self.cluster:
            in_cluster = self.cluster.log_odds(
                self.wrong_cells.features(sample), self.wrong_cells.far_rows(sample.X)
            )
            odds = np.where(informative, np.maximum(odds, in_cluster), odds)
        return odds

    def caps(self, X: np.ndarray) -> np.ndarray:
        """(rows,), Mallows weights: nothing can check an isolated group, so it settles no slope."""
        isolation, caps = self.wrong_cells.isolation, np.ones(len(X))
        rows, columns = np.nonzero(isolation.cells(X))
        squares = (X[rows, columns] - isolation.middle[columns]) ** 2
        np.minimum.at(caps, rows, self.information[columns] / squares)
        return caps


@dataclass(frozen=True)
class OutlierModel:
    """It takes rows on the scale of the sample that it was learned from."""

    recode: Callable[[Sample], Sample]
    features: Callable[[Sample], Block]
    pilot: Pilot
    noise: Noise
    leverage: Leverage | None = None
    tail: LongTail | None = None
    tied: tuple[float, float] | None = None  # the range of a response that most rows share

    def weigh(self, sample: Sample) -> RowWeights:
        """Rows that had no part in the learning."""
        sample = self.recode(sample)
        block = self.features(sample)
        held = self.pilot.held_out(block, self.noise.response(sample.y), 0.0)
        return self.weigh_given(sample, block, held)

    def weigh_all(
        self, sample: Sample, rows: np.ndarray, known: RowWeights, progress: Progress
    ) -> RowWeights:
        """Every row of `sample`, a block at a time, of which the given `rows` are `known`."""
        n, p = sample.matrix.shape
        found, rest = RowWeights(*np.empty((4, n))), np.delete(np.arange(n), rows)
        found.put(rows, known)
        for part in progress(list(row_slices(len(rest), max(p, 64))), "rows"):
            found.put(rest[part], self.weigh(sample.take(rest[part])))
        return found

    def weigh_given(self, sample: Sample, block: Block, held: Outcomes) -> RowWeights:
        """From recoded rows, their features and their held-out predictions."""
        score = -self.noise.judge(block, held).inlier_log_odds
        v, tied = self.noise.row_weights(block, held), np.zeros(len(score), bool)
        if self.tail and (excess := self.noise.log_excess(held)) is not None:
            genuine = (score >= 0) & self.tail.holds(excess)
            v[genuine] = self.noise.tail_weights(held)[genuine]
            score[genuine] = excess[genuine] - self.tail.end
        if self.tied:
            tied = (self.tied[0] <= sample.y) & (sample.y <= self.tied[1])
            v[tied], score[tied] = 1.0, score.min(initial=-1.0)
        if self.leverage:
            in_x = self.leverage.log_odds(sample, ~tied)
            v = np.where(in_x < 0, v * self.leverage.caps(sample.X), 0)
            score = np.maximum(score, in_x)
        family = FAMILIES[sample.family]
        return RowWeights(
            v, score, block.precision, family.straight(held.y, held.exposure) - held.eta
        )
