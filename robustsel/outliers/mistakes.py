"""Asks the cell model which rows hold a known mistake, such as a code, a slip or a swap."""

from dataclasses import dataclass, replace

import numpy as np

from ..cells.causes import CODE, OTHER, SWAP, BadCells
from ..cells.learning import learn_cells
from ..cells.model import CellModel
from ..core.sample import Sample
from ..solvers.standardize import StandardizedSample
from .settings import SETTINGS
from .suspects import MOST_CONTEXT, in_own_units, is_numeric


@dataclass(frozen=True)
class Mistakes:
    """The cell model, as it judges the outlier model's scaled rows."""

    model: CellModel
    read: np.ndarray  # the columns that it reads. It reads the response after those
    centre: np.ndarray  # of each of them, and of the response
    divisor: np.ndarray
    counted: np.ndarray  # (read,), whether a mistake in each rejects its row

    def log_odds(self, sample: Sample, known: np.ndarray | None) -> np.ndarray:
        """(rows,), that each is an error. A response that is not `known` is not read."""
        y = sample.y if known is None else np.where(known, sample.y, np.nan)
        scaled = np.column_stack([sample.X[:, self.read], y])
        cells = self.model.cells(in_own_units(scaled, self.centre, self.divisor))
        return self.log_odds_given(cells, len(y))

    def log_odds_given(self, cells: BadCells, rows: int) -> np.ndarray:
        """A response is left to the noise, unless it changed places with another cell."""
        counts = np.r_[self.counted, False][cells.columns] & _is_mistake(cells, self.model)
        counts |= (cells.columns == len(self.read)) & (cells.cause == SWAP)
        odds = np.full(rows, -np.inf)
        odds[cells.rows[counts]] = SETTINGS.code_odds[1]
        return odds


@dataclass(frozen=True)
class Findings:
    """What the cell model makes of the learning rows."""

    rule: Mistakes | None  # which counts no column yet
    cells: BadCells
    wrong: np.ndarray  # (rows, columns), the mistakes in x

    @classmethod
    def of(
        cls, data: StandardizedSample, suspects: np.ndarray, batches: bool = False
    ) -> "Findings":
        """A wide table is only read in the columns `suspects`. `batches` double the time."""
        sample, wrong = data.sample, np.zeros(data.sample.X.shape, bool)
        read = np.flatnonzero(suspects | (len(suspects) <= MOST_CONTEXT))
        centre, divisor = np.r_[data.centre[read], data.offset], np.r_[data.divisor[read], 1]
        values = in_own_units(np.column_stack([sample.X[:, read], sample.y]), centre, divisor)
        judged = np.r_[is_numeric(sample)[read], True]
        model, cells = learn_cells(values, judged, quick=range(1 - batches, 2))
        if not (model and len(cells.rows)):
            return cls(None, cells, wrong)
        in_x = (cells.columns < len(read)) & _is_mistake(cells, model)
        wrong[cells.rows[in_x], read[cells.columns[in_x]]] = True
        return cls(Mistakes(model, read, centre, divisor, np.zeros(len(read), bool)), cells, wrong)

    def counting(self, columns: np.ndarray) -> tuple[Mistakes | None, np.ndarray]:
        """The rule for mistakes in these `columns`, if it rejects any row; and their log odds."""
        if not self.rule:
            return None, np.full(len(self.wrong), -np.inf)
        rule = replace(self.rule, counted=columns[self.rule.read])
        odds = rule.log_odds_given(self.cells, len(self.wrong))
        return rule if (odds > 0).any() else None, odds


def _is_mistake(cells: BadCells, model: CellModel) -> np.ndarray:
    """Whether each has a known cause. A code that is nearly the expected value does no harm.

    The fit judges the others. A cell that is only far out may be part of a tail, and one in a row
    whose response is far out too may lie on the line.
    """
    is_far = np.abs(cells.values - cells.expected) > SETTINGS.code_gap * model.sd[cells.columns]
    is_known = ~np.isnan(cells.corrected) | (cells.cause == CODE) & is_far
    far_responses = (cells.columns == len(model.sd) - 1) & (cells.cause == OTHER)
    return np.asarray(is_known & ~np.isin(cells.rows, cells.rows[far_responses]))
