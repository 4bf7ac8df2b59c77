"""A family: how the mean follows the linear predictor, and what a miss costs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.sample import Sample
from ..exceptions import InputError
from .law import Array, Law, bounded_exp


@dataclass(frozen=True)
class Family(ABC):
    """A row's loss is half its deviance. `extra` is each row's overdispersion, if it has any."""

    name: ClassVar[str]
    link_name: ClassVar[str] = "log"
    ratio: ClassVar[str]  # what the exponential of a slope is called
    # The loss is a sum of squares. One Gram matrix then serves every fit, an offset is taken off
    # the response, and the noise is a law of the residuals alone.
    least_squares: ClassVar[bool] = False
    bounded: ClassVar[bool] = False  # the mean is a share, and not the exponential of eta
    counted: ClassVar[bool] = True  # the mean alone sets a least variance

    extra: Any = None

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
    def information(self, eta: Array) -> Array:
        """The mean curvature, and the variance of the score at a dispersion of 1."""

    @abstractmethod
    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        """y on the scale of eta, kept finite."""

    def law(self, y: Array) -> type[Law]:
        """The noise by which such responses are judged, unless the loss is `least_squares`."""
        raise NotImplementedError

    def check_response(self, y: Array, label: Any, rows: Any) -> None:
        """Refuse a response that the family cannot take. `rows` are the rows' labels."""
        return None

    def weight_type(self, y: Array, declared: str | None) -> str | None:
        """What sample weights mean beside this response, if the user `declared` that type."""
        return declared

    def informative_share(self, sample: Sample) -> float:
        """Classes and sparse counts tell about as much as the rows of their rarer kind."""
        if not self.counted:
            return 1.0
        return 1 - max(np.average(sample.y == end, weights=sample.counts) for end in (0, 1))

    def overdispersed(self, alpha: float, exposure: Array) -> "Family":
        return self

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * np.maximum(self.derivatives(y, eta)[0] - self.least_loss(y), 0)

    def pearson_squares(self, y: Array, eta: Array) -> Array:
        """They grow exponentially with a miss, so the deviance bounds them."""
        squares = self.derivatives(y, eta)[1] ** 2 / self.information(eta)
        return np.minimum(squares, 30 * (1 + self.deviance(y, eta)) ** 2)

    def dispersion(self, sample: Sample, eta: Array, v: Array, df: float) -> float:
        """The variance of the scores over their information, under the row weights `v`."""
        eta, w = np.where(v > 0, eta, 0), v * sample.w
        information = w * self.information(eta)
        variance = (information * w / sample.counts) @ self.pearson_squares(sample.y, eta)
        spare = max(1 - df / max(v @ sample.counts, 1), 0.2)
        return float(max(variance / information.sum() / spare, self.least_dispersion(sample)))

    def misfit(self, sample: Sample, eta: Array, dispersion: float) -> Array:
        """Minus twice each row's log likelihood, at a `dispersion` under the user's weights."""
        unit = sample.weight_unit if sample.weight_type == "precision" else 1.0
        exposure, scale = self.exposure(sample), 1.0 if self.counted else dispersion / unit
        own = exposure * self.deviance(sample.y, eta) / scale
        repeats = sample.w * self.exposure_unit(sample) / exposure
        return repeats * (own - 2 * self.best_loglik(sample.y, exposure, scale))

    def exposure_unit(self, sample: Sample) -> float:
        """Turns precision weights back into trials or exposure."""
        return sample.weight_unit if self.counted and sample.weight_type == "precision" else 1.0

    def exposure(self, sample: Sample) -> Array:
        if sample.weight_type != "precision":
            return np.ones(len(sample.y))
        return sample.w / sample.counts * self.exposure_unit(sample)

    def is_whole(self, sample: Sample) -> bool:
        """Whether the responses count events, up to the rounding of a rate or a share."""
        events = (sample.y * self.exposure(sample))[sample.y > 0]
        gaps = np.abs(events - np.maximum(events.round(), 1))
        return self.counted and bool(np.sum(gaps > 0.05) <= 0.1 * len(gaps))

    def least_dispersion(self, sample: Sample) -> float:
        """Under the sample's own weights. Numbers that are not whole counts set no least."""
        size = np.average(sample.y, weights=sample.w) if self.counted else 1.0
        return 1 / self.exposure_unit(sample) if self.is_whole(sample) else 1e-14 * size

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

    def _refuse(self, wrong: Array, needs: str, y: Array, label: Any, rows: Any) -> None:
        if wrong.any():
            raise InputError(
                f"family={self.name!r} needs {needs}, but {label!r} is {y[wrong][0]:g} in row "
                f"{rows[wrong.argmax()]}. Such rows: {wrong.sum():,}."
            )
