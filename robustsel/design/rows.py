"""Which rows of a frame a fit can use, and what to say about the others."""

from collections.abc import Mapping

import numpy as np

from ..exceptions import InputError, _warn
from ..formula.columns import Label, quoted
from ..report.summary import listing

MIN_ROWS = 3
_MANY_LOST = 0.2


def usable_rows(holes: Mapping[Label, np.ndarray], weights: np.ndarray, missing: str) -> np.ndarray:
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
        advice = (
            f" Most values are missing in {worst[0]}: fill or drop that column." if worst else ""
        )
        raise InputError(
            f"A fit needs at least {MIN_ROWS} usable rows, but {used.sum()} are left.{advice}"
        )
    return used


def report_lost_rows(
    holes: Mapping[Label, np.ndarray], weights: np.ndarray, used: np.ndarray, missing: str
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


def report_fills(holes: Mapping[Label, np.ndarray], used: np.ndarray) -> list[str]:
    """The note on the blanks that are to be filled. A column needs some value to learn from."""
    for label, blank in holes.items():
        if blank[used].all():
            raise InputError(
                f"{label!r} has no value in the rows that have a response, so it cannot be filled. "
                f"Drop it with '- {quoted(label)}'."
            )
    if not (worst := _worst(holes, used)):
        return []
    count = sum(int(blank[used].sum()) for blank in holes.values())
    return [f"Blanks filled in: {count:,}, most in {worst[0]}."]
