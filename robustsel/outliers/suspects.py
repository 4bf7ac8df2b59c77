"""Quick looks for mistakes: a row of totals, a code, a slip, or a batch in another unit.

They decide whether the cell model is asked, since that takes a third as long as a small fit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells.batches import given_the_others, splits
from ..cells.causes import Habits, few_are_negative, possible_totals, totals
from ..cells.codes import may_be_code, scale_codes
from ..core.sample import RESPONSE, Sample
from ..core.scales import MAD_TO_SD, mad, quantile
from ..families import family_of
from ..solvers.standardize import StandardizedSample
from .bends import Bends
from .settings import SETTINGS
from .units import Units

MOST_CONTEXT = 50  # columns. In a wider table, the suspects are judged by themselves
_POSITIVE = 0.97  # the share of a column above zero, from which it is an amount


def total_response(data: StandardizedSample) -> float:
    """Return the least extreme scaled response of any rows that add up the others, or else NaN."""
    sample, y = data.sample, data.sample.y + data.offset
    if not possible_totals(np.sign(y.sum()) * y[:, None]):
        return np.nan
    values = np.column_stack([sample.X * data.divisor + data.centre, y])
    rows, columns = totals(values, np.ones(values.shape[1], bool))
    # A response that only takes a few values can add up by chance.
    is_total = (columns == len(data.centre)).any() and len(np.unique(columns)) > 1
    return float(min(sample.y[rows], key=abs)) if is_total else np.nan


def coded_patterns(data: StandardizedSample, bends: Bends | None) -> np.ndarray | None:
    """(codes, columns), the scaled columns of a term at each of its codes, and NaN elsewhere."""
    found = []
    for term, values in data.sample.coded_curves.items():
        found.append(np.full((len(values), len(data.centre)), np.nan))
        found[-1][:, data.sample.term_of == term] = values
    if not found:
        return None
    scaled = (np.vstack(found) - data.centre) / data.divisor
    return np.where(np.isnan(scaled), np.nan, bends(np.nan_to_num(scaled))) if bends else scaled


def has_known_code(sample: Sample, patterns: np.ndarray | None) -> np.ndarray:
    """(rows,), those whose response is a code, or that match one of the `coded_patterns`."""
    found = family_of(sample).is_code(sample.y)
    for pattern in () if patterns is None else patterns:
        own = ~np.isnan(pattern)
        found |= np.isclose(sample.X[:, own], pattern[own], 1e-6, 1e-6).all(axis=1)
    return found


@dataclass(frozen=True)
class Written:
    """Rows as the cell model reads them: in the data's own units, with the response last."""

    scaled: np.ndarray  # (rows, columns + 1)
    units: Units
    judged: np.ndarray  # (columns + 1,), the measurements, as against dummies, counts and classes
    spread: float  # by which the response is divided in `scaled`
    shown: np.ndarray  # (columns,), all but those that are derived from another

    @classmethod
    def of(cls, data: StandardizedSample, shown: np.ndarray) -> "Written":
        sample, y = data.sample, data.sample.y
        spread = mad(y, sample.counts) or np.abs(y).max() or 1.0
        is_numeric = [term not in sample.codes for term in sample.term_of.tolist()]
        scaled = np.column_stack([sample.X, y / spread])
        centre, divisor = np.append(data.centre, data.offset), np.append(data.divisor, spread)
        for term, (shift, factor) in sample.rescalings.items():
            j = np.flatnonzero(np.append(sample.term_of, RESPONSE) == term)
            centre[j], divisor[j] = shift + factor * centre[j], factor * divisor[j]
        judged = np.array(
            [*(np.array(is_numeric, bool) & shown), not family_of(sample).repeats_by_chance()]
        )
        return cls(scaled, Units.of(scaled, centre, divisor), judged, float(spread), shown)

    @cached_property
    def zero(self) -> np.ndarray:
        """(columns + 1,), where a written 0 lies in `scaled`."""
        return self.units.scaled(np.zeros(len(self.judged)))

    @cached_property
    def signs(self) -> np.ndarray:
        """(2, columns + 1), the number of written values below zero, and the number above."""
        sides = self.scaled < self.zero - 1e-6, self.scaled > self.zero + 1e-9
        counts = np.array([np.count_nonzero(side, axis=0) for side in sides])
        return np.where(self.units.divisor > 0, counts, counts[::-1])

    def values(self, columns: np.ndarray) -> np.ndarray:
        return self.units.take(columns).written(self.scaled[:, columns])

    def without_zeros(self, cells: np.ndarray) -> np.ndarray:
        """These (rows, columns) `cells` of x, less the zeros, which are as often a level."""
        return cells & ~np.isclose(self.scaled, self.zero)[:, :-1] if cells.any() else cells

    def possible_codes(self) -> np.ndarray:
        """(rows, columns + 1), the likely codes, and any negative values among amounts."""
        scaled, found = self.scaled, np.zeros(self.scaled.shape, bool, "F")
        ends = np.array([scaled.min(axis=0), scaled.max(axis=0)])
        written = self.units.written(ends)
        # A near code only bends a fit if it recurs. But many columns begin with a run of zeros.
        counts = np.count_nonzero(scaled == ends[:, None], axis=1)
        has_others = counts.sum(axis=0) < len(scaled)  # neither of two values is a code
        recurs = (counts >= SETTINGS.sharing_rows) & has_others
        is_far = (np.abs(ends) > SETTINGS.far_code) & has_others
        is_code = may_be_code(written) & (is_far | recurs & (written != 0))
        are_few = (self.signs[0] > 0) & few_are_negative(*self.signs)
        if len(own := np.flatnonzero(self.judged & (is_code.any(axis=0) | are_few))):
            values = self.values(own)
            found[:, own] = Habits.of(values).rules_out(values)
            found[:, own] |= scale_codes(values, self.judged[own])
        return found

    def possible_batches(self) -> np.ndarray:
        """(columns + 1,), the positive columns in which a tight group is off by a large factor."""
        (amounts, logs, resid), found = self._amounts, np.zeros(len(self.judged), bool)
        if not len(amounts):
            return found
        # The columns may be off together with the response, so that is tried by itself too.
        alone = logs[:, amounts == len(found) - 1]
        overlapping = ~np.isnan(splits(np.hstack([resid, alone]), overlapping=True))
        found[amounts] = ~np.isnan(splits(logs)) | overlapping[: len(amounts)]
        found[-1] |= overlapping[len(amounts) :].any()
        return found

    def possible_slips(self) -> np.ndarray:
        """(rows, columns + 1), the amounts that are off by a factor from what their rows imply.

        A slipped decimal point, another unit and a swap with another column all look like that.
        """
        (amounts, _, resid), found = self._amounts, np.zeros(self.scaled.shape, bool, "F")
        if len(amounts):
            least_ratio, least_score = SETTINGS.slip
            sizes = np.abs(resid - quantile(resid, w := np.ones(len(resid))))
            scales = MAD_TO_SD * quantile(sizes, w)
            found[:, amounts] = sizes > np.maximum(least_score * scales, np.log(least_ratio))
        return found

    @cached_property
    def _amounts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positive columns, their logarithms, and the residuals of those given their rows."""
        amounts = np.flatnonzero(self.judged & (self.signs[1] > _POSITIVE * len(self.scaled)))
        if not len(amounts):
            return amounts, self.scaled[:, :0], self.scaled[:, :0]
        # A column with a few values, such as a count of rooms, has a valley between any two.
        steps = np.count_nonzero(np.diff(np.sort(self.scaled[:, amounts], axis=0), axis=0), axis=0)
        amounts = amounts[steps >= SETTINGS.few_values]
        sizes, typical = self.values(amounts), self.units.take(amounts).written(np.zeros((1, 1)))
        logs = np.log(np.where(sizes > 0, sizes, np.abs(typical) + 1e-300))
        if not len(amounts) or len(self.judged) > MOST_CONTEXT + 1:
            return amounts, logs, logs - logs.mean(axis=0)
        context = self.scaled.copy("F")
        context[:, amounts] = logs
        return amounts, logs, given_the_others(context)[:, amounts]
