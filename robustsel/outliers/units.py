"""Converts scaled columns back to the numbers that people wrote, in which mistakes are made."""

from dataclasses import dataclass

import numpy as np

from ..cells.codes import may_be_code

# The transforms that can be undone, each with its inverse. Saved models hold their positions.
_TRANSFORMS = (
    (np.positive, np.positive),
    (np.log, np.exp),
    (np.log10, lambda logs: 10.0**logs),
    (np.log2, np.exp2),
    (np.sqrt, np.square),
    (np.log1p, np.expm1),
)
_PROBED_ROWS = 12
_DIGITS = 7  # the most significant digits of a number that counts as written


@dataclass(frozen=True)
class Units:
    """Every array has the shape (columns,)."""

    centre: np.ndarray
    divisor: np.ndarray
    transform: np.ndarray  # that each column went through before it was scaled, or 0 for none

    @classmethod
    def of(cls, scaled: np.ndarray, centre: np.ndarray, divisor: np.ndarray) -> "Units":
        """A column was transformed if undoing that gives short numbers, or a code at its top.

        The values decide and not the formula, so ``log(x)`` is judged like a column that holds it.
        """
        ends = scaled.min(axis=0), scaled.max(axis=0)
        probe = np.vstack([scaled[:: len(scaled) // _PROBED_ROWS + 1], *ends]) * divisor + centre
        probe[-2:].sort(axis=0)  # a negative divisor swaps the ends
        with np.errstate(all="ignore"):
            undone = np.array([inverse(probe) for _, inverse in _TRANSFORMS])
            written = _rounded(undone, _DIGITS)
            # A table may have stored its numbers in single precision.
            gaps = np.abs(undone / np.array([written, undone.astype(np.float32)]) - 1)
            is_short = (gaps < 1e-12).any(axis=0) & (np.abs(undone) < 1e15)
        telling = ~is_short[0] & (np.abs(probe) > 1e-4)
        is_short &= telling
        counts = is_short.sum(axis=1)
        merit = (counts > np.maximum(telling.sum(axis=0) / 2, 2)) * 1
        merit += is_short[:, -1] & may_be_code(written[:, -1])
        # People add 1 only where there are zeros. Elsewhere, a genuine 1,000 would pass for 999.
        merit[-1] *= np.abs(probe[-2]) < 1e-9
        return cls(centre, divisor, merit.argmax(axis=0))

    def take(self, columns: np.ndarray) -> "Units":
        return Units(self.centre[columns], self.divisor[columns], self.transform[columns])

    def written(self, scaled: np.ndarray) -> np.ndarray:
        """Undo the scaling, without the rounding noise that would hide a code such as 0 or -9."""
        values = scaled * self.divisor + self.centre
        size = 1e-6 * np.abs(self.centre) + np.abs(self.divisor)
        unit = 10.0 ** np.ceil(5 - np.log10(size)).clip(0)
        found = np.round(values * unit) / unit
        for j in np.flatnonzero(self.transform):
            with np.errstate(all="ignore"):
                undone = _rounded(_TRANSFORMS[self.transform[j]][1](values[:, j]), 10)
            found[:, j] = np.where(found[:, j] == 0, undone.round(), undone)
        return np.asarray(found)

    def scaled(self, written: np.ndarray) -> np.ndarray:
        """Transform and scale one value for each column."""
        values = written * 1.0
        for j in np.flatnonzero(self.transform):
            with np.errstate(all="ignore"):
                values[j] = _TRANSFORMS[self.transform[j]][0](values[j])
        return np.asarray((values - self.centre) / self.divisor)


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    """Round to so many significant digits."""
    unit = 10.0 ** (digits - np.ceil(np.log10(np.abs(values).clip(1e-100, 1e100))))
    return np.asarray(np.round(values * unit) / unit)
