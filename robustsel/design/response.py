"""The response as a family takes it: numbers, classes, ratings, or times to an event."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..cells.codes import codes_among_times, codes_beside_a_scale
from ..exceptions import InputError
from ..families import FAMILIES, Family
from ..families.cox import last_slots, time_slots
from ..formula.columns import Label
from ..formula.factors import Factor
from ..formula.levels import Categorical, levels_of, printed
from ..report.summary import listing
from .design import DataOptions
from .plan import Plan

MOST_LEVELS = 100
NOT_FOLLOW_UP = (
    "time= only says in which order the rows came. If it is each row's follow-up until an event, "
    "write 'Surv(time, event) ~ ...'."
)


def family_for(plan: Plan, options: DataOptions) -> Family:
    """Return the family that the user asked for, or that ``Surv`` implies."""
    if plan.is_survival and options.family not in ("gaussian", "cox"):
        raise InputError(f"Surv() on the left needs family='cox', not {options.family!r}.")
    if not plan.is_survival and (options.family == "cox" or plan.stratified):
        raise InputError(
            f"{'strata()' if plan.stratified else 'The family cox'} needs a time and an event on "
            "the left, as in 'Surv(days, died) ~ x'."
        )
    if plan.is_survival and options.time is not None:
        raise InputError("Surv() already holds the time. For rows that are alike, pass groups.")
    if any("Surv(" in factor.code for factor in plan.factors.values()):
        raise InputError("Surv() goes on the left, as in 'Surv(days, died) ~ x'.")
    return FAMILIES["cox" if plan.is_survival else options.family]


def as_read_by(
    family: Family, found: Categorical, factor: Factor, weighted: bool
) -> tuple[Categorical, list[Any] | None]:
    """Convert the response to numbers. Also returns the levels that they stand for, if any."""
    if family.reads == "classes":
        return _as_classes(found, factor.label, weighted)
    if family.reads != "numbers":
        return _as_levels(found, factor.label, family, weighted)
    values = found.values
    if values.ndim == 1 and values.dtype.kind not in "bf" and 1 < values.nunique() <= MOST_LEVELS:
        advice = (
            "For two classes, pass family='binomial'."
            if values.nunique() == 2
            else "For classes, pass family='multinomial', or 'ordinal' if they have an order."
        )
        try:
            factor.encode(values)
        except InputError as error:
            raise InputError(f"{error} {advice}") from None
    return found, None


def coded_ratings(family: Family, levels: list[Any] | None) -> dict[str, np.ndarray]:
    """The positions of any ratings that stand for a blank, as the family keeps them."""
    if family.reads != "ratings" or not all(isinstance(v, int | float) for v in levels or ()):
        return {}
    codes = np.flatnonzero(codes_beside_a_scale(np.array(levels, float), least=1))
    return {"codes": codes} if len(codes) else {}


def prepared(family: Family, y: np.ndarray, w: np.ndarray, label: Label) -> dict[str, np.ndarray]:
    """What the family takes from all the responses together."""
    if family.reads == "numbers" and family.at_lowest_mean(y).all():
        raise InputError(f"family={family.name!r} needs some value above 0; {label!r} has none.")
    return family.prepared(y, w)


def as_times(
    found: Categorical, strata: np.ndarray, w: np.ndarray, label: Label, index: pd.Index
) -> tuple[Categorical, dict[str, np.ndarray]]:
    """The response as Cox's family codes it, and what it takes to code new rows alike."""
    times, marks = found.values.T
    # As in R, the event is the 2 of 1 and 2, and otherwise the 1 of 0 and 1.
    event = 2.0 if marks.max() == 2 and marks.min() >= 1 else 1.0
    for wrong, values, needs in (
        (~(np.isfinite(times) & (times >= 0)), times, "times of 0 or more"),
        (~np.isin(marks, [event - 1, event]), marks, "events coded 0 and 1, or 1 and 2"),
    ):
        if wrong.any():
            raise InputError(
                f"{label} needs {needs}, but row {index[wrong.argmax()]} has {values[wrong][0]:g}. "
                f"Such rows: {wrong.sum():,}."
                + (" Name the event, as in Surv(time, status == 2)." if values is marks else "")
            )
    if not (marks == event).any():
        raise InputError(f"{label} has no event: every row is censored.")
    coded = codes_among_times(times, marks == event, w)
    learned = time_slots(times, (marks == event) | coded, strata) | {"event": np.array([event])}
    y = coded_times(learned, found.values, strata)
    if coded.any():
        learned["codes"] = np.unique(y[coded])
    return replace(found, values=pd.Series(y)), learned


