"""Tests whether the rejected rows could be sound under a richer model of the noise.

A mixture explains every feature that its noise lacks as errors. So models with fewer errors, or
none, compete with it by marginal likelihood. A set of errors has a prior that is spread over all
sets of its size. It loses if x predicts which rows are in it, since errors in y occur at random.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import e, lgamma, log, pi

import numpy as np

from ..core.scales import mad, quantile, weighted_mean, weighted_sd
from .ends import gap_prices
from .parts import Block, Misses
from .regime import Regime
from .residual_noise import narrow_span
from .ridge import RidgeBasis, RidgePilot
from .settings import SETTINGS
from .settle import Settled, settle

_TAIL_SHAPES = np.array([-0.5, -0.25, 1e-6, 0.25, 0.5, 1, 2, 3.5, 8])[:, None, None]
_TAIL_SCALES = 2.0 ** np.r_[-12:-4, -4:2.1:0.4][:, None]  # over the median excess
_MOST_COUNTS = 8  # of errors, that are tried


def reconsidered(best: Settled, central: np.ndarray, scale_up: float, gross: np.ndarray) -> Settled:
    """Return `best`, or a refit that takes back the rejected rows that are probably sound.

    Rows that are not `central` are far out in x. Each row stands for `scale_up` rows of the whole
    table. The rows at the positions `gross` are errors that the fit has already left out.
    """
    if best.noise.rival_first:
        return _with_sound_rows(_or_rival(best), central, scale_up, gross)
    return _or_rival(_with_sound_rows(best, central, scale_up, gross))


def with_known_mistakes(best: Settled, wrong: np.ndarray) -> Settled:
    """Count the `wrong` rows that the fit misses among the mixture's errors, if it has others.

    Some errors look like a known mistake by chance, and x can say which. Without them, the other
    errors would pass for a regime.
    """
    missed = best.scores.inlier_log_odds < 0
    if not ((missed & best.allowed).any() and (missed & wrong).any()):
        return best
    return settle(best.block, best.pilot, best.noise, best.trust, best.allowed | missed & wrong)


def _or_rival(best: Settled) -> Settled:
    """Switch to the other form of the noise, if there is one and it is likelier."""
    block, allowed = best.block, best.allowed
    noise = best.noise.rival(block.take(np.flatnonzero(allowed)), best.trust[allowed])
    if noise is None:
        return best
    if best.merit == -np.inf or not noise.rival_first:
        other = settle(block, best.pilot.restarted(), noise.restarted(0), allowed * 1.0, allowed)
    else:
        other = settle(block, best.pilot, noise, best.trust, allowed)
    outdoes = noise.outdoes(other.scores, best.scores, block.counts * allowed)
    return other if outdoes and other.merit > best.merit else best


def _with_sound_rows(
    best: Settled, central: np.ndarray, scale_up: float, gross: np.ndarray
) -> Settled:
    block, noise = best.block, best.noise
    rejected = best.allowed & (best.scores.inlier_log_odds < 0)
    kept = best.allowed & ~rejected
    if not rejected.any():
        return replace(best, noise=noise.without_errors())
    if not (misses := noise.misses(block, best.held)):
        return best
    rows = np.flatnonzero(rejected)
    rows = rows[np.argsort(-np.abs(misses.relative[rows]), kind="stable")]
    back = rows  # if hardly any row is kept, it is the noise that is wrong
    if block.counts @ kept > SETTINGS.least_kept * (block.counts @ best.allowed):
        back = _Case(best, block, misses, kept, central, rows).sound_rows()
    if not len(back):
        return best

    y, trust, weights = best.held.y, kept * 1.0, noise.pilot_weights(block, None)
    trust[back] = 1
    pilot = best.pilot
    for _ in range(1 if isinstance(pilot, RidgePilot) else 3):  # a log link's first step overshoots
        pilot = pilot.stepped(block, y, trust, weights)
    misses = noise.misses(block, pilot.held_out(block, y, trust * weights)) or misses
    errors = np.union1d(np.setdiff1d(rows, back), gross)
    noise = noise.with_verdicts(misses, kept, back, errors, scale_up)
    other = settle(block, best.pilot, noise, trust, best.allowed)
    return other if block.counts @ other.trust > block.counts @ best.trust else best


@dataclass(frozen=True)
class _Case:
    """Compares explanations of the rejected rows.

    Each explanation gives a log likelihood for several `counts` of errors. The errors are always
    the rows with the largest residuals, and the explanation covers the rest.
    """

    best: Settled
    block: Block
    misses: Misses
    kept: np.ndarray  # (rows,)
    central: np.ndarray  # (rows,), those that are not far out in x
    rejected: np.ndarray  # their positions, worst first
    _known: dict[bytes, float] = field(default_factory=dict)  # the accounts share sets of errors

    @cached_property
    def spread(self) -> float:
        """The sd of the kept responses, or that of the noise if they are all alike."""
        y, w = self.misses.observed[self.kept], self.block.counts[self.kept]
        return max(weighted_sd(y, w), self.scale)

    @cached_property
    def scale(self) -> float:
        return float(quantile(self.misses.width[self.kept], self.block.counts[self.kept]))

    @cached_property
    def regime(self) -> Regime:
        return Regime(self.best, self.misses, self.kept, self.central, self.scale, self.spread)

    @cached_property
    def gaps(self) -> np.ndarray:
        return gap_prices(self.misses.observed, self.kept, self.rejected, self.spread)

    @cached_property
    def span(self) -> float:
        return max(self.misses.span, 5 * self.spread)

    @cached_property
    def heap(self) -> np.ndarray:
        """(rows,), those at a value, such as zero, that is too common for the noise."""
        which = np.unique(self.block.sample.y, return_inverse=True)[1]
        shares = np.bincount(which, self.block.counts / self.block.counts.sum(), minlength=2)
        second, first = np.sort(shares)[-2:]
        least = np.clip(SETTINGS.heap_peak * second, SETTINGS.heap_share, SETTINGS.tied_share)
        return np.asarray((which == shares.argmax()) & (first > least))

    @cached_property
    def off_grid(self) -> np.ndarray:
        """(rows,), the log odds of an error that a response gives by not being rounded."""
        off = self.best.noise.few_values.is_off_grid(self.block.sample.y)
        usual = weighted_mean(off[self.kept], self.block.counts[self.kept])
        return off * min(-log(usual + 1 / self.kept.sum()), SETTINGS.off_grid)

    def sound_rows(self) -> np.ndarray:
        """Return the rejected rows that some explanation makes likelier to be sound than wrong."""
        rows = self.rejected
        counts = _counts(np.abs(self.misses.relative)[rows])
        errors = np.array([self._as_errors(rows[:count]) for count in counts])
        some_back = np.array(counts) < len(rows)
        w, accounts = self.block.counts, [self._as_regime(rows, counts)]
        # Beside a true noise, a minority with a wider one is just what errors are.
        if self.best.noise.is_exact or w[rows].sum() > SETTINGS.crowd[1] * w.sum():
            accounts.append(errors + [self._as_wide(rows[count:]) for count in counts])
        few = w @ self.kept < SETTINGS.shape_rows and isinstance(self.best.pilot, RidgePilot)
        if few and self.central[rows].mean() > 0.5:
            # The more features there are for each row, the tighter some subset fits by chance.
            features = self.block.sample.X.shape[1] / (w @ self.best.allowed)
            price = SETTINGS.normal_price - SETTINGS.overfit * np.clip(features - 0.2, 0, 0.3)
            accounts.append(errors + self._as_normal(counts) - price * some_back)
        # On a log scale, the misses of a heap at zero would pass for the peak of a long tail.
        heaped = self.misses.is_logarithmic and self.heap.any()
        if heaped:
            accounts.append(errors + self._as_lognormal(counts) - SETTINGS.wide_price * some_back)
        found = [self._explained(rows, counts, account) for account in accounts]
        if not heaped:
            # The side with more rows goes first, or those would count as errors against the other.
            side = 1 if 2 * w[rows] @ (self.misses.values[rows] > 0) >= w[rows].sum() else -1
            found.append(first := self._in_tail(side, rows))
            found.append(self._in_tail(-side, rows[~np.isin(rows, first)]))
        back = np.unique(np.concatenate(found))
        # If as many that miss by no more are errors, those on the other side are errors too.
        sizes = np.abs(self.misses.relative)
        nearer = np.setdiff1d(rows[sizes[rows] < sizes[back].max(initial=0)], back)
        return back if w[nearer].sum() < max(w[back].sum() / 2, 3) else back[:0]

    def _explained(self, rows: np.ndarray, counts: list[int], account: np.ndarray) -> np.ndarray:
        """The `rows` that are sound at the likeliest of these `counts` of errors."""
        sound = rows[_likeliest(counts, account) :]
        if not len(sound):
            return sound
        # A wide gap only speaks against the responses beyond it, and not against the rest.
        account = account - [self.gaps[rows[count:]].max(initial=0) for count in counts]
        errors = rows[: _likeliest(counts, account)]
        return np.setdiff1d(sound, errors[self.gaps[errors] > 0])

    def _as_errors(self, rows: np.ndarray) -> float:
        """The log probability that exactly these `rows` are errors, with the values they have."""
        if (key := np.sort(rows).tobytes()) not in self._known:
            self._known[key] = self._log_errors(rows) if len(rows) else log(1 - SETTINGS.any_errors)
        return self._known[key]

    def _log_errors(self, rows: np.ndarray) -> float:
        """They have one cause, or two if a wide gap divides the sizes of their misses."""
        w, found = self.block.counts, self._log_values(rows)
        rows = rows[np.argsort(np.abs(self.misses.values[rows]), kind="stable")]
        gaps = np.diff(np.log(np.abs(self.misses.values[rows]) + 1e-300))
        gaps[:2], count = 0, max(float(w[rows].sum()), 1.0)  # so few show no cause of their own
        if gaps.max(initial=0) > log(SETTINGS.two_causes):
            mild, gross = np.split(rows, [gaps.argmax() + 1])
            ways = _log_ways(count, w[mild].sum()) + log(count + 1)
            found = max(found, self._log_values(mild) + self._log_values(gross) - ways)
        return float(self._log_prior(count) + w[rows] @ self.off_grid[rows] + found)

    def _log_values(self, rows: np.ndarray) -> float:
        """The log density of the responses of errors that have one cause."""
        w, y = self.block.counts[rows], self.misses.observed[rows]
        count, span = max(float(w.sum()), 1.0), self.span
        misses = self.misses.values[rows]
        # Beyond the span they are flat in the logarithm, as far as most of them reach.
        reach = max(2 * float(quantile(np.abs(misses), w, 0.9)) / span, 1)
        flat = -np.log(np.maximum(span, 2 * np.abs(misses)) * (1 + log(reach)))
        found = [float(w @ flat)]
        if (narrow := narrow_span(self.scale, np.abs(misses).max())) < span:
            found.append(-count * log(narrow) - log(1 + log(span / narrow)))
        if count < 3:
            return max(found)

        def alike(gaps: np.ndarray, sd: float, sides: int = 1) -> float:
            normal = -(np.minimum(np.abs(gaps) / sd, 1e3) ** 2) / 2 - log(sd * (2 * pi) ** 0.5)
            return float(w @ np.logaddexp(normal + log(0.9 / sides), flat + log(0.1)))

        # They may miss by about as much, on one side or both, or be alike whatever is predicted.
        for values, sides in ((misses, 1), (np.abs(misses), 2), (y, 1)):
            gaps = values - quantile(values, w)
            sd = max(mad(gaps, w), self.scale)
            found.append(alike(gaps, sd, sides) - log(count) - max(log(span / sd / 2.5), 0))
        if self.misses.is_logarithmic:  # a slipped decimal point adds a known amount to the noise
            found.append(alike(misses - log(10), self.scale) - SETTINGS.slip_price)
        return max(found)

    def _log_prior(self, count: float) -> float:
        """The log prior of one particular set of `count` errors. Errors are never a majority."""
        w, allowed = self.block.counts, self.best.allowed
        total, known = w.sum(), w @ (~allowed & ~self.central)
        wrong = known + count
        # The errors in x have paid their part of a crowd's price, whatever becomes of these rows.
        paid, due = np.interp([known / total, wrong / total], SETTINGS.crowd, [0, 1])
        crowd = SETTINGS.crowd_price * (due - paid) * max(total / SETTINGS.crowd_rows, 1)
        crowd += 1e6 * wrong * (wrong > 0.505 * total)
        return log(0.6 * SETTINGS.any_errors / count) - crowd - _log_ways(w @ allowed, count)

    def _as_normal(self, counts: list[int]) -> np.ndarray:
        """Log likelihoods under normal noise, with the slopes and the scale integrated out."""
        block, pilot, found = self.block, self.best.pilot, []
        assert isinstance(pilot, RidgePilot)
        weights = self.best.noise.pilot_weights(block, None)
        for count in counts:
            rows = np.r_[np.flatnonzero(self.kept), self.rejected[count:]]
            A, y, w = block.sample.X[rows], block.sample.y[rows], block.counts[rows]
            basis = RidgeBasis.of(A, pilot.free, u := w * weights[rows], w.sum())
            evidence = basis.log_evidence(A, y, u, self.scale / 10, self.span)
            found.append(evidence + w @ np.log(weights[rows]) / 2)
        return np.array(found)

    def _as_lognormal(self, counts: list[int]) -> np.ndarray:
        """Log likelihoods if the amounts outside the heap are lognormal."""
        w, found = self.block.counts, []
        spread, heaped = np.flatnonzero(self.kept & ~self.heap), w @ (self.kept & self.heap)
        for count in counts:
            rows = np.r_[spread, self.rejected[count:]]
            misses, total = self.misses.relative[rows], w[rows].sum() + 1e-9
            variance = w[rows] @ (misses - w[rows] @ misses / total) ** 2 / total
            variance = max(variance, (self.scale / 10) ** 2)
            ways = _log_ways(heaped + total, total)  # of being outside the heap
            found.append(
                -total / 2 * log(2 * pi * e * variance)
                - w[rows] @ np.log(self.misses.sd[rows])
                - ways
            )
        return np.array(found)

    def _as_wide(self, rows: np.ndarray) -> float:
        """The log likelihood if these `rows` have a second, wider noise: normal or lognormal."""
        if self.block.counts[rows].sum() < 3:  # so few cannot show a scale of their own
            return -np.inf if len(rows) else 0.0
        w, sd, misses = self.block.counts[rows], self.misses.sd[rows], self.misses.values[rows]
        z, count = np.clip(np.abs(misses) / sd, 1e-100, 1e100), float(w.sum())
        scale = min((w @ z**2 / count) ** 0.5, SETTINGS.widest * self.spread) + 1e-100
        sizes = w @ (np.log((2 / pi) ** 0.5 / scale / sd) - np.minimum(z / scale, 1e9) ** 2 / 2)
        # A crowd on one side, of very different sizes, may be amounts beside a heap.
        above, logs = w @ (misses > 0), np.log(z)
        is_crowd = max(above, count - above) > SETTINGS.crowd[1] * self.block.counts.sum()
        if is_crowd and mad(logs - quantile(logs, w), w) > SETTINGS.amount_spread:
            width = weighted_sd(logs, w) * (2 * pi * e) ** 0.5
            sizes = max(sizes, -w @ np.log(z * sd * width))
        sides = -_log_ways(count, above) - log(count + 1)
        ways = _log_ways(self.block.counts @ self.kept + count, count)
        return float(sizes + sides - ways - SETTINGS.wide_price)

    def _as_regime(self, rows: np.ndarray, counts: list[int]) -> np.ndarray:
        """The gains in log posterior if the rows form a second regime, which x predicts."""
        sizes = self.regime.sizes(rows)
        if quantile(sizes, self.block.counts[rows]) > SETTINGS.regime_reach:
            return np.zeros(len(counts))  # codes can be predictable too
        # Under a log link, errors are themselves easier to see where the mean is high.
        price = SETTINGS.regime_price * (1 + self.misses.is_logarithmic)
        largest = np.array([sizes[count:].max(initial=1) for count in counts[:-1]])
        prices = price * (1 + np.log(largest)) + log(self.block.sample.X.shape[1])
        return np.asarray(self.regime.evidence(rows, counts) - np.r_[prices, 0])

    def _in_tail(self, side: int, rejected: np.ndarray) -> np.ndarray:
        """The `rejected` rows on this side that continue a Pareto tail of the kept misses."""
        widths, w = self.misses.width, self.block.counts
        z = (self.misses.values - self.misses.centre) / widths
        z = side * z - quantile(side * z[self.kept], w[self.kept])
        rows, others = rejected[z[rejected] > 0], rejected[z[rejected] <= 0]
        if not len(rows):
            return rows
        rows = rows[np.argsort(-z[rows], kind="stable")]
        tail = np.r_[np.flatnonzero(self.kept & (z > 0)), rows[::-1]]
        excess, u, counts = z[tail].clip(1e-3, 1e100), w[tail], _counts(z[rows])
        if not self.misses.is_logarithmic:  # rounded misses tie at 0, like the peak of a long tail
            excess = np.maximum(excess, self.best.noise.few_values.step / 4 / widths[tail])
        found = self.regime.evidence(rows, counts)
        taken = np.array([w[rows[count:]].sum() for count in counts])
        found -= self._tail_price(side, rows, z[rows]) * taken
        found[:-1] -= SETTINGS.tail_price + self._against_the_fit
        below = w @ (self.kept & (z <= 0))
        own = u[:, None] * (np.arange(len(u))[:, None] < len(u) - np.array(counts))
        found += _pareto_evidence(excess, own, quantile(excess, u)) - np.log(widths[tail]) @ own
        for k, (count, total) in enumerate(zip(counts, own.sum(axis=0) + below)):
            errors = self._as_errors(np.concatenate([rows[:count], others]))
            found[k] += errors - _log_ways(total, below) - log(total + 1)
        return self._explained(rows, counts, found)

    def _tail_price(self, side: int, rows: np.ndarray, scores: np.ndarray) -> float:
        """The penalty for each of these `rows` that is explained as part of a tail.

        Errors that overlap the noise can mimic a tail. But they are similar in size, whereas a true
        tail spans orders of magnitude. Slipped decimals do too, but they leave a wide gap.
        """
        low, high = (quantile(scores, self.block.counts[rows], share) for share in (0.25, 0.75))
        spread = log(high / low)
        if self.misses.is_logarithmic:  # a difference is then a log ratio too
            spread = (spread + (high - low) * self.scale) / 2
        price = SETTINGS.tail_row_price * max(1 - spread / SETTINGS.tail_spread, 0)
        sizes = side * self.misses.values
        gap = sizes[rows].min() / max(sizes[self.kept].max(), 2 * self.scale)
        price += log(max(gap / SETTINGS.tail_gap, 1))
        return price - SETTINGS.tail_valley * self._crowding(side * self.misses.relative, rows)

    def _crowding(self, sizes: np.ndarray, rows: np.ndarray) -> float:
        """How many kept rows miss by nearly as much as these `rows`, for each of them, up to half.

        The kept rows crowd up to a true tail, whereas they thin out before errors begin.
        """
        w, kept = self.block.counts, self.kept
        sizes = sizes - quantile(sizes[kept], w[kept])
        start, count = quantile(sizes[rows], w[rows], 0.25), w[rows].sum()
        near = w @ (kept & (start / 2 < sizes) & (sizes <= start))
        # Some errors fill that valley too: slipped decimals among widely spread amounts, and shifts
        # beside a long tail. So a log link needs a mild ratio. Least squares has richer tails of
        # its own, and there this only tips the balance for a row or two, all on one side.
        if self.misses.is_logarithmic:
            credit = np.interp(start, np.log(SETTINGS.mild_ratios), [1, 0])
        else:
            share = count / w[self.rejected].sum()
            credit = np.interp(share, [SETTINGS.one_sided, 1], [0, 1]) / max(count, 1)
        return float(credit * min(near / (count + SETTINGS.prior_rows), 0.5))

    @cached_property
    def _against_the_fit(self) -> float:
        """The log Bayes factor that the rejected rows miss towards the mean, as wrong rows do."""
        misses, w = self.misses.values, self.block.counts
        predicted = self.regime.expected
        rows = self.rejected[np.abs(predicted[self.rejected]) > self.scale]
        return max(
            float(w[rows] @ np.log(np.where(misses[rows] * predicted[rows] < 0, 1.8, 0.2))), 0
        )


def _pareto_evidence(excess: np.ndarray, w: np.ndarray, median: np.ndarray) -> np.ndarray:
    """The log of the likelihood summed over a grid of Pareto tails, under each column of `w`."""
    scales = median * _TAIL_SCALES
    logs = _TAIL_SHAPES / scales * excess
    logs += 1
    np.log(np.maximum(logs, 1e-300, out=logs), out=logs)
    loglik = -(1 + 1 / _TAIL_SHAPES) * (logs @ w) - np.log(scales) * w.sum(axis=0)
    return np.asarray(np.logaddexp.reduce(loglik.reshape(-1, w.shape[1])))


def _counts(sizes: np.ndarray) -> list[int]:
    """The numbers of errors to try: none, all, and those that end at the widest gaps."""
    gaps = -np.diff(np.log(np.maximum(sizes, 1e-300))) * np.sqrt(np.arange(1, len(sizes)))
    inner = np.argsort(-gaps.round(9), kind="stable")[: _MOST_COUNTS - 2] + 1
    return [0, *sorted(inner.tolist()), len(sizes)]


def _likeliest(counts: list[int], account: np.ndarray) -> int:
    """Of two equally good counts, the lower one has explained no more, and only assumes more."""
    return counts[~account[::-1].argmax()]


def _log_ways(total: float, chosen: float) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(max(total - chosen, 0) + 1)
