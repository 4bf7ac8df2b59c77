"""What the outlier model is made of: a held-out predictor and a noise, which meet on a block."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np

from ..core.sample import Sample
from ..families.law import Outcomes
from .few_values import NO_ERROR, FewValues
from .settings import SETTINGS


@dataclass(frozen=True)
class Block:
    """Rows as a pilot sees them. `sample.X` holds its features, led by any intercept."""

    sample: Sample
    log_weight: np.ndarray  # (rows,), of a sample weight that may bear on the spread
    precision: np.ndarray  # (rows,), the share of the residual variance that fills do not cause

    @classmethod
    def of(
        cls,
        sample: Sample,
        features: np.ndarray,
        log_weight: float,
        noise_slopes: np.ndarray,
        doubt: np.ndarray | None = None,
    ) -> "Block":
        """`log_weight` is the training rows' mean. `noise_slopes` are slopes over a fit's scale."""
        columns, logs = np.arange(features.shape[1]), np.zeros(len(features))
        if sample.weight_type in ("precision", "relative"):
            logs = np.log(sample.w) - log_weight
        part = replace(sample, X=features, doubt=doubt, blank=None, codes={}, term_of=columns)
        return cls(part, logs, sample.precision(noise_slopes, 1.0))

    @cached_property
    def variance(self) -> np.ndarray:
        """(rows,), of a least squares residual over that of noise: with fills and any effect."""
        own = self.sample.effect_variance
        return 1 / self.precision + (0 if own is None else own)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sample.counts

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.sample.take(rows), self.log_weight[rows], self.precision[rows])


@dataclass(frozen=True)
class Misses:
    """Responses against their predictions, on the link's scale. Arrays have the shape (rows,)."""

    observed: np.ndarray
    values: np.ndarray
    sd: np.ndarray  # of each, relative to the others: for its weight and for extrapolation
    centre: np.ndarray  # of the noise there
    width: np.ndarray  # of the noise there
    span: float  # over which errors are spread
    is_logarithmic: bool

    @property
    def relative(self) -> np.ndarray:
        return self.values / self.sd


class Features(Protocol):
    def block(self, given: Sample, recoded: Sample) -> Block:
        """From the same rows twice: in the data's units, and as the linear pilot has them."""


@dataclass(frozen=True)
class RowScores:
    """How a noise judges each row of a block. Every array has the shape (rows,)."""

    inlier_log_odds: np.ndarray
    loglik: np.ndarray  # under the mixture of noise and errors


