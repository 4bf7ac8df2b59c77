"""Ratings, under McCullagh's (1980) proportional odds. The response counts the levels from 0."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import expit, logit

from ..core.sample import Sample
from .baseline import CLEAR_DEPARTURE, BaselineFamily, departures
from .law import Array, Law, Outcomes

_FAR = 1e30  # stands for the infinite cuts at either end
_PSEUDO_ROW = 1e-7  # of each level, which keeps the cuts of an absent one finite and in order
_MOST_STEPS = 100


def _ends(cuts: Array, y: Array) -> tuple[Array, Array]:
    """The cuts below and above each level."""
    padded, levels = np.concatenate([[-_FAR], cuts, [_FAR]]), y.astype(int).clip(0, len(cuts))
    return padded[levels], padded[levels + 1]


def _log_chance(below: Array, above: Array, eta: Array) -> Array:
    """That a logistic variable about `eta` falls between the two cuts."""
    outside = np.logaddexp(0, eta - above) + np.logaddexp(0, below - eta)
    return np.log(-np.expm1(np.minimum(below - above, -1e-300))) - outside


def _marginal_cuts(y: Array, w: Array, levels: int = 2) -> Array:
    totals = np.bincount(y.astype(int), w / w.mean(), levels) + _PSEUDO_ROW
    return logit(totals.cumsum()[:-1] / totals.sum())


class Ratings(Law):
    """The marginal cuts, shifted and stretched. An error is any level at all."""

    name, free, is_soft = "ratings", 3, True

    @classmethod
    def guess(cls, rows: Outcomes, w: Array) -> Law:
        middle, spread = np.quantile(rows.eta, 0.5), np.subtract(*np.quantile(rows.eta, [0.8, 0.2]))
        stretch = np.log1p(spread**2 / 9) / 2
        return cls(np.r_[0, stretch, 0, middle, _marginal_cuts(rows.y, w + 1e-3 * w.mean())])

    def _parts(self, rows: Outcomes) -> tuple[Array, Array, Array]:
        shift, stretch, slope, middle = self.theta[:4]
        doubt = np.sqrt(1 + np.pi / 8 * rows.variance)
        below, above = _ends(np.exp(stretch) * self.theta[4:], rows.y)
        return below / doubt, above / doubt, (shift + np.exp(slope) * (rows.eta - middle)) / doubt

    def log_density(self, rows: Outcomes) -> Array:
        return _log_chance(*self._parts(rows))

    def log_error(self, rows: Outcomes) -> Array:
        return np.full(len(rows.y), -np.log(len(self.theta) - 3))

    def tails(self, rows: Outcomes) -> tuple[Array, Array]:
        below, above, eta = self._parts(rows)
        return expit(above - eta), expit(eta - below)

    def errors_in_words(self, share: float) -> str:
        return f"about {share:.1%} of ratings given at random"


class Ordinal(BaselineFamily):
    """The chance of a level above the k-th is ``expit(eta - cuts[k])``."""

    name, link_name, ratio = "ordinal", "cumulative logit", "odds ratio"
    laws, reads = (Ratings,), "ratings"
    calibrated = "chance of each level of {}"

    def prepared(self, y: Array, w: Array) -> dict[str, Array]:
        return {"cuts": _marginal_cuts(y, w)}

    def baseline(self, y: Array, eta: Array, w: Array, counts: Array) -> dict[str, Array]:
        """By Newton's steps. The Hessian is tridiagonal."""
        kept, count = w > 0, len(self.learned["cuts"]) + 1
        y, eta, w = y[kept], eta[kept], w[kept] / w[kept].mean()
        middle = w @ eta / w.sum()
        cuts = _marginal_cuts(y, w, count) * np.sqrt(1 + w @ (eta - middle) ** 2 / w.sum() / 3)
        y, eta = np.r_[y, :count].astype(int), np.r_[eta - middle, np.zeros(count)]
        w = np.r_[w, np.full(count, _PSEUDO_ROW)]
        totals, loglik = np.bincount(y, w), w @ _log_chance(*_ends(cuts, y), eta)
        for _ in range(_MOST_STEPS):
            below, above = (expit(end - eta) for end in _ends(cuts, y))
            odds = 1 / np.expm1(np.minimum(np.diff(cuts, prepend=-_FAR, append=_FAR), 300))
            push, bend = totals * odds, totals * odds * (1 + odds)
            pull = (np.bincount(y, w * (1 - above)) + push)[:-1]
            pull -= (np.bincount(y, w * below) + push)[1:]
            diagonal = (np.bincount(y, w * above * (1 - above)) + bend)[:-1]
            diagonal += (np.bincount(y, w * below * (1 - below)) + bend)[1:]
            bands = np.array([-bend[:-1], diagonal * (1 + 1e-12) + 1e-12, -bend[1:]])
            step = solve_banded((1, 1), bands, pull, check_finite=False)
            gain = step @ pull
            # No gap between two cuts may close in one step.
            step /= max(1, np.max(-np.diff(step) / np.diff(cuts), initial=0) / 0.9)
            if gain < 1e-9:
                return {"cuts": cuts + step + middle}
            for share in 0.3 ** np.arange(40):
                if (after := w @ _log_chance(*_ends(cuts + share * step, y), eta)) >= loglik - 1e-9:
                    break
            cuts, loglik = cuts + share * step, after
        return {"cuts": cuts + middle}

    def at_baseline(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        ends = _ends(self.learned["cuts"], y)
        lower, higher = expit(ends[0] - eta), expit(eta - ends[1])
        curvature = lower * (1 - lower) + higher * (1 - higher) + 1e-12
        return -_log_chance(*ends, eta), lower - higher, curvature

    def baseline_terms(self, y: Array, eta: Array, w: Array) -> tuple[Array, Array, Array]:
        """The parameters are the cuts after the first."""
        cuts = self.learned["cuts"]
        ends = _ends(cuts, y)
        below, above = (expit(end - eta)[:, None] for end in ends)
        odds = 1 / np.expm1(np.minimum(ends[1] - ends[0], 300))[:, None]
        # Only the two cuts beside a row's level are in its loss.
        lower, upper = (y[:, None] == np.arange(1, len(cuts)) + side for side in (1, 0))
        scores = upper * (1 - above + odds) - lower * (below + odds)
        cross = -upper.astype(float) * above * (1 - above) - lower * below * (1 - below)
        gaps = 1.0 * upper - lower
        hessian = gaps.T @ (gaps * w[:, None] * odds * (1 + odds)) - np.diag(w @ cross)
        return scores, cross, hessian

    def moved(self, step: Array, shift: float) -> dict[str, Array]:
        """The gaps change by a factor, so that the cuts stay in order."""
        cuts = self.learned["cuts"]
        gaps = np.diff(cuts) * np.exp(np.clip(np.diff(step, prepend=0) / np.diff(cuts), -1, 1))
        return {"cuts": cuts[0] + shift + np.r_[0, gaps.cumsum()]}

    def least_loss(self, y: Array) -> Array:
        return np.zeros(len(y))

    def predict(self, eta: Array) -> Array:
        """(rows, levels), their probabilities."""
        cuts = self.learned["cuts"]
        with np.errstate(invalid="ignore"):  # a row with a blank stays blank
            return np.exp(_log_chance(*_ends(cuts, np.arange(len(cuts) + 1)), eta[:, None]))

    def mean(self, eta: Array) -> Array:
        """The median level."""
        return self.learned["cuts"].searchsorted(eta) * 1.0

    def to_link_scale(self, y: Array, exposure: Array) -> Array:
        cuts = self.learned["cuts"]
        below, above = _ends(cuts, y)
        return (np.maximum(below, cuts[0] - 2) + np.minimum(above, cuts[-1] + 2)) / 2

    def informative_share(self, sample: Sample) -> float:
        return 1 - np.bincount(sample.y.astype(int), sample.counts).max() / sample.counts.sum()

    def calibration(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        chances = self.predict(eta)
        return chances, chances, 1.0 * (y[:, None] == np.arange(chances.shape[1]))

    def baseline_size(self) -> int:
        return len(self.learned["cuts"])

    def headlines(self, classes: list[Any] | None) -> dict[str, Any]:
        levels = classes or []
        shown = map(str, levels if len(levels) < 8 else [*levels[:3], "...", levels[-1]])
        return {"Levels": " < ".join(shown)}

    def on_assumptions(self, sample: Sample, eta: Array, labels: list[Any]) -> Iterator[str]:
        """Tests whether a column's slope drifts from the lowest cut to the highest."""
        cuts, root = self.learned["cuts"], np.sqrt(sample.counts)[:, None]
        if len(cuts) < 2:
            return
        X, later = sample.X - sample.X.mean(axis=0), self.baseline_terms(sample.y, eta, sample.w)[0]
        common = self.derivatives(sample.y, eta)[1][:, None]
        nuisance = np.hstack([common, later, X * common]) * root
        tested = X * (later @ np.arange(1, len(cuts)))[:, None] * root
        found = np.abs(departures(tested, nuisance))
        if found.max() > CLEAR_DEPARTURE:
            yield (
                f"The odds are clearly not proportional: the effect of {labels[found.argmax()]} "
                "differs between low and high levels, so its slope is an average. "
                "family='multinomial' gives each level its own."
            )
