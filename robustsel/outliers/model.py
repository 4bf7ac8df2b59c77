"""The outlier model as it was learned: a small object that weighs any block of rows."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from ..core.matrix import row_slices
from ..core.parallel import Progress
from ..core.sample import Sample
from ..families import family_of
from ..families.law import Outcomes
from .bad_leverage import Leverage
from .long_tail import LongTail
from .parts import Block, Noise, Pilot

_TIED_SCORE = -10.0  # a response that most rows share is no error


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
class OutlierModel:
    """It takes rows on the scale of the sample that it was learned from."""

    recode: Callable[[Sample], Sample] | None
    features: Callable[[Sample], Block]
    pilot: Pilot
    noise: Noise
    leverage: Leverage | None = None
    tail: LongTail | None = None
    tied: tuple[float, float] | None = None  # the range of a response that most rows share
    gross: float = np.inf  # the miss beyond which a row is an error, whatever the noise's tails

    def recoded(self, sample: Sample) -> Sample:
        return self.recode(sample) if self.recode else sample

    def weigh(self, sample: Sample, known: np.ndarray | None = None) -> RowWeights:
        """Rows that had no part in the learning. Only the `known` responses have a say."""
        sample = self.recoded(sample)
        block = self.features(sample)
        held = self.pilot.held_out(block, self.noise.response(sample.y), 0.0)
        silent = self.is_tied(sample.y) if known is None else self.is_tied(sample.y) | ~known
        in_x = self.leverage.log_odds(sample, ~silent) if self.leverage else None
        return self.weigh_given(sample, block, held, in_x, silent)

    def weigh_all(
        self, sample: Sample, rows: np.ndarray, known: RowWeights, progress: Progress
    ) -> RowWeights:
        """Every row of `sample`, a block at a time, of which the given `rows` are `known`."""
        n, p = sample.matrix.shape
        found, rest = RowWeights(*np.empty((4, n))), np.delete(np.arange(n), rows)
        found.put(rows, known)
        for part in progress(list(row_slices(len(rest), max(p, 16))), "rows"):
            found.put(rest[part], self.weigh(sample.take(rest[part])))
        return found

    def weigh_given(
        self,
        sample: Sample,
        block: Block,
        held: Outcomes,
        in_x: np.ndarray | None = None,
        silent: np.ndarray | None = None,
    ) -> RowWeights:
        """From recoded rows, their features, predictions and log odds of an error in x.

        The `silent` responses are no errors. By default those are the tied ones.
        """
        scores = self.noise.judge(block, held)
        score, v = -scores.inlier_log_odds, self.noise.row_weights(held, scores)
        if self.tail and (excess := self.noise.log_excess(held)) is not None:
            genuine = (score >= 0) & self.tail.holds(excess)
            v[genuine] = self.noise.tail_weights(held)[genuine]
            score[genuine] = excess[genuine] - self.tail.end
        if self.gross < np.inf:
            over = (np.abs(held.y - held.eta) / self.gross) ** 2 - 1
            v, score = v * (over < 0), np.where(over < 0, score, np.maximum(score, over))
        silent = self.is_tied(sample.y) if silent is None else silent
        v[silent], score[silent] = 1.0, _TIED_SCORE
        if self.leverage and in_x is not None:
            v = np.where(in_x < 0, v * self.leverage.caps(sample.X), 0)
            score = np.maximum(score, in_x)
        miss = family_of(sample).to_link_scale(held.y, held.exposure) - held.eta
        return RowWeights(v, score, block.precision, miss)

    def is_tied(self, y: np.ndarray) -> np.ndarray:
        if self.tied is None:
            return np.zeros(len(y), bool)
        return (self.tied[0] <= y) & (y <= self.tied[1])
