"""The response as a family takes it: two classes, proportions, counts or amounts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..report.summary import listing
from .factors import Factor
from .frames import Label
from .levels import Categorical, level, levels_of


def as_classes(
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
            f"{listing([repr(v) for v in levels])}. Make it a yes or no, as in I(y == 'a')."
        )
    codes, seen = pd.factorize(values)
    success = np.array([level(v) == levels[1] for v in seen], float)
    return replace(found, values=pd.Series(success[codes])), levels


def refuse_classes(found: Categorical, factor: Factor) -> None:
    """A text response, for a family that needs numbers."""
    values = found.values
    if values.ndim == 1 and values.dtype.kind not in "bf" and values.nunique() == 2:
        try:
            factor.encode(values)
        except InputError as error:
            raise InputError(f"{error} For two classes, pass family='binomial'.") from None


def refuse_out_of_range(y: np.ndarray, family: str, label: Label, index: pd.Index) -> None:
    if family == "poisson" and not y.any():
        raise InputError(f"family='poisson' needs some count above 0, but {label!r} has none.")
    if family == "poisson" and (wrong := y < 0).any():
        needs = "counts of 0 or more"
    elif family == "gamma" and (wrong := y <= 0).any():
        needs = "amounts above 0 (for amounts with zeros, 'poisson' fits the mean too)"
    else:
        return
    raise InputError(
        f"family={family!r} needs {needs}, but {label!r} is {y[wrong][0]:g} in row "
        f"{index[wrong.argmax()]}. Such rows: {wrong.sum():,}."
    )


def weights_as_exposure(y: np.ndarray, family: str, declared: str | None) -> str | None:
    """The weights' type. Beside proportions they are trials, and beside rates exposure."""
    if family not in ("binomial", "poisson") or not (y % 1).any():
        return declared
    if family == "binomial" and declared == "sampling":
        raise InputError("The weights of proportions are trial counts, not weight_type='sampling'.")
    return "precision" if family == "binomial" else declared or "precision"
