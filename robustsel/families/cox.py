"""Times to an event, under Cox's (1972) proportional hazards with Efron's (1977) ties.

Each stratum has a slot for the time before its first event, and then one for each time of an event.
A response is the number of the last slot that its row reached, from 1. It is negative if the row
was censored.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..core.sample import Sample
from .baseline import CLEAR_DEPARTURE, BaselineFamily, departures
from .law import Array, Law, Outcomes, bounded_exp

_LEAST_HAZARD = 1e-12
_MOST_TIES = 1_000  # of repeats in one slot. Efron's mean over more is the same to three digits


def time_slots(times: Array, events: Array, strata: Array) -> dict[str, Array]:
    """The `times` and the `strata` of the slots, in order."""
    starts = np.unique(strata) + 1j * -1
    slots = np.unique(np.r_[starts, (strata + 1j * times)[events]])
    return {"times": slots.imag, "strata": slots.real}


def last_slots(learned: Mapping[str, Array], times: Array, strata: Array) -> Array:
    """Their positions. Complex numbers sort by their real part first."""
    slots = learned["strata"] + 1j * learned["times"]
    return slots.searchsorted(strata + 1j * times, "right") - 1


def _slots(y: Array) -> Array:
    return np.abs(y).astype(int) - 1


class Survival(Law):
    """A gamma frailty about the marginal hazard. An error is a time that x has no say in.

    A row's exposure is the marginal cumulative hazard at its time.
    """

    name, free, is_soft, whole = "survival", 4, True, False

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        return cls(np.array([0, 0, 0, -3, np.quantile(rows.eta, 0.5)]))

    def _parts(self, rows: Outcomes) -> tuple[Array, Array, Array]:
        """The log cumulative hazard, the frailty's variance, and minus the log survival."""
        shift, stretch, slope, spread, middle = self.theta
        risk = np.exp(slope) * (rows.eta - middle) / np.sqrt(np.maximum(rows.variance, 1))
        log_hazard = (shift + np.exp(stretch) * np.log(rows.exposure) + risk).clip(-200, 200)
        frailty = np.exp(min(spread, 3)) + np.minimum(rows.variance, 1) + 1e-6
        return log_hazard, frailty, np.log1p(frailty * np.exp(log_hazard)) / frailty

    def log_density(self, rows: Outcomes) -> Array:
        log_hazard, frailty, spent = self._parts(rows)
        return (rows.y > 0) * (log_hazard + self.theta[1] - frailty * spent) - spent

    def log_error(self, rows: Outcomes) -> Array:
        return (rows.y > 0) * np.log(rows.exposure) - rows.exposure

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        spent = self._parts(rows)[2]
        return np.where(rows.y > 0, -np.expm1(-spent), 1), np.exp(-spent)

    def errors_in_words(self, share: float) -> str:
        return f"about {share:.1%} of times unrelated to their rows"


