"""The response as a family takes it: two classes, proportions, counts or amounts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..formula.columns import Label
from ..formula.factors import Factor
from ..formula.levels import Categorical, levels_of, printed
from ..report.summary import listing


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
    success = np.array([printed(v) == levels[1] for v in seen], float)
    return replace(found, values=pd.Series(success[codes])), levels


def refuse_classes(found: Categorical, factor: Factor) -> None:
    """A text response, for a family that needs numbers."""
    values = found.values
    if values.ndim == 1 and values.dtype.kind not in "bf" and values.nunique() == 2:
        try:
            factor.encode(values)
        except InputError as error:
            raise InputError(f"{error} For two classes, pass family='binomial'.") from None
