"""Which rows of a frame a fit can use, and what to say about the others."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..exceptions import InputError, _caution
from ..formula.columns import Label, quoted
from ..report.summary import listing
from .spec import DesignSpec

MIN_ROWS = 3
_MANY_LOST = 0.2


@dataclass(frozen=True)
class RowCounts:
    """How many rows are lost, and to what."""

    rows: int
    wanted: int  # their weight is not zero
    used: int
    blanks: Counter[Label]  # among the wanted rows, in each column or term

    @classmethod
    def of(
        cls, holes: Mapping[Label, np.ndarray], weights: np.ndarray
    ) -> tuple[np.ndarray, "RowCounts"]:
        """Count the rows, and return a mask of those that have a positive weight and no blank.

        `holes` marks each column's blanks. The mask comes first.
        """
        wanted = weights != 0
        holes = {label: blank & wanted for label, blank in holes.items() if blank.any()}
        used = wanted & ~np.any(list(holes.values()), axis=0)
        return used, cls(len(weights), int(wanted.sum()), int(used.sum()), _counted(holes))

    def __add__(self, other: "RowCounts") -> "RowCounts":
        sums = self.rows + other.rows, self.wanted + other.wanted, self.used + other.used
        return RowCounts(*sums, self.blanks + other.blanks)

    def refuse_too_few(self, missing: str | None) -> None:
        if self.rows < MIN_ROWS:
            raise InputError(f"A fit needs at least {MIN_ROWS} rows, but the data has {self.rows}.")
        worst = _worst(self.blanks, self.wanted)
        if worst and missing == "raise":
            raise InputError(
                f"Values are missing in {worst[0]}. Use missing='drop' or missing='impute'."
            )
        if self.used < MIN_ROWS:
            advice = ""
            if worst:
                advice = (
                    f" Most values are missing in {listing(worst)}: leave those columns out, or "
                    "keep blank predictors with missing='impute'."
                )
            raise InputError(
                f"A fit needs at least {MIN_ROWS} usable rows, but {self.used} are left.{advice}"
            )
        if missing is None and 2 * self.used < self.wanted:
            raise InputError(
                f"Missing values would cost {self.wanted - self.used:,} of {self.wanted:,} rows, "
                f"by the blanks in {listing(worst)}. Leave those columns out, keep blank "
                "predictors with missing='impute', or fit the rest with missing='drop'."
            )

    def report(self, missing: str | None) -> list[str]:
        """Write the notes on rows that are not used, and warn if missing values cost many."""
        unwanted, lost = self.rows - self.wanted, self.wanted - self.used
        notes = [f"Rows dropped for a weight of zero: {unwanted}."] if unwanted else []
        worst = _worst(self.blanks, self.wanted)
        if lost > _MANY_LOST * self.wanted:
            note = (
                f"Missing values cost {lost:,} of {self.wanted:,} rows, by the blanks in "
                f"{listing(worst)}."
            )
            if missing != "impute":
                note += " Leave those columns out, or keep blank predictors with missing='impute'."
            notes.append(_caution(note))
        elif lost:
            notes.append(f"Rows dropped for missing values: {lost}, most in {worst[0]}.")
        return notes


def _counted(holes: Mapping[Label, np.ndarray]) -> Counter[Label]:
    return Counter({label: int(blank.sum()) for label, blank in holes.items()})


def _worst(blanks: Counter[Label], rows: int) -> list[str]:
    return [f"{c!r} ({count} of {rows} rows)" for c, count in blanks.most_common() if count]


def refuse_empty(holes: Mapping[Label, np.ndarray]) -> None:
    """Refuse a column that is all blank, since there is nothing to learn its fills from."""
    for label, blank in holes.items():
        if blank.all():
            raise InputError(
                f"{label!r} has no value in the rows that have a response, so it cannot be filled. "
                f"Drop it with '- {quoted(label)}'."
            )


def report_fills(spec: DesignSpec, holes: Mapping[Label, np.ndarray]) -> list[str]:
    """The notes on the blanks that stay in the fit."""
    levelled = [f for f in spec.factors if f.blank_is_level]
    others = [f for f in spec.factors if not f.blank_is_level]
    read = {*spec.sources, *(c for f in others for c in (f.label, *f.inputs.values()))}
    notes, filled = [], {label: blank for label, blank in holes.items() if label in read}
    if filled:
        counts = _counted(filled)
        worst = _worst(counts, len(next(iter(filled.values()))))
        notes.append(f"Blanks filled in: {counts.total():,}, most in {worst[0]}.")
    if levelled:
        notes.append(f"A blank is a level of its own in {listing([f.label for f in levelled])}.")
    return notes
