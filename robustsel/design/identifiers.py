"""Columns that only name their rows, and that ``.`` therefore leaves out."""

import re

import numpy as np
import pandas as pd

from ..formula.columns import Label, misreading, plain
from .frames import Table

_NAME = re.compile(
    r"""(?i:
        (.*[\W_])?(id|uuid|guid) | id[\W_].*
        | (row|case|obs|record|sample|subject|patient|person|user|customer)
          [\W_]?(id|no|nr|num|number)
        | row[\W_]?(names?)? | index | idx | level_0 | obs | serial | unnamed:\ \d+ | \.\.\.\d+ |
    ) | .*[a-z](Id|ID)""",
    re.VERBOSE,
)
_DISTINCT = 0.9  # the least share of the rows, so that a few repeated rows change nothing
_MANY_LEVELS = 10  # from so many, text is an identifier if it has a level for every other row


def has_identifier_name(label: Label) -> bool:
    return isinstance(label, str) and bool(_NAME.fullmatch(label))


def is_identifier(label: Label, values: pd.Series) -> bool:
    """Test for text that hardly repeats, or unique whole numbers under a name such as ``id``."""
    values = plain(values).dropna()
    if values.dtype.kind in "bcmM" or len(values) < 3:
        return False
    if values.dtype.kind in "fiu":
        whole = label == "rownames" or not (values % 1).any()
        return has_identifier_name(label) and whole and values.nunique() > _DISTINCT * len(values)
    try:
        count = values.nunique()
    except TypeError:  # lists, which are refused later
        return False
    if count < len(values) and not (count >= _MANY_LEVELS and 2 * count > len(values)):
        return False
    # Numbers and dates that came as text hardly repeat either, and those must be converted.
    return has_identifier_name(label) or not misreading(values, label)


def identifiers(frame: Table, among: np.ndarray) -> list[int]:
    """Return the positions of the identifiers `among` the frame's columns."""
    names, numeric = list(frame.positions), frame.numeric.tolist()
    suspects = (j for j in among.tolist() if not numeric[j] or has_identifier_name(names[j]))
    return [j for j in suspects if is_identifier(names[j], frame.column(j))]


def counts_rows(values: np.ndarray, dropped: int) -> bool:
    """Whether these are the rows' numbers, from 0 or 1, less those of the `dropped` rows."""
    in_range = values[0] >= 0 and values[-1] <= len(values) + dropped
    return bool(in_range and (np.diff(values) > 0).all() and not (values % 1).any())
