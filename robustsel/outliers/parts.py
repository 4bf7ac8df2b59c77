"""The interfaces of the outlier model's two parts: the pilot fit, and the noise mixture."""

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
    """Rows as the pilot fits them. `sample.X` holds its features, with any intercept first."""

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
        """Wrap the `features` of a sample.

        `log_weight` is the training rows' mean log sample weight. `noise_slopes` are a first fit's
        slopes over its scale, which say how much noise an imputed cell adds.
        """
        columns, logs = np.arange(features.shape[1]), np.zeros(len(features))
        if sample.weight_type in ("precision", "relative"):
            logs = np.log(sample.w) - log_weight
        part = replace(sample, X=features, doubt=doubt, blank=None, codes={}, term_of=columns)
        return cls(part, logs, sample.precision(noise_slopes, 1.0))

    @cached_property
    def variance(self) -> np.ndarray:
        """(rows,), each residual's variance over the noise's. Imputed cells raise it."""
        own = self.sample.effect_variance
        return 1 / self.precision + (0 if own is None else own)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sample.counts

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.sample.take(rows), self.log_weight[rows], self.precision[rows])


@dataclass(frozen=True)
class Misses:
    """Held-out residuals on the link's scale. Every array has the shape (rows,)."""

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
        """Build the block. `given` is in the data's units, and `recoded` is scaled."""


@dataclass(frozen=True)
class RowScores:
    """How a noise judges each row of a block. Every array has the shape (rows,)."""

    inlier_log_odds: np.ndarray
    loglik: np.ndarray  # under the mixture of noise and errors


@dataclass(frozen=True, kw_only=True)
class Noise(ABC):
    """A mixture of a family's noise and of errors, centred on held-out predictions."""

    least_turns: ClassVar[int] = 0  # of the loop, if one refit does not reach the optimum
    rival_first: ClassVar[bool] = False  # its rival is a simpler form, and so is tried first

    few_values: FewValues = field(default_factory=FewValues)  # which are no errors
    # Two rows: the size up to which a miss is no error, and that from which it is one. The columns
    # are for misses below the prediction and above it. See `with_verdicts`.
    verdicts: np.ndarray | None = None

    @abstractmethod
    def misses(self, block: Block, held: Outcomes) -> Misses | None:
        """Return the residuals, or None if a miss has no size, as for a class."""

    @abstractmethod
    def restarted(self, least_scale: float) -> Self:
        """Return an unfitted copy, whose scale will stay above `least_scale`."""

    @abstractmethod
    def refitted(self, block: Block, held: Outcomes, trust: np.ndarray, among: np.ndarray) -> Self:
        """Take one EM step on the rows `among`. An unfitted mixture first makes a rough guess."""

    @abstractmethod
    def judge(self, block: Block, held: Outcomes) -> RowScores: ...

    @abstractmethod
    def log_density(self, block: Block, held: Outcomes) -> np.ndarray:
        """The log density of each response, given that it is not an error."""

    @abstractmethod
    def normal_scores(self, block: Block, held: Outcomes, contrary: np.ndarray) -> np.ndarray:
        """Convert each residual to the z-score that would be equally rare under normal noise.

        A `contrary` response lies on the other side of the mean from its prediction. It is judged
        by the spread at the middle of the data, and not by any wider spread at its prediction.
        """

    @abstractmethod
    def pilot_weights(self, block: Block, held: Outcomes | None) -> np.ndarray:
        """The weight of each trusted row in the pilot fit, given any earlier predictions."""

    @abstractmethod
    def row_weights(self, held: Outcomes, scores: RowScores) -> np.ndarray:
        """The weight of each row in the final fit, from 0 to 1."""

    @abstractmethod
    def merit(self, block: Block, held: Outcomes, scores: RowScores, among: np.ndarray) -> float:
        """The log likelihood of the rows `among`, less the BIC penalty for the parameters."""

    @abstractmethod
    def rival(self, block: Block, trust: np.ndarray) -> "Noise | None":
        """Return another form of this noise that should be fitted and compared, or None."""

    @abstractmethod
    def traits(self) -> list[str]: ...

    @property
    def is_exact(self) -> bool:
        """Whether the fit leaves nothing but rounding error."""
        return False

    def outdoes(self, scores: RowScores, other: RowScores, counts: np.ndarray) -> bool:
        """Whether this rival may replace the `other` fit, given that it is likelier."""
        return True

    def with_verdicts(
        self,
        misses: Misses,
        kept: np.ndarray,
        back: np.ndarray,
        errors: np.ndarray,
        scale_up: float,
    ) -> Self:
        """Return an unfitted copy that remembers which sizes of residual are sound.

        Residuals as large as those of the `kept` rows, or of the rows taken `back`, will not be
        errors. Those as large as the `errors` will be. A side on which rows were taken back has a
        long tail, so its limit is extended for a table that is `scale_up` times as large.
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

    def without_errors(self) -> Self:
        """Return the noise for a table in which no row was rejected."""
        return self

    def extended(self, miss: float, factor: float) -> float:
        """Return the residual of a response that is `factor` times as far out."""
        return miss * factor

    def known(self, block: Block, held: Outcomes) -> np.ndarray:
        """The adjustment to the log density of errors, from the `verdicts` and the `few_values`."""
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
    """A fit that can predict each row with that row left out, so that all rows compare fairly."""

    coef: np.ndarray  # of a linear one

    @abstractmethod
    def stepped(self, block: Block, y: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> Self:
        """Take one step towards the fit to `y` under ``trust * weights``. A linear fit is exact."""

    def restarted(self) -> Self:
        """Return a copy that has forgotten its earlier steps."""
        return self

    @abstractmethod
    def held_out(self, block: Block, y: np.ndarray, own: np.ndarray | float) -> Outcomes:
        """Predict each row with the weight that it had in the fit, `own`, removed."""


def _short_of_next(sizes: np.ndarray, start: float) -> float:
    following = sizes[sizes > start].min(initial=np.inf)
    return float(max(0.9 * following, (start + following) / 2))
