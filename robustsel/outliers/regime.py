"""Tests whether x says which rows were rejected, as it does for a second regime.

Errors in the response mostly occur at random, so that no column predicts them. They can be commoner
at one site, or at one end of a column, but even there they lie among many sound rows.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.scales import clipped_scores, quantile, weighted_mean, weighted_sd
from .far_rows import numeric_columns
from .long_tails import move_along_the_fit
from .parts import Misses
from .ridge import RidgeBasis
from .settings import SETTINGS
from .settle import Settled
from .steps import AlikeRows

_SQUARED_FEATURES = 10  # those closest to the fit, so that a regime may lie between two others


@dataclass(frozen=True)
class Regime:
    """Regresses an indicator of some rejected rows on the pilot's features."""

    fit: Settled
    misses: Misses
    kept: np.ndarray  # (rows,)
    central: np.ndarray  # (rows,), those that are not far out in x
    scale: float  # of the noise
    spread: float  # the sd of the kept responses
    _known: dict[bytes, float] = field(default_factory=dict)  # the accounts share sets of rows

    @cached_property
    def expected(self) -> np.ndarray:
        """(rows,), each prediction, less the median prediction of the kept rows."""
        return self._centred(self.misses.observed - self.misses.values)

    def evidence(self, rows: np.ndarray, counts: list[int]) -> np.ndarray:
        """Compute the log Bayes factor that x predicts which rows these are.

        There is one for each of the `counts`, which leaves out so many of the first `rows`.
        """
        w = self.fit.block.counts
        if w[rows].sum() < SETTINGS.regime_rows or self._may_be_bad_leverage(rows):
            return np.zeros(len(counts))
        rejected, X = w * np.bincount(rows, minlength=len(w)), self.fit.block.sample.X
        alike = AlikeRows.of(X, self.misses.values, rejected, w * self.kept)
        step = alike.step_evidence() if alike else None
        if step is None and rejected.sum() < SETTINGS.crowd[1] * w.sum():
            are_errors = alike.is_cluster() if alike else self._may_have_wrong_cells(rejected)
            if are_errors:
                return np.zeros(len(counts))
        found = np.array([self._of(rows[count:]) for count in counts])
        # A part of the errors is predictable whenever the size of their misses is.
        found = np.minimum(found, found[0])
        if step:
            return np.maximum(found, [step * w[rows[k:]].sum() / rejected.sum() for k in counts])
        if found[0] > 0 and (self._are_local_errors(rows) or self._are_partly_random(rows)):
            return np.zeros(len(counts))
        return np.asarray(found)

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """Their misses, over the sd of the kept responses or any larger predicted move."""
        unit = np.maximum(self.spread, np.abs(self.expected[rows]))
        return np.asarray(np.abs(self.misses.values[rows]) / unit)

    def _are_partly_random(self, rows: np.ndarray) -> bool:
        """Whether x says nothing of a large part of these rows, such as those on one side.

        A wrong response can be a wrong x in the next row, as its lag. Only that second row is
        predictable, and its miss takes back most of its prediction.
        """
        w, misses = self.fit.block.counts, self.misses.values[rows]
        takes_back = -self.expected[rows] * misses > misses**2 / 2
        least = max(SETTINGS.random_part[0], SETTINGS.random_part[1] * w[rows].sum())
        parts = rows[misses > 0], rows[misses <= 0], rows[~takes_back]
        return any(w[part].sum() >= least and not self._of(part) for part in parts)

    def _are_local_errors(self, rows: np.ndarray) -> bool:
        """Whether these rows miss grossly, even beside the many sound rows that lie among them."""
        (w, ((A, basis), _)), misses = self._models, self.misses.values
        flags = np.bincount(rows, minlength=len(w))
        chances = flags - basis.fit(A, flags, w).held_out(A, flags, w)[0]
        # Across a large part of the table, such as a trial's arm, they may be the few who respond.
        place = chances > weighted_mean(chances, w * flags) / 2
        if weighted_mean(place, w) > SETTINGS.local_place:
            return False
        there = w * (chances >= quantile(chances, w * flags) - 1e-9)
        if weighted_mean(flags, there) >= SETTINGS.local_share:
            return False
        # A wider noise has misses on both sides, and its kept rows miss by more too.
        above = weighted_mean(misses > 0, w * flags)
        ratio = np.interp(max(above, 1 - above), [SETTINGS.one_sided, 1], SETTINGS.local_ratios)
        usual = weighted_mean(np.abs(misses), there * self.kept + 1e-300)
        return bool(quantile(np.abs(misses), w * flags) > ratio * usual)

    def _of(self, rows: np.ndarray) -> float:
        count = float(self.fit.block.counts[rows].sum())
        if count < SETTINGS.regime_rows:
            return 0.0
        if (key := np.sort(rows).tobytes()) not in self._known:
            flags, (w, models) = np.bincount(rows, minlength=len(self.kept)), self._models
            # In a wide table, a few rows that are alike would suggest a fit with no noise at all.
            floor = weighted_sd(flags, w) / 3 + 1e-3
            with_x, without = (basis.log_evidence(A, flags, w, floor, 1) for A, basis in models)
            # Errors are a little predictable, since they are easier to see in some places than in
            # others. And least squares is too sure of a few flags. So each row's say is bounded.
            price, most = SETTINGS.regime_evidence
            self._known[key] = min(max(with_x - without - price * count, 0), most * count)
        return self._known[key]

    @cached_property
    def _models(self) -> tuple[np.ndarray, list[tuple[np.ndarray, RidgeBasis]]]:
        """The rows' weights, and the design and its basis for a fit with x and for one without."""
        among = self.fit.allowed | self.central
        w = self.fit.block.counts * among
        X = clipped_scores(self.fit.block.sample.X * among[:, None], w)
        numeric = numeric_columns(X[among])
        links = np.abs((w * np.tanh(self.expected / self.spread)) @ X)[numeric]
        curves = X[:, numeric[np.argsort(-links)[:_SQUARED_FEATURES]]] ** 2 / 2
        A = np.column_stack([np.ones(len(w)), X, curves])
        return w, [(B, RidgeBasis.of(B, 1, w, w.sum())) for B in (A, A[:, :1])]

    def _may_have_wrong_cells(self, rejected: np.ndarray) -> bool:
        """Whether the rows with these weights miss on both sides, yet have ordinary responses.

        Wrong cells are predictable from x too, even within its range. But they strike at random
        and leave y as it is, whereas a regime has responses of its own.
        """
        y, above = self.misses.observed, weighted_mean(self.misses.values > 0, rejected)
        shift = weighted_mean(y, rejected) - weighted_mean(y, self.fit.block.counts * self.kept)
        most_shift, most_ratio = SETTINGS.ordinary_responses
        return bool(
            max(above, 1 - above) < SETTINGS.one_sided
            and abs(shift) < max(most_shift, 2 / rejected.sum() ** 0.5) * self.spread
            and 1 / most_ratio < weighted_sd(y, rejected) / self.spread < most_ratio
        )

    def _may_be_bad_leverage(self, rows: np.ndarray) -> bool:
        """Errors in x are predictable from x too. They lie far out, and fall short of the fit."""
        w, observed = self.fit.block.counts, self.misses.observed
        # Rows that are known errors in x suggest that these are more of the same.
        known = w @ (~self.fit.allowed & ~self.central)
        if w[rows] @ self.central[rows] >= SETTINGS.regime_central * (w[rows].sum() + known / 3):
            return False
        expected, moved = self.expected[rows], self._centred(observed)[rows]
        beyond = (np.abs(expected) > self.scale) & (moved * np.sign(expected) > np.abs(expected))
        if weighted_mean(beyond, w[rows]) > SETTINGS.regime_central:
            return False
        move = move_along_the_fit(self.expected, observed, w, self.kept, rows)
        return move <= SETTINGS.following_move

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - quantile(values[self.kept], self.fit.block.counts[self.kept])
