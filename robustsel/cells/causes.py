"""The mistakes that people make in a cell, and what a column's way of writing says of them."""

from dataclasses import dataclass

import numpy as np

from .codes import may_be_code, without_codes

CAUSES = ("other", "code", "swap", "total", "sign", "decimal", "unit")
OTHER, CODE, SWAP, TOTAL, SIGN, DECIMAL, UNIT = range(len(CAUSES))

# Inches and centimetres, pounds and kilograms, feet and inches, feet and metres, miles and
# kilometres, and hours and minutes; each with how common it is.
_UNITS = {2.54: 1.0, 2.2046: 1.0, 12.0: 0.5, 3.2808: 0.2, 1.6093: 0.1, 60.0: 0.2}
_POWERS = {10.0: 3.0, 100.0: 2.0, 1e3: 1.0, 1e4: 0.1, 1e6: 0.1}
_BOTH_WAYS = [
    (factor**side, cause, weight)
    for cause, listed in ((DECIMAL, _POWERS), (UNIT, _UNITS))
    for factor, weight in listed.items()
    for side in (1, -1)
]
# What a value can have been multiplied by, the cause that this stands for, and its prior weight.
FACTORS, FACTOR_CAUSES, FACTOR_WEIGHTS = map(np.array, zip((-1.0, SIGN, 1.0), *_BOTH_WAYS))

FEW = 0.1  # the largest share of a column that can be wrong zeros, or have the wrong sign
NEAR_ZERO = 1 / 15  # of its median. A column with a lower value runs down to zero
_TOTAL_GAP = 1.3  # the least ratio of a total to the largest other value
_ROUNDED_TOTAL = 1e-3  # the share by which it may miss the sum
_ON_GRID = 0.8  # of a column's values, for it to count as rounded
_DECIMALS = 10.0 ** np.arange(3, -7, -1)


@dataclass(frozen=True)
class BadCells:
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    doubt: np.ndarray  # the sd of the true value about the expected one
    size: np.ndarray  # of the gap, in such sds
    cause: np.ndarray  # a position in CAUSES
    corrected: np.ndarray  # NaN unless one value is likelier than all others together

    @classmethod
    def none(cls) -> "BadCells":
        return cls.of_no_cause(*np.empty((2, 0), int), *np.empty((4, 0)))

    @classmethod
    def of_no_cause(cls, rows: np.ndarray, *others: np.ndarray) -> "BadCells":
        """From the fields before `cause`."""
        columns, values, expected, doubt, size = others
        unknown = np.full(len(rows), OTHER), np.full(len(rows), np.nan)
        return cls(rows, columns, values, expected, doubt, size, *unknown)

    def take(self, which: np.ndarray) -> "BadCells":
        return BadCells(*(values[which] for values in vars(self).values()))

    def plus(self, *others: "BadCells") -> "BadCells":
        parts = zip(*(vars(cells).values() for cells in (self, *others)))
        return BadCells(*map(np.concatenate, parts))

    def worst_first(self) -> "BadCells":
        return self.take(np.argsort(-self.size, kind="stable"))


