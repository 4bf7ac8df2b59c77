"""Names the column that is to blame in each row."""

from dataclasses import dataclass

import numpy as np

from ..cells.limits import Limits
from ..core.sample import Sample
from ..core.scales import OUTLIER_CUTOFF
from ..design.inputs import Inputs
from ..design.spec import DesignSpec
from ..formula.columns import Label
from ..outliers.model import OutlierModel
from .fit import Fit

Cells = tuple[np.ndarray, np.ndarray]  # their rows, and their positions among the inputs
OffBand = list[tuple[np.ndarray, list[Label]]]  # the rows outside each band, and its design columns


@dataclass(frozen=True)
class Suspects:
    spec: DesignSpec
    fit: Fit
    X: np.ndarray
    typical: np.ndarray  # (columns,), the design's medians
    inputs: Inputs
    miss: np.ndarray  # the residuals on the link's scale
    std_resid: np.ndarray
    off_band: OffBand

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
        for rows, names in self.off_band:  # their x is wrong, however far the fit misses them
            found[rows[~self._is_number(found[rows])]] = self._only_number(names)
            missed[rows] = False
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

    def odd_in_x(self, blamed: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        """(rows,), those that are flagged for their x, which a distance does not always show.

        One wrong value is lost among many columns, and a column that is mostly one value has no
        part in the distance.
        """
        return with_off_band(flagged & self._is_number(blamed), self.off_band)

    def _is_number(self, blamed: np.ndarray) -> np.ndarray:
        return np.asarray(np.array([*self.inputs.roles, ""])[blamed] == "number")

    def _only_number(self, names: list[Label]) -> int:
        """The one numeric input behind the design columns of these `names`, or else -1."""
        is_named, inputs = np.array([label in names for label in self.spec.labels]), self.inputs
        found = [
            k
            for k, (label, role) in enumerate(zip(inputs.labels, inputs.roles))
            if role == "number" and is_named[self.spec.columns_reading(label)].any()
        ]
        return found[0] if len(found) == 1 else -1

    def _outside(self, kept: Limits | None, rows: np.ndarray) -> Cells:
        """The cells of these `rows` that lie outside the `kept` ranges, the furthest first."""
        if kept is None:
            return rows[:0], rows[:0]
        values = self.inputs.values[rows]
        gaps = np.maximum(kept.low - values, values - kept.high)
        at, columns = np.nonzero(gaps > 0)
        order = np.argsort((kept.high - kept.low)[columns] / gaps[at, columns], kind="stable")
        return rows[at[order]], columns[order]


def off_band(
    model: OutlierModel | None, labels: list[Label], sample: Sample, flagged: np.ndarray
) -> OffBand:
    """The `flagged` rows in which one column is far from what the others closely predict."""
    if model is None or not (bands := model.leverage.wrong_cells.bands):
        return []
    rows, view = np.flatnonzero(flagged), model.view
    part = model.recoded(sample.take(rows))
    names = labels if view.columns is None else [labels[j] for j in view.columns]
    return [
        (rows[band.distance(part) > 1], [names[j] for j in band.members if j < len(names)])
        for band in bands
    ]


def with_off_band(far: np.ndarray, off_band: OffBand) -> np.ndarray:
    """Such rows are far out in x too, although no distance without dummies may show it."""
    far = far.copy()
    for rows, _ in off_band:
        far[rows] = True
    return far


def kept_ranges(inputs: Inputs, flagged: np.ndarray) -> Limits:
    """Each input's range in the rows that are not `flagged`. It is NaN for all but numbers."""
    counted = ~flagged[:, None] & (np.array(inputs.roles, str) == "number")
    ends = (end.reduce(inputs.values, where=counted, initial=np.nan) for end in (np.fmin, np.fmax))
    return Limits(*ends)


def _sizes(misses: np.ndarray) -> np.ndarray:
    """(rows,), over any classes."""
    return np.abs(misses) if misses.ndim == 1 else np.abs(misses).max(axis=1)
