"""Asks the cell model which rows hold a known mistake, such as a code, a slip or a swap."""

from dataclasses import dataclass, replace

import numpy as np

from ..cells.batches import explained_share
from ..cells.causes import CODE, OTHER, SWAP, BadCells
from ..cells.learning import learn_cells
from ..cells.model import CellModel
from ..core.sample import Sample
from .settings import SETTINGS
from .suspects import MOST_CONTEXT, Written
from .units import Units


@dataclass(frozen=True)
class Mistakes:
    """The cell model, as it judges the outlier model's scaled rows."""

    model: CellModel
    read: np.ndarray  # the columns that it reads. It reads the response after those
    units: Units  # of each of them, and of the response
    counted: np.ndarray  # (read + 1,), whether a mistake in each rejects its row
    spread: float  # the response is divided by it before `units` reads it

    def log_odds(self, sample: Sample, known: np.ndarray | None) -> np.ndarray:
        """(rows,), the log odds of a known mistake. A response that is not `known` is not read."""
        y = sample.y if known is None else np.where(known, sample.y, np.nan)
        scaled = np.column_stack([sample.X[:, self.read], y / self.spread])
        cells = self.model.cells(self.units.written(scaled))
        return self.log_odds_given(cells, len(y))

    def log_odds_given(self, cells: BadCells, rows: int) -> np.ndarray:
        """Convert the bad `cells` to each row's log odds. A swapped response always counts."""
        counts = _are_mistakes(cells, self.model) & self.counted[cells.columns]
        counts |= (cells.columns == len(self.read)) & (cells.cause == SWAP)
        odds = np.full(rows, -np.inf)
        odds[cells.rows[counts]] = SETTINGS.code_odds[1]
        return odds


@dataclass(frozen=True)
class Findings:
    """What the cell model makes of the learning rows."""

    rule: Mistakes | None  # as if every column mattered
    cells: BadCells
    wrong: np.ndarray  # (rows, columns), the mistakes in x
    mended: np.ndarray  # the scaled x, in which those are corrected or at their column's middle

    @classmethod
    def of(
        cls, sample: Sample, written: Written, suspects: np.ndarray, batches: bool = False
    ) -> "Findings":
        """Learn the cell model from these rows.

        A wide table is only read in the columns with `suspects`. Looking for `batches` doubles the
        time.
        """
        wrong = np.zeros(sample.X.shape, bool)
        is_narrow = suspects.shape[1] <= MOST_CONTEXT
        read = np.flatnonzero(written.shown & (suspects.any(axis=0) | is_narrow))
        columns = np.append(read, -1)
        units = written.units.take(columns)
        values, judged = written.values(columns), np.append(written.judged[read], True)
        model, cells = learn_cells(values, judged, quick=range(1 - batches, 2))
        if not (model and len(cells.rows)):
            return cls(None, cells, wrong, sample.X)
        is_response, mended = cells.columns == len(read), sample.X.copy()
        own = cells.take(_are_mistakes(cells, model) & ~is_response)
        corrected = units.take(own.columns).scaled(own.corrected)
        wrong[own.rows, read[own.columns]] = True
        mended[own.rows, read[own.columns]] = np.nan_to_num(corrected)
        # A value that most rows share is a level of its column, whatever it stands for.
        counted = np.r_[np.average(wrong, 0, sample.counts)[read] < 0.5, False]
        slips = np.bincount(cells.rows, is_response & ~np.isnan(cells.corrected), len(values)) > 0
        # A group of responses that x predicts is a regime, which the fit can follow. But if only
        # the wrong cells of x predict it, whole rows are in another unit.
        is_group = sample.counts @ slips >= SETTINGS.batch_rows and (
            not batches or explained_share(slips, mended[:, read]) > SETTINGS.predicted_batch
        )
        counted[-1] = written.judged[-1] and not is_group
        return cls(Mistakes(model, read, units, counted, written.spread), cells, wrong, mended)

    def counting(self, columns: np.ndarray) -> tuple[Mistakes | None, np.ndarray]:
        """Return the rule for mistakes in these `columns`, and each row's log odds under it.

        The rule is None if it rejects no row.
        """
        if not (rule := self.rule):
            return None, np.full(len(self.wrong), -np.inf)
        rule = replace(rule, counted=rule.counted & np.r_[columns[rule.read], True])
        odds = rule.log_odds_given(self.cells, len(self.wrong))
        return rule if (odds > 0).any() else None, odds


def _are_mistakes(cells: BadCells, model: CellModel) -> np.ndarray:
    """Whether each has a known cause. The fit judges the others.

    A cell that is only far out may be part of a tail, and one in a row whose response is far out
    too may lie on the line. A zero may be sound, unless its column keeps clear of zero.
    """
    is_impossible = model.habits.floor[cells.columns] > 0
    is_code = (cells.cause == CODE) & ((cells.values != 0) | is_impossible)
    is_negative = cells.values < np.minimum(model.habits.floor[cells.columns], 0)
    is_known = is_code | is_negative | ~np.isnan(cells.corrected)
    far_responses = (cells.columns == len(model.sd) - 1) & (cells.cause == OTHER)
    return np.asarray(is_known & ~np.isin(cells.rows, cells.rows[far_responses]))
