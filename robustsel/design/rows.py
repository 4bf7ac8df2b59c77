"""Which rows of a frame a fit can use, and what to say about the others."""

from collections.abc import Mapping

import numpy as np

from ..exceptions import InputError, _warn
from ..formula.columns import Label, quoted
from ..report.summary import listing
from .spec import DesignSpec

MIN_ROWS = 3
_MANY_LOST = 0.2


def usable_rows(
    holes: Mapping[Label, np.ndarray], weights: np.ndarray, missing: str | None
) -> np.ndarray:
    """The rows that have a weight and no hole. `holes` marks the blanks of each column or term."""
    if len(weights) < MIN_ROWS:
        raise InputError(f"A fit needs at least {MIN_ROWS} rows, but the data has {len(weights)}.")
    wanted = weights != 0
    used = wanted & ~np.any(list(holes.values()), axis=0)
    worst = _worst(holes, wanted)
    if worst and missing == "raise":
        raise InputError(
            f"Values are missing in {worst[0]}. Use missing='drop' or missing='impute'."
        )
    if used.sum() < MIN_ROWS:
        advice = ""
        if worst:
            advice = (
                f" Most values are missing in {listing(worst)}: leave those columns out, or keep "
                "blank predictors with missing='impute'."
            )
        raise InputError(
            f"A fit needs at least {MIN_ROWS} usable rows, but {used.sum()} are left.{advice}"
        )
    if missing is None and 2 * used.sum() < wanted.sum():
        raise InputError(
            f"Missing values would cost {np.sum(wanted & ~used):,} of {wanted.sum():,} rows, by "
            f"the blanks in {listing(worst)}. Leave those columns out, keep blank predictors with "
            "missing='impute', or fit the rest with missing='drop'."
        )
    return used


def report_lost_rows(
    holes: Mapping[Label, np.ndarray], weights: np.ndarray, used: np.ndarray, missing: str | None
) -> list[str]:
    """The notes on rows that are not used. Warns if missing values cost many."""
    wanted = weights != 0
    notes = [] if wanted.all() else [f"Rows dropped for a weight of zero: {(~wanted).sum()}."]
    if lost := int(np.sum(wanted & ~used)):
        worst = _worst(holes, wanted)
        notes.append(f"Rows dropped for missing values: {lost}, most in {worst[0]}.")
        if lost > _MANY_LOST * wanted.sum():
            advice = ""
            if missing != "impute":
                advice = " Leave those columns out, or keep blank predictors with missing='impute'."
            _warn(
                f"Missing values cost {lost:,} of {wanted.sum():,} rows, by the blanks in "
                f"{listing(worst)}.{advice}"
            )
    return notes


def _worst(holes: Mapping[Label, np.ndarray], wanted: np.ndarray) -> list[str]:
    counts = [(label, int(np.sum(blank & wanted))) for label, blank in holes.items()]
    ranked = sorted(counts, key=lambda pair: -pair[1])
    return [f"{label!r} ({count} of {wanted.sum()} rows)" for label, count in ranked if count]


def refuse_empty(holes: Mapping[Label, np.ndarray]) -> None:
    """A column needs some value to learn its fills from."""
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
        count = sum(int(blank.sum()) for blank in filled.values())
        worst = _worst(filled, np.ones_like(next(iter(filled.values()))))
        notes.append(f"Blanks filled in: {count:,}, most in {worst[0]}.")
    if levelled:
        notes.append(f"A blank is a level of its own in {listing([f.label for f in levelled])}.")
    return notes