@dataclass(frozen=True, kw_only=True)
class Noise(ABC):
    """A mixture of a family's noise and of errors, about held-out predictions."""

    least_turns: ClassVar[int] = 0  # of the loop, if one refit does not reach the optimum
    rival_first: ClassVar[bool] = False  # its rival is a simpler form, and so is tried first

    few_values: FewValues = field(default_factory=FewValues)  # which are no errors
    # Two rows: the size up to which a miss is no error, and that from which it is one. The columns
    # are for misses below the prediction and above it. See `with_verdicts`.
    verdicts: np.ndarray | None = None

    @abstractmethod
    def misses(self, block: Block, held: Outcomes) -> Misses | None:
        """None if the size of a miss says too little to reopen a row's case."""

    @abstractmethod
    def restarted(self, least_scale: float) -> Self:
        """Blank again. A noise with a free scale keeps at least that one."""

    @abstractmethod
    def refitted(self, block: Block, held: Outcomes, trust: np.ndarray, among: np.ndarray) -> Self:
        """A step towards the likeliest mixture for the rows `among`. A blank one first guesses."""

    @abstractmethod
    def judge(self, block: Block, held: Outcomes) -> RowScores: ...

    @abstractmethod
    def log_density(self, block: Block, held: Outcomes) -> np.ndarray:
        """Of each response, if it is no error."""

    @abstractmethod
    def normal_scores(self, block: Block, held: Outcomes, contrary: np.ndarray) -> np.ndarray:
        """Each miss, as the residual in sds that would be as rare under normal noise.

        A `contrary` response is on the other side of the mean, so no fanning excuses it.
        """

    @abstractmethod
    def pilot_weights(self, block: Block, held: Outcomes | None) -> np.ndarray:
        """What each trusted row weighs in the pilot fit, given any earlier predictions."""

    @abstractmethod
    def row_weights(self, held: Outcomes, scores: RowScores) -> np.ndarray:
        """What each row weighs in the final fit, from 0 to 1."""

    @abstractmethod
    def merit(self, block: Block, held: Outcomes, scores: RowScores, among: np.ndarray) -> float:
        """The log likelihood of the rows `among`, less BIC's price for the parameters."""

    @abstractmethod
    def rival(self, block: Block, trust: np.ndarray) -> "Noise | None":
        """Another form of this noise that deserves a try, if there is one."""

    @abstractmethod
    def traits(self) -> list[str]: ...

    def outdoes(self, scores: RowScores, other: RowScores, counts: np.ndarray) -> bool:
        """Whether this rival, being the likelier, may take the place of the `other`."""
        return True

    def with_verdicts(
        self,
        misses: Misses,
        kept: np.ndarray,
        back: np.ndarray,
        errors: np.ndarray,
        scale_up: float,
    ) -> Self:
        """Blank again, and sure of misses like those of the `kept` rows, `back` or `errors`.

        A side on which rows come back has a long tail, which reaches further in the whole table.
        """
        verdicts = np.full((2, 2), np.inf)
        for side, sizes in enumerate([-misses.relative, misses.relative]):
            tail = sizes[back].max(initial=0)
            inner = max(tail, sizes[kept].max(initial=0))
            tolerated = self.extended(1.1 * inner, scale_up**0.5 if tail else 1.0)
            # Where kept rows and errors miss by as much, the noise's law tells them apart.
            sound, gross = (_short_of_next(sizes[errors], size) for size in (tail, inner))
            verdicts[:, side] = min(tolerated, sound), gross
        typical = float(np.median(np.abs(misses.relative[back])))
        return replace(self.restarted(typical / SETTINGS.tolerated_scales), verdicts=verdicts)

    def extended(self, miss: float, factor: float) -> float:
        """The miss of a response that is `factor` times as far out."""
        return miss * factor

    def known(self, block: Block, held: Outcomes) -> np.ndarray:
        """What is added to the log density of errors, by the `verdicts` and the `few_values`."""
        found, few = np.zeros(len(held.y)), self.few_values
        if self.verdicts is not None and (misses := self.misses(block, held)):
            sizes, above = np.abs(misses.relative), (misses.values > 0).astype(int)
            sound, gross = self.verdicts[:, above]
            found = NO_ERROR * ((sizes > gross) - 1.0 * (sizes < sound))
        if len(few.values):
            found += SETTINGS.off_scale * few.is_off_grid(block.sample.y)
            found[few.holds(block.sample.y)] = -NO_ERROR
        return found

    def response(self, y: np.ndarray) -> np.ndarray:
        """The response on the scale on which the pilot fits it."""
        return y


class Pilot(ABC):
    """A fit that can predict each row without that row, so that all rows compare fairly."""

    coef: np.ndarray  # of a linear one

    @abstractmethod
    def stepped(self, block: Block, y: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> Self:
        """A step towards the fit to `y` under ``trust * weights``; all the way, if it is linear."""

    def restarted(self) -> Self:
        """Without what its next step would remember of earlier ones."""
        return self

    @abstractmethod
    def held_out(self, block: Block, y: np.ndarray, own: np.ndarray | float) -> Outcomes:
        """Each row's prediction, once the weight that it had in the fit, `own`, is taken out."""


def _short_of_next(sizes: np.ndarray, start: float) -> float:
    following = sizes[sizes > start].min(initial=np.inf)
    return float(max(0.9 * following, (start + following) / 2))
