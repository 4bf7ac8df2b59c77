"""The learned outlier model, which `check`, saved files and Dask's workers all use."""

from dataclasses import dataclass, fields

import numpy as np

from ..core.matrix import row_slices
from ..core.parallel import SERIAL, Progress
from ..core.sample import Sample
from ..families import family_of
from ..families.law import Outcomes
from .bad_leverage import Leverage
from .drift import Drift
from .learning_rows import Recoding
from .mistakes import Mistakes
from .parts import Block, Features, Noise, Pilot, RowScores
from .view import View, with_effect

_TIED_SCORE = -10.0  # a response that most rows share is no error


@dataclass(frozen=True)
class RowWeights:
    """What the outlier model says of each row. Every array has the shape (rows,)."""

    v: np.ndarray  # from 0 to 1
    score: np.ndarray  # the log odds that the row is an error
    precision: np.ndarray  # below 1 for a row with a filled or repaired cell that matters
    miss: np.ndarray  # the held-out residual, on the link's scale

    @classmethod
    def empty(cls, rows: int) -> "RowWeights":
        return cls(*np.empty((4, rows)))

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
    """Weighs rows that are given in the data's own units, in any storage."""

    view: View
    recode: Recoding
    features: Features
    pilot: Pilot
    noise: Noise
    leverage: Leverage
    tied: tuple[float, float] | None = None  # the range of a response that most rows share
    gross: float = np.inf  # the miss beyond which a row is an error, whatever the noise's tails
    drift: Drift | None = None
    mistakes: Mistakes | None = None  # the cell model, where it has rejected training rows

    def weigh(self, sample: Sample, known: np.ndarray | None = None) -> RowWeights:
        """Weigh new rows. Where the response is not `known`, a row is judged on x alone."""
        none = np.empty(0, int), RowWeights.empty(0)
        return self.weigh_rest(self.with_effects(sample, known), *none, known=known)

    def with_effects(self, sample: Sample, known: np.ndarray | None = None) -> Sample:
        """Add the predicted effects of absorbed levels, rare columns and neighbours in time."""
        sample, effects = self.view.without_levels(sample), self.view.effects
        sample = with_effect(sample, self.drift.of(sample, known) if self.drift else None)
        return with_effect(sample, effects.of(sample) if effects else None)

    def weigh_rest(
        self,
        sample: Sample,
        rows: np.ndarray,
        taught: RowWeights,
        progress: Progress = SERIAL.track,
        known: np.ndarray | None = None,
    ) -> RowWeights:
        """Weigh all rows in blocks. The training `rows` keep the weights that are in `taught`."""
        n = len(sample.y)
        found, rest = RowWeights.empty(n), np.delete(np.arange(n), rows)
        found.put(rows, taught)
        width = max(len(self.view.centre), len(self.pilot.coef), 8)
        for block in progress(list(row_slices(len(rest), width)), "rows"):
            part = rest[block] if len(rows) else block
            found.put(part, self._weigh(sample.take(part), None if known is None else known[part]))
        return found

    def recoded(self, sample: Sample) -> Sample:
        return self.recode(self.view(sample))

    def _weigh(self, given: Sample, known: np.ndarray | None) -> RowWeights:
        sample = self.recoded(given)
        block = self.features.block(given, sample)
        held = self.pilot.held_out(block, self.noise.response(sample.y), 0.0)
        silent = self.is_tied(sample.y) if known is None else self.is_tied(sample.y) | ~known
        in_x = np.maximum(*self.errors_in_x(sample, ~silent, known))
        return self.weigh_given(sample, block, held, self.noise.judge(block, held), in_x, silent)

    def errors_in_x(
        self, sample: Sample, informative: np.ndarray, known: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log odds of bad leverage, and of a known mistake in one of its cells.

        A response that is not `known` is a stand-in.
        """
        odds = self.leverage.log_odds(sample, informative)
        if self.mistakes is None:
            return odds, np.full(len(odds), -np.inf)
        return odds, self.mistakes.log_odds(sample, known)

    def weigh_given(
        self,
        sample: Sample,
        block: Block,
        held: Outcomes,
        scores: RowScores,
        in_x: np.ndarray,
        silent: np.ndarray | None = None,
    ) -> RowWeights:
        """Combine the `scores` of the responses with `in_x`, the log odds of an error in x.

        A `silent` response is never counted as an error. By default, those are the responses at the
        value that most rows share.
        """
        score, v = -scores.inlier_log_odds, self.noise.row_weights(held, scores)
        if self.gross < np.inf:
            over = (np.abs(held.y - held.eta) / self.gross) ** 2 - 1
            v, score = v * (over < 0), np.where(over < 0, score, np.maximum(score, over))
        silent = self.is_tied(sample.y) if silent is None else silent
        v[silent], score[silent] = 1.0, _TIED_SCORE
        v, score = np.where(in_x < 0, v * self.leverage.caps(sample.X), 0), np.maximum(score, in_x)
        miss = family_of(sample).to_link_scale(held.y, held.exposure) - held.eta
        return RowWeights(v, score, block.precision, miss)

    def is_tied(self, y: np.ndarray) -> np.ndarray:
        if self.tied is None:
            return np.zeros(len(y), bool)
        return (self.tied[0] <= y) & (y <= self.tied[1])
