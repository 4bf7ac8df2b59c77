"""Names the column that is to blame in each row."""

from dataclasses import dataclass

import numpy as np

from ..cells.limits import Limits
from ..core.scales import OUTLIER_CUTOFF
from ..design.inputs import Inputs
from ..design.spec import DesignSpec
from .fit import Fit

Cells = tuple[np.ndarray, np.ndarray]  # their rows, and their positions among the inputs


@dataclass(frozen=True)
class Suspects:
    spec: DesignSpec
    fit: Fit
    X: np.ndarray
    typical: np.ndarray  # (columns,), the design's medians
    inputs: Inputs
    miss: np.ndarray  # the residuals on the link's scale
    std_resid: np.ndarray

    def blamed(
        self, bad: Cells, flagged: np.ndarray, kept: Limits | None, unclear: np.ndarray | bool
    ) -> np.ndarray:
        """(rows,), the position among the inputs of each row's suspect, or -1.

        That is the first of its `bad` cells. A `flagged` row without any may have cells outside
        the ranges of the `kept` rows instead. If the fit misses a flagged row, the suspect is the
        cell that accounts for the miss. If none does, it is the response, unless the row is
        `unclear` and has no bad cell.
        """
        found, size = np.full(len(self.X), -1), np.abs(self.std_resid)
        found[bad[0][::-1]] = bad[1][::-1]
        unclear = unclear & (found < 0)
        extreme = self._outside(kept, np.flatnonzero(flagged & (found < 0)))
        found[extreme[0][::-1]] = extreme[1][::-1]
        missed = flagged & ((size > OUTLIER_CUTOFF) | (found < 0) & ~np.isnan(size))
        if "response" in self.inputs.roles and not self.spec.classes:
            found[missed] = self.inputs.roles.index("response")
        found[missed & unclear] = -1

        # A curve need not follow a wild value far. It then misses by what that column explains.
        is_mild = size * max(1 - self.fit.r_squared, 0) ** 0.5 < OUTLIER_CUTOFF
        is_mild[extreme[0]] = False
        before = _sizes(self.miss)
        (at, columns), left = np.hstack([bad, extreme]), before / 2
        for column in np.unique(columns[missed[at]]):
            rows = at[missed[at] & (columns == column)]
            own, mended = self.spec.columns_reading(self.inputs.labels[column]), self.X[rows]
            mended[:, own] = self.typical[own]
            part = self.fit.predict(self.X[rows]) - self.fit.predict(mended)
            after = _sizes(self.miss[rows] + part)
            if np.isin(own, self.fit.selected).any():
                after = np.where(is_mild[rows], np.minimum(after, 0.49 * before[rows]), after)
            better = after < left[rows]
            found[rows[better]], left[rows[better]] = column, after[better]
        return found

    def _outside(self, kept: Limits | None, rows: np.ndarray) -> Cells:
        """The cells of these `rows` that lie outside the `kept` ranges, the furthest first."""
        if kept is None:
            return rows[:0], rows[:0]
        values = self.inputs.values[rows]
        gaps = np.maximum(kept.low - values, values - kept.high)
        at, columns = np.nonzero(gaps > 0)
        order = np.argsort((kept.high - kept.low)[columns] / gaps[at, columns], kind="stable")
        return rows[at[order]], columns[order]


def kept_ranges(inputs: Inputs, flagged: np.ndarray) -> Limits:
    """Each input's range in the rows that are not `flagged`. It is NaN for all but numbers."""
    counted = ~flagged[:, None] & (np.array(inputs.roles, str) == "number")
    ends = (end.reduce(inputs.values, where=counted, initial=np.nan) for end in (np.fmin, np.fmax))
    return Limits(*ends)


def _sizes(misses: np.ndarray) -> np.ndarray:
    """(rows,), over any classes."""
    return np.abs(misses) if misses.ndim == 1 else np.abs(misses).max(axis=1)