class Cox(BaselineFamily):
    """At a fixed baseline it is a Poisson fit to the events (Whitehead 1980)."""

    name, link_name, ratio = "cox", "log hazard", "hazard ratio"
    laws, reads = (Survival,), "times"
    calibrated = "events for each row, in groups of like risk"

    def prepared(self, y: Array, w: Array) -> dict[str, Array]:
        return self.baseline(y, np.zeros(len(y)), w, np.ones(len(y)))

    def baseline(self, y: Array, eta: Array, w: Array, counts: Array) -> dict[str, Array]:
        """For each slot: the cumulative hazard, that of its own events, and the log of its rise."""
        strata, slots, events = self.learned["strata"], _slots(y), (y > 0) & (w > 0)
        centre = float(w @ np.where(w > 0, eta, 0) / w.sum())
        risks, size = w * bounded_exp(eta - centre), len(strata)
        at_risk = _within(strata, np.bincount(slots, risks, size), backwards=True)
        tied, weight, rows, count = (
            np.bincount(slots[events], values, size)
            for values in (risks[events], w[events], None, counts[events])
        )
        # One after another, a slot's events take their share of its tied risk out of the risk set.
        count = np.clip(count.round(), rows, np.maximum(rows, _MOST_TIES)).astype(int)
        slot = np.arange(size).repeat(count)
        gone = (np.arange(len(slot)) - (count.cumsum() - count)[slot]) / count[slot]
        left, each = at_risk[slot] - gone * tied[slot], weight[slot] / count[slot]
        rise, lost = (np.bincount(slot, own * each / left, size) for own in (1, gone))
        log_rise = -np.bincount(slot, np.log(left), size) / np.maximum(count, 1)
        hazard = _within(strata, rise)
        return {
            "hazard": np.array([hazard, hazard - lost]), "log_rise": log_rise,
            "centre": np.array([centre]),
        }  # fmt: skip

    def at_baseline(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        events, slots, eta = y > 0, _slots(y), eta - self.learned["centre"][0]
        expected = self.learned["hazard"][events * 1, slots] * bounded_exp(eta)
        loss = expected - events * (eta + self.learned["log_rise"][slots])
        return loss, events - expected, expected + _LEAST_HAZARD

    def is_monotone(self, y: Array, used: Array, eta: Array) -> bool:
        """Whether every event befalls the highest risk that is left in its stratum."""
        strata, slots, eta = self.learned["strata"], _slots(y[used]), eta[used]
        # Later strata are put lower, so that one running maximum serves them all.
        risks = eta / (np.ptp(eta) + 1e-300) - 2 * strata[slots]
        top = np.full(len(strata), -np.inf)
        np.maximum.at(top, slots, risks)
        lower = risks < np.maximum.accumulate(top[::-1])[::-1][slots] - 1e-9
        return bool(np.ptp(eta) and not lower[y[used] > 0].any())

    def least_loss(self, y: Array) -> Array:
        return (y > 0) * 1.0

    def anchor(self, eta: Array, w: Array) -> float:
        """Risks are relative to the mean row's."""
        return -float(w @ eta / w.sum())

    def learn(self, sample: Sample, eta: Array, v: Array) -> dict[str, Array]:
        w, strata = sample.w * (v > 0), self.learned["strata"][_slots(sample.y)]
        facts = [sample.counts @ (sample.y > 0), concordance(sample.y, strata, eta, w)]
        return super().learn(sample, eta, v) | {"facts": np.array(facts)}

    def survival(self, eta: Array, strata: Array, times: Array) -> Array:
        """(rows, times), the chance of no event until then."""
        hazard = self.learned["hazard"][0, last_slots(self.learned, times, strata[:, None])]
        return np.exp(-hazard * bounded_exp(eta - self.learned["centre"][0])[:, None])

    def times(self) -> Array:
        """The times at which a survival curve can fall, from 0."""
        coded = _slots(self.learned.get("codes", np.empty(0)))
        return np.unique(np.delete(self.learned["times"], coded).clip(0))

    def exposure(self, sample: Sample) -> Array:
        """A new row can have its event before any training row had."""
        hazard = self.learned["hazard"]
        return hazard[(sample.y > 0) * 1, _slots(sample.y)].clip(hazard[hazard > 0].min() / 2)

    def typical(self, eta: Array) -> Array:
        """Censored before any event, which says nothing."""
        return np.full(len(eta), -1.0)

    def impossible(self, y: Array) -> Array:
        return y == 0

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        """A censored row would have lasted about one more unit of the cumulative hazard."""
        return -np.log(exposure + np.where(y > 0, 0.05, 1))

    def informative_share(self, sample: Sample) -> float:
        return float(np.average(sample.y > 0, weights=sample.counts))

    def calibration(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """Events against the number that the time at risk implies, in groups of like risk."""
        return eta, self.derivatives(y, eta)[2], (y > 0) * 1.0

    def on_link_scale(self, label: Any) -> Any:
        return "log hazard ratio"

    def headlines(self, classes: list[Any] | None) -> dict[str, Any]:
        events, agreement = self.learned["facts"]
        found = {"Events": f"{events:,.0f}", "Concordance": f"{agreement:.3f} on the kept rows"}
        count = len(np.unique(self.learned["strata"]))
        return found | ({"Strata": f"{count:,}"} if count > 1 else {})

    def on_assumptions(self, sample: Sample, eta: Array, labels: list[Any]) -> Iterator[str]:
        """Tests Schoenfeld's (1982) residuals for a trend in the rank of the time."""
        strata, slots, events = self.learned["strata"], _slots(sample.y), sample.y > 0
        risks, X = sample.w * bounded_exp(eta - eta.mean()), sample.X - sample.X.mean(axis=0)
        at_risk, *sums = (
            _within(strata, np.bincount(slots, risks * x, len(strata)), True)[slots[events]]
            for x in (1, *X.T)
        )
        resid = (X[events] - (sums / at_risk).T) * np.sqrt(sample.counts[events, None])
        times = self.learned["times"][slots[events]]
        ranks = np.sort(times).searchsorted(times)
        found = np.abs(departures(resid * ranks[:, None], resid))
        if found.max() > CLEAR_DEPARTURE:
            yield (
                f"The hazards are clearly not proportional: the effect of {labels[found.argmax()]} "
                "changes with time, so its hazard ratio is an average. For a factor, strata() "
                "gives each level its own baseline."
            )


def _within(strata: Array, values: Array, backwards: bool = False) -> Array:
    """Cumulative sums that start again in each stratum, with no digits lost between them."""
    order = slice(None, None, -1 if backwards else 1)
    if strata[0] == strata[-1]:
        return values[order].cumsum()[order]
    strata, sums, reach = strata[order], values[order].copy(), 1
    while (same := strata[reach:] == strata[:-reach]).any():
        sums[reach:] += same * sums[:-reach]
        reach *= 2
    return sums[order]


def concordance(y: Array, strata: Array, eta: Array, w: Array) -> float:
    """Harrell's share of the comparable pairs in which the earlier event has the higher risk.

    Two rows' places in time first differ at one bit, so each bit counts its own pairs by sorting.
    """
    places, ranks = 2 * _slots(y) + (y < 0), np.unique(eta, return_inverse=True)[1]
    lower = pairs = 0.0
    for bit in range(int(places.max()).bit_length()):
        groups = np.unique(strata + 1j * (places >> bit + 1), return_inverse=True)[1] * len(y)
        later = (places >> bit) % 2 == 1
        order, first = np.argsort((groups + ranks)[later]), ~later & (y > 0)
        keys, sums = (groups + ranks)[later][order], np.r_[0, w[later][order].cumsum()]
        start, below, tied, end = (
            sums[keys.searchsorted(groups[first] + rank)]
            for rank in (0, ranks[first], ranks[first] + 1, len(y))
        )
        lower += w[first] @ ((below + tied) / 2 - start)
        pairs += w[first] @ (end - start)
    return lower / pairs if pairs else np.nan
