"""A family: how the mean follows the linear predictor, and what a miss costs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..core.sample import Sample
from ..exceptions import InputError, _caution
from .law import Array, Law, bounded_exp

RUNAWAY = 2.0  # times the largest response, from which a prediction has run away
WIDEST_OFFSET = 40.0  # no exposures differ by a factor of its exponential
NOISY_TOTAL = 0.15  # a total with a larger relative error is only partly matched


@dataclass(frozen=True)
class Family(ABC):
    """A row's loss is half its deviance. The defaults suit a positive mean under a log link."""

    name: ClassVar[str]
    link_name: ClassVar[str] = "log"
    ratio: ClassVar[str]  # what the exponential of a slope is called
    calibrated: ClassVar[str] = "mean of {}"  # what a calibration plot shows of the response
    laws: ClassVar[tuple[type[Law], ...]] = ()  # the forms that its noise can take
    # What it takes from the formula's left side.
    reads: ClassVar[Literal["numbers", "classes", "ratings", "levels", "times"]] = "numbers"
    # The loss is a sum of squares. One Gram matrix then serves every fit, a Newton step is exact,
    # and the noise is a law of the residuals alone.
    least_squares: ClassVar[bool] = False
    has_baseline: ClassVar[bool] = False  # which takes the place of the intercept
    by_class: ClassVar[bool] = False  # each class has a linear predictor of its own

    extra: Any = None  # each row's overdispersion, if it has any
    learned: Mapping[str, Array] = field(default_factory=dict)  # see `prepared` and `learn`

    def mean(self, eta: Array) -> Array:
        return bounded_exp(eta)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    @abstractmethod
    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The loss, up to `least_loss`; its fall as eta rises, the score; and its curvature."""

    @abstractmethod
    def least_loss(self, y: Array) -> Array:
        """That of a mean which equals y."""

    @abstractmethod
    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        """The log likelihood of a mean which equals y."""

    @abstractmethod
    def information(self, y: Array, eta: Array) -> Array:
        """The curvature, as a rule its mean. It is the score's variance at a dispersion of 1."""

    @abstractmethod
    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        """y on the scale of eta, kept finite."""

    def prepared(self, y: Array, w: Array) -> dict[str, Array]:
        """Compute what the family needs from the responses alone. Samples carry it as `learned`."""
        return {}

    @property
    def needs_pilot(self) -> bool:
        """Whether a parameter must still be estimated from a first fit, by `from_pilot`."""
        return False

    def from_pilot(self, sample: Sample, eta: Array) -> dict[str, Array]:
        """From the rows that a first fit keeps, and their linear predictor."""
        return {}

    def learn(self, sample: Sample, eta: Array, v: Array) -> dict[str, Array]:
        """Estimate any parameters beside the slopes, under the row weights `v`.

        A result saves these arrays, and gives them back as `learned` whenever it predicts.
        """
        return {}

    def for_rows(self, sample: Sample, v: Array, alpha: float) -> "Family":
        """The loss of just these rows, under the weights `v` and the overdispersion `alpha`."""
        return self.overdispersed(alpha, self.exposure(sample))

    def refitted(self, sample: Sample, eta: Array, w: Array) -> Self:
        """With any baseline fixed at the one that suits `eta` best."""
        return self

    def anchor(self, eta: Array, w: Array) -> float:
        """The intercept to report beside a baseline, for slopes that give `eta`."""
        return 0.0

    def baseline_size(self) -> int:
        """The parameters that are counted beside the slopes, if it has a baseline."""
        return 0

    def baseline_terms(self, y: Array, eta: Array, w: Array) -> tuple[Array, Array, Array]:
        """What a Newton step needs for the parameters of a baseline, beyond its common level.

        For each row and parameter, the score and the loss's cross derivative with eta. Then the
        Hessian of the parameters, under the weights `w`.
        """
        return np.empty((len(y), 0)), np.empty((len(y), 0)), np.empty((0, 0))

    def moved(self, step: Array, shift: float) -> dict[str, Array]:
        """The baseline after a `step` in those parameters, for an eta that is `shift` higher."""
        return {}

    def eased(self, y: Array, eta: Array, null: Array, share: float) -> tuple[Array, ...]:
        """`derivatives`, with a `share` of the fit `null` mixed in to keep the slopes finite."""
        return self.derivatives(y + share * (self.mean(null) - y), eta)

    def predict(self, eta: Array) -> Array:
        """What a user gets for the linear predictor `eta`."""
        return self.mean(eta)

    def linear(self, eta: Array) -> Array:
        """What a user gets who asks for the linear predictor itself."""
        return eta

    def resid(self, y: Array, eta: Array) -> Array:
        return y - self.predict(eta)

    def typical(self, eta: Array) -> Array:
        """A response that can stand in for one that is not known."""
        return self.mean(eta)

    def calibration(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """What to group the rows by, what is predicted, and what is observed."""
        return self.predict(eta), self.predict(eta), y

    def headlines(self, classes: list[Any] | None) -> dict[str, Any]:
        """Its own lines in a summary."""
        return {}

    def on_assumptions(self, sample: Sample, eta: Array, labels: list[Any]) -> Iterator[str]:
        """Notes on what it assumes of the columns with these `labels`, where that clearly fails."""
        yield from ()

    def predicts_without_fail(self, y: Array, eta: Array) -> bool:
        return False

    def is_monotone(self, y: Array, used: Array, eta: Array) -> bool:
        """Whether any multiple of `eta` suits the `used` rows better, though none looks sure."""
        return False

    def law(self, y: Array) -> type[Law]:
        """The one of its `laws` by which such responses are judged."""
        return self.laws[0]

    def follows_law(self, sample: Sample) -> bool:
        """Whether that law is close enough to give prediction intervals."""
        return True

    def with_offset(self, sample: Sample, offset: Array) -> Sample:
        """The sample with `offset` added to its linear predictor."""
        return replace(sample, offset=sample.predictor(0, None) + offset)

    def check_offset(self, sample: Sample, offset: Array, label: str) -> list[str]:
        """Refuse an offset that cannot be on the link's scale; give a note if that is in doubt."""
        advice = (
            f"An offset is on the scale of the {self.link_name} link, so an exposure goes in as "
            "offset(log(exposure))."
        )
        if np.ptp(offset) > WIDEST_OFFSET or np.abs(offset).max() > 4 * WIDEST_OFFSET:
            raise InputError(f"{label} runs from {offset.min():g} to {offset.max():g}. {advice}")
        if offset.min() <= 0:
            return []
        misfits = []
        for own in (offset, np.log(offset), 0 * offset):
            eta = own + self.null_intercept(replace(sample, offset=own), sample.w)
            misfits.append(sample.w @ self.deviance(sample.y, eta))
        if misfits[0] > 3 * misfits[2] > 3 * misfits[1]:
            return [_caution(f"The logarithm of {label} fits far better than it does. {advice}")]
        return []

    def origin(self, sample: Sample) -> tuple[float, float]:
        """What solvers take off the response, and the residual below which all is rounding."""
        return 0.0, 1e-100

    def impossible(self, y: Array) -> Array:
        """Which responses it cannot have at all."""
        return y < 0

    def is_code(self, y: Array) -> Array:
        """Which responses stand for a blank, such as a rating of 9 or a time of 9999."""
        return (
            np.isin(y, self.learned["codes"]) if "codes" in self.learned else np.zeros(len(y), bool)
        )

    def check_absorbing(self) -> None:
        """Refuse the factors after "|", unless their levels can be estimated."""
        raise InputError("Factors after '|' need the family 'gaussian' or 'poisson'.")

    def at_lowest_mean(self, y: Array) -> Array:
        """Mark the responses, such as a count of 0, that no finite linear predictor reaches."""
        return np.zeros(len(y), bool)

    @property
    def of_levels(self) -> bool:
        """Whether its response only numbers some levels or times, and so has no dispersion."""
        return self.has_baseline or self.by_class

    def repeats_by_chance(self) -> bool:
        """Whether sound rows can be equal. If not, equal rows are copies of one observation."""
        return False

    def can_separate(self) -> bool:
        """Whether the likelihood can keep rising as some slopes grow without end."""
        return False

    def amounts(self, y: Array) -> Array:
        """Return each row's part in a total, such as a cost. They are 0 if totals mean nothing."""
        return y

    def shift_to_total(self, observed: float, predicted: float) -> float:
        """What the intercept lacks for the predictions to add up to the `observed` total."""
        return float(np.log(observed / predicted)) if observed > 0 else 0.0

    def shortfall(self, sample: Sample, v: Array, eta: Array) -> float:
        """What the intercept lacks for the kept rows' total. Only Poisson's likelihood gives 0."""
        w = sample.w * (v > 0)
        if not (total := w @ self.amounts(sample.y)):
            return 0.0
        # The likelihood's own intercept is steadier than a total that a few rows hold.
        shift = self.null_intercept(replace(sample, offset=eta), w)
        mean = self.mean(eta + shift)
        error = np.linalg.norm(w * (sample.y - mean) / total / sample.counts**0.5)
        return shift + self.shift_to_total(total, w @ mean) / max(error / NOISY_TOTAL, 1) ** 2

    def ceiling(self, sample: Sample, eta: Array, kept: Array) -> float:
        """The most that the linear predictor may be, less any offset; infinite unless it ran away.

        A log link multiplies the effect of a far value. Where that puts one of the fit's own rows
        far above every response, the data has shown that the growth does not go on.
        """
        if not self.amounts(sample.y[kept]).any():
            return np.inf
        offset = sample.predictor(0, None)
        top = (self.to_link_scale(sample.y, self.exposure(sample)) - offset)[kept].max()
        return float(top) if (eta - offset).max() > top + np.log(RUNAWAY) else np.inf

    def on_link_scale(self, label: Any) -> Any:
        """The name of the linear predictor, for a response with this `label`."""
        return f"{self.link_name}({label})"

    def dispersion_in_words(self, dispersion: float) -> str:
        return f"{dispersion:.4g}"

    def check_response(self, y: Array, label: Any, rows: Any) -> None:
        """Refuse a response that the family cannot take. `rows` are the rows' labels."""
        return None

    def weight_type(self, y: Array, declared: str | None) -> str | None:
        """What sample weights mean beside this response, if the user `declared` that type."""
        return declared

    def informative_share(self, sample: Sample) -> float:
        """The share of the rows that they are worth to the slopes."""
        return 1.0

    def overdispersed(self, alpha: float, exposure: Array) -> "Family":
        return self

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * np.maximum(self.derivatives(y, eta)[0] - self.least_loss(y), 0)

    def working(self, y: Array, eta: Array, kept: Array | bool = True) -> tuple[Array, Array]:
        """The weights and the residuals of one step of IRLS. Rows not `kept` have no residual."""
        eta = np.where(kept, eta, 0)  # a rejected row may be wild enough to overflow
        information = self.information(y, eta) + 1e-300
        return information, np.where(kept, self.derivatives(y, eta)[1], 0) / information

    def pearson_squares(self, y: Array, eta: Array) -> Array:
        """They grow exponentially with a miss, so the deviance bounds them."""
        squares = self.derivatives(y, eta)[1] ** 2 / self.information(y, eta)
        return np.minimum(squares, 30 * (1 + self.deviance(y, eta)) ** 2)

    def dispersion(self, sample: Sample, eta: Array, v: Array, df: float) -> float:
        """The variance of the scores over their information, under the row weights `v`."""
        eta, w = np.where(v > 0, eta, 0), v * sample.w
        information = w * self.information(sample.y, eta)
        variance = (information * w / sample.counts) @ self.pearson_squares(sample.y, eta)
        spare = max(1 - df / max(v @ sample.counts, 1), 0.2)
        return float(max(variance / information.sum() / spare, self.least_dispersion(sample)))

    def misfit(self, sample: Sample, eta: Array, dispersion: float) -> Array:
        """Minus twice each row's log likelihood, at a `dispersion` under the user's weights."""
        unit = sample.weight_unit if sample.weight_type == "precision" else 1.0
        exposure, scale = self.exposure(sample), self._likelihood_scale(dispersion / unit)
        own = exposure * self.deviance(sample.y, eta) / scale
        repeats = sample.w * self.exposure_unit(sample) / exposure
        return repeats * (own - 2 * self.best_loglik(sample.y, exposure, scale))

    def exposure_unit(self, sample: Sample) -> float:
        """Turns precision weights back into trials or exposure."""
        return 1.0

    def exposure(self, sample: Sample) -> Array:
        if sample.weight_type != "precision":
            return np.ones(len(sample.y))
        return sample.w / sample.counts * self.exposure_unit(sample)

    def least_dispersion(self, sample: Sample) -> float:
        """Under the sample's own weights."""
        return 1e-14

    def null_intercept(self, sample: Sample, w: Array) -> float:
        """That of a fit without slopes under the weights `w`. It is finite even for one class."""
        mean = np.average(sample.y, weights=w)
        with np.errstate(divide="ignore"):
            if not np.isfinite(start := self.link(mean)):
                return float(self.link(np.abs(mean - 0.5 / (w.sum() + 1))))
        if sample.offset is None:
            return float(start)
        intercept = start - np.average(sample.offset, weights=w)
        for _ in range(100):
            _, score, curvature = self.derivatives(sample.y, intercept + sample.offset)
            intercept += (step := np.clip(w @ score / (w @ curvature + 1e-300), -1.9, 2))
            if abs(step) < 1e-9:
                break
        return float(intercept)

    def _likelihood_scale(self, dispersion: float) -> float:
        return dispersion

    def _refuse(self, wrong: Array, needs: str, y: Array, label: Any, rows: Any) -> None:
        if wrong.any():
            raise InputError(
                f"family={self.name!r} needs {needs}, but {label!r} is {y[wrong][0]:g} in row "
                f"{rows[wrong.argmax()]}. Such rows: {wrong.sum():,}."
            )


class CountingFamily(Family):
    """The response counts events, so the mean alone sets a least variance."""

    def repeats_by_chance(self) -> bool:
        return True

    def can_separate(self) -> bool:
        return True

    def at_lowest_mean(self, y: Array) -> Array:
        return y == 0

    def informative_share(self, sample: Sample) -> float:
        """Classes and sparse counts tell about as much as the rows of their rarer kind."""
        return 1 - max(np.average(sample.y == end, weights=sample.counts) for end in (0, 1))

    def exposure_unit(self, sample: Sample) -> float:
        return sample.weight_unit if sample.weight_type == "precision" else 1.0

    def is_whole(self, sample: Sample) -> bool:
        """Whether the responses count events, up to the rounding of a rate or a share."""
        events = (sample.y * self.exposure(sample))[sample.y > 0]
        gaps = np.abs(events - np.maximum(events.round(), 1))
        return bool(np.sum(gaps > 0.05) <= 0.1 * len(gaps))

    def least_dispersion(self, sample: Sample) -> float:
        """Numbers that are not whole counts set no least."""
        if self.is_whole(sample):
            return 1 / self.exposure_unit(sample)
        return 1e-14 * np.average(sample.y, weights=sample.w)

    def dispersion_in_words(self, dispersion: float) -> str:
        return f"{dispersion:.4g} times the variance of a {self.name} response"

    def _likelihood_scale(self, dispersion: float) -> float:
        return 1.0


class CodedFamily(Family):
    """Its response only numbers some levels or times, so it has no total and no dispersion."""

    def best_loglik(self, y: Array, exposure: Array, dispersion: float) -> Array:
        return np.zeros(len(y))

    def misfit(self, sample: Sample, eta: Array, dispersion: float) -> Array:
        return sample.w * self.deviance(sample.y, eta)

    def least_dispersion(self, sample: Sample) -> float:
        return 1.0

    def amounts(self, y: Array) -> Array:
        return np.zeros(len(y))

    def repeats_by_chance(self) -> bool:
        return True