def on_coded_times(learned: Mapping[str, np.ndarray], y: np.ndarray, label: Label) -> list[str]:
    """A note on any codes that `as_times` found among the responses `y`."""
    if "codes" not in learned:
        return []
    times = np.unique(learned["times"][np.abs(learned["codes"]).astype(int) - 1])
    return [
        f"In {label}, {listing([f'{time:g}' for time in times])} seems to be a code for an unknown "
        f"time. Such rows: {np.isin(y, learned['codes']).sum():,}."
    ]


def coded_times(
    learned: Mapping[str, np.ndarray], values: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """From (rows, 2) times and events. NaN where one is not known, and 0 where it cannot be."""
    (times, marks), event = values.T, learned["event"][0]
    valid = np.isfinite(times) & (times >= 0) & np.isin(marks, [event - 1, event])
    slots = last_slots(learned, np.where(valid, times, 0), strata.clip(0)) + 1.0
    found = np.where(marks == event, slots, -slots) * valid
    return np.where(np.isnan(values).any(axis=1) | (strata < 0), np.nan, found)


def _as_levels(
    found: Categorical, label: Label, family: Family, weighted: bool
) -> tuple[Categorical, list[Any]]:
    values, needs = found.values, f"family={family.name!r} needs"
    if values.ndim == 2:
        raise InputError(f"{label!r} must be one column.")
    levels = levels_of(values, found.levels)
    if not 2 <= len(levels) <= MOST_LEVELS or np.inf in levels or -np.inf in levels:
        raise InputError(
            f"{needs} 2 to {MOST_LEVELS} finite levels, but {label!r} has {len(levels):,}: "
            f"{listing([repr(v) for v in levels])}."
        )
    given = found.levels is not None or getattr(values.dtype, "ordered", False)
    if family.reads == "ratings" and not given:
        if any(isinstance(level, str) for level in levels):
            raise InputError(
                f"{needs} levels in order, but {label!r} is text: {listing(levels)}. Give the "
                "order, as in factor(y, levels=c('low', 'high')), or use family='multinomial'."
            )
        levels = sorted(levels)
    found = _numbered(found, levels)
    rows = np.bincount(found.values.astype(int))
    if family.reads == "levels" and rows.min() < 2 and not weighted:  # a row may stand for many
        raise InputError(
            f"The class {levels[rows.argmin()]!r} of {label!r} has only one row. Drop it, or join "
            "it to another class."
        )
    return found, levels


def _numbered(found: Categorical, levels: list[Any]) -> Categorical:
    codes, seen = pd.factorize(found.values)
    numbers = np.array(
        [*(levels.index(v) if v in levels else np.nan for v in map(printed, seen)), np.nan]
    )
    return Categorical(pd.Series(numbers[codes], dtype=float))


def _as_classes(
    found: Categorical, label: Label, weighted: bool
) -> tuple[Categorical, list[Any] | None]:
    """The response as 0 and 1, and its two levels; or proportions as they are, and None."""
    values = found.values
    if values.ndim == 2:
        raise InputError(
            f"{label!r} must be one column. For successes and failures, put the share of successes "
            "on the left, and pass the number of trials as sample_weight."
        )
    if values.dtype == float and values.between(0, 1).all() and (values % 1).any():
        if weighted:
            return found, None
        raise InputError(
            f"{label!r} holds proportions, so family='binomial' needs the number of trials behind "
            "each as sample_weight."
        )
    if values.dtype == float and not np.isfinite(values).all():
        return found, None  # refused later, with its row
    levels = levels_of(values, found.levels)
    if len(levels) != 2:
        raise InputError(
            f"family='binomial' needs two classes, but {label!r} has {len(levels):,}: "
            f"{listing([repr(v) for v in levels])}. Make it a yes or no, as in I(y == 'a'), "
            "or use family='multinomial'."
        )
    return _numbered(found, levels), levels