@dataclass(frozen=True)
class Habits:
    """How each column is written. Every array has the shape (columns,)."""

    step: np.ndarray  # that it is rounded to, or 0
    low: np.ndarray  # the ends of the values that are no codes
    high: np.ndarray
    floor: np.ndarray  # below which an amount cannot be

    @classmethod
    def of(cls, X: np.ndarray) -> "Habits":
        """`X` may have blanks, and a few wrong values."""
        counts, step = (~np.isnan(X)).sum(axis=0), rounding_steps(X)[0]
        plain = without_codes(X, step)
        above, below = (
            _quantiles(np.where(side * plain > 0, side * plain, np.nan)) for side in (1, -1)
        )
        # Zeros are values of their own if they are many, or a few where others come near zero.
        nearly_zero, few = above[1] < above[2] / 2, FEW * counts
        most = np.where(nearly_zero, np.clip(10, 0.02 * counts, few), few)
        most[above[0] < NEAR_ZERO * above[2]] = 4  # a column that runs down to zero may pile up
        # So they are if they begin a scale of common values, as in 0, 5, 10.
        second = np.where(plain > above[0], plain, np.inf).min(axis=0, initial=np.inf)
        most[(above[0] == above[1]) & (1.5 * above[0] < second) & (second < 3 * above[0])] = 0
        plain[(X == 0) & ((X == 0).sum(axis=0) > most)] = 0
        # A true tail goes on through zero. Wrong signs are few, and mirror the other values.
        nearest = np.fmin(above[0], below[0])
        is_clear = nearest > 100 * (above[1] - nearest) / counts.clip(40)  # by five spacings
        is_clear &= (X != 0).all(axis=0)
        mirrored = (below[2] > above[2] / 2) & (is_clear | (below[0] > 1.1 * above[0]))
        # So about half of the others are larger than their median, give or take three sds.
        larger = (plain > below[2]).sum(axis=0) / (plain > 0).sum(axis=0).clip(1)
        mirrored &= (larger - 0.5) * np.sqrt((plain < 0).sum(axis=0)) < 1.5
        is_amount = few_are_negative(*((side * X > 0).sum(axis=0) for side in (-1, 1)))
        is_amount &= np.isnan(below[0]) | mirrored
        low, near, _, high = np.nan_to_num(
            _quantiles(np.where(is_amount & (plain < 0), np.nan, plain))
        )
        margin = np.maximum(near - low, step)
        # Zero is impossible too if it lies several of the lowest values' spacings below them.
        spacing = np.maximum(step, 40 * (near - low) / counts.clip(40))
        floor = np.where(low > 2.5 * spacing, 1e-300, np.minimum(low - 1.5 * margin, 0))
        return cls(step, low, high, np.where(is_amount & (counts > 10), floor, -np.inf))

    def is_code(self, values: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        """Whether each may be a code, and is no next value beyond its column's others."""
        gap = 1.5 * self.step[columns]
        outside = (values < self.low[columns] - gap) | (values > self.high[columns] + gap)
        outside &= (values != -1) | (self.low[columns] >= 0)
        outside &= (values <= 0) | (values > self.high[columns])  # nines stand above the others
        outside[outside] = may_be_code(values[outside])
        return np.asarray(outside)

    def rules_out(
        self, values: np.ndarray, columns: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Whether each is a code, below the floor or infinite."""
        impossible = (values < self.floor[columns]) | np.isinf(values)
        return np.asarray(impossible | self.is_code(values, columns))

    def on_grid(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """1 where a value is rounded as its column is, -1 where not, and 0 if that has no step."""
        step = self.step[columns]
        return np.sign(step) * (2 * _is_multiple(values, np.where(step > 0, step, 1)) - 1)

    def rounded(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Without the digits that a division has left, where those are next to nothing."""
        step = np.where(self.step[columns] > 0, self.step[columns], 1)
        nearest = np.round(values / step) / np.round(1 / step, 12)
        return np.where(self.on_grid(values, columns) > 0, nearest, values)


def few_are_negative(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Whether so many values `below` zero may be wrong. Zeros say nothing of the usual sign."""
    return np.asarray(below <= FEW * (below + above))


def rounding_steps(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The power of ten that each column is rounded to, or 0; and the share of it that is not."""
    probe = X[:: len(X) // 100 + 1]
    present = np.isfinite(probe) & (probe != 0)
    on_grid = (_is_multiple(probe, _DECIMALS[:, None, None]) & present).sum(axis=1)
    shares = on_grid / np.maximum(present.sum(axis=0), 1)
    first, rounded = (shares > _ON_GRID).argmax(axis=0), (shares > _ON_GRID).any(axis=0)
    return _DECIMALS[first] * rounded, (1 - shares[first, np.arange(len(first))]) * rounded


def _is_multiple(values: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    steps = np.clip(values, -1e12 * step, 1e12 * step) / step
    return np.asarray(
        (np.abs(steps - steps.round()) < 2e-3) & (np.abs(steps) > 0.5) | (values == 0)
    )


def _quantiles(X: np.ndarray) -> np.ndarray:
    """(4, columns): the least, the twentieth part, the median and the greatest. NaN has no say."""
    last = np.maximum((~np.isnan(X)).sum(axis=0) - 1, 0)
    return np.take_along_axis(
        np.sort(X, axis=0), np.array([0 * last, last // 20, last // 2, last]), 0
    )


def totals(X: np.ndarray, judged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the `judged` cells that add up their column's other cells.

    Those rows may hold a grand total, the subtotals of groups, or both.
    """
    X = np.where(np.abs(X) < 1e150, X, 0)
    judged = judged & (np.count_nonzero(X, axis=0) > 10)
    X *= np.sign(X.sum(axis=0)) * judged
    for column, least in possible_totals(X):
        rows = np.flatnonzero(X[:, column] >= least)
        misfit = _misfit_as_totals(X[rows].sum(axis=0), X.sum(axis=0))
        found = judged & (misfit < _ROUNDED_TOTAL) & (X[rows].max(axis=0) == X.max(axis=0))
        # One column may nearly add up by chance.
        if found.sum() > 1 or len(rows) == 1 and misfit[column] < 1e-9:
            return rows.repeat(found.sum()), np.tile(np.flatnonzero(found), len(rows))
    return np.empty(0, int), np.empty(0, int)


def possible_totals(X: np.ndarray) -> list[tuple[int, float]]:
    """Find the columns whose highest values lie beyond a gap, and add up to the others.

    Returns each such column with the least of those values.
    """
    top = np.sort(X, axis=0)[::-1][: len(X) // 3 + 1]
    places, columns = np.nonzero((top[:-1] > _TOTAL_GAP * top[1:]) & (top[1:] > 0))
    if not len(places):
        return []
    parts = top.cumsum(axis=0)[places, columns]
    fits = _misfit_as_totals(parts, X.sum(axis=0)[columns]) < _ROUNDED_TOTAL
    return list(zip(columns[fits], top[places, columns][fits]))


def _misfit_as_totals(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """How far the `part` is from being the rest, or twice the rest, as a share of the `whole`."""
    misfit = np.minimum(np.abs(2 * part - whole), np.abs(1.5 * part - whole))
    return np.asarray(misfit / (np.abs(whole) + 1e-300))
