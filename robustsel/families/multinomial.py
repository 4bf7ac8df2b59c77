"""Classes without an order. The response counts them from 0, and eta is (rows, classes)."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from ..core.sample import Sample
from ..exceptions import InputError
from .family import CodedFamily
from .law import Array, Law, Outcomes

_ABSENT = 1e-9  # the share of a class that has no rows, so that its logit is finite


def _own(values: Array, y: Array) -> Array:
    return values[np.arange(len(y)), y.astype(int)]


class Chances(Law):
    """Each row's classes are put in the order of their probabilities, so a surprise is negative."""

    name, free = "chances", 0

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        return cls(np.empty(0))

    def log_density(self, rows: Outcomes) -> Array:
        return _own(log_softmax(rows.eta, axis=1), rows.y)

    def log_error(self, rows: Outcomes) -> Array:
        return np.full(len(rows.y), -np.log(rows.eta.shape[1]))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        chances = softmax(rows.eta, axis=1)
        own = _own(chances, rows.y)[:, None]
        return (chances * (chances <= own)).sum(axis=1), (chances * (chances >= own)).sum(axis=1)


class Multinomial(CodedFamily):
    """The probabilities are the softmax of eta, whose rows are kept centred."""

    name, link_name, ratio = "multinomial", "logit", "odds ratio"
    laws, reads, by_class = (Chances,), "levels", True
    calibrated = "chance of each class of {}"

    def prepared(self, y: Array, w: Array) -> dict[str, Array]:
        return {"shares": np.bincount(y.astype(int), w) / w.sum()}

    @property
    def classes(self) -> int:
        return len(self.learned["shares"])

    def indicators(self, y: Array) -> Array:
        """(rows, classes), 1 for each row's own class."""
        return 1.0 * (y[:, None] == np.arange(self.classes))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """With respect to the logit of each row's own class."""
        loss = -_own(log_softmax(eta, axis=1), y)
        others = -np.expm1(-loss)
        return loss, others, others * np.exp(-loss) + 1e-12

    def information(self, y: Array, eta: Array) -> Array:
        return self.derivatives(y, eta)[2]

    def least_loss(self, y: Array) -> Array:
        return np.zeros(len(y))

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        return 2 * (self.indicators(y) - 1 / self.classes)

    def null_intercept(self, sample: Sample, w: Array) -> Any:
        logits = np.log(w @ self.indicators(sample.y) / w.sum() + _ABSENT)
        return logits - logits.mean()

    def predict(self, eta: Array) -> Array:
        return softmax(eta, axis=1)

    def linear(self, eta: Array) -> Array:
        """The log odds against the first class."""
        return eta - eta[:, :1]

    def mean(self, eta: Array) -> Array:
        """The likeliest class."""
        return eta.argmax(axis=1) * 1.0

    def resid(self, y: Array, eta: Array) -> Array:
        return self.derivatives(y, eta)[1]

    def calibration(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        chances = self.predict(eta)
        return chances, chances, self.indicators(y)

    def predicts_without_fail(self, y: Array, eta: Array) -> bool:
        return bool((self.mean(eta) == y).all())

    def informative_share(self, sample: Sample) -> float:
        """A column has a slope for each class, and the rarest class settles its own the worst."""
        return float((sample.counts @ self.indicators(sample.y)).min() / sample.counts.sum())

    def check_offset(self, sample: Sample, offset: Array, label: str) -> list[str]:
        raise InputError(f"family='multinomial' takes no offset: make {label} an ordinary term.")

    def on_link_scale(self, label: Any) -> Any:
        return f"log odds of {label}"

    def headlines(self, classes: list[Any] | None) -> dict[str, Any]:
        assert classes
        return {"Classes": f"{len(classes)}, with slopes against {classes[0]!r}"}
