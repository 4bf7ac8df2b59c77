"""The kernel conditional independence test, on the user's arrays and frames."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..causal.cache import APPROXIMATIONS, CITestCache
from ..causal.variables import Variable, factor, numeric, together
from ..design.frames import array_frame
from ..exceptions import InputError, _unknown
from ..formula.columns import plain, refuse_misread

_MIN_ROWS, _MAX_LEVELS = 5, 500


@dataclass(frozen=True)
class KCIResult:
    """The ``statistic`` and the ``pvalue`` of a test. A small p-value means dependence."""

    statistic: float
    pvalue: float


def kci_test(x: Any, y: Any, z: Any = None, approximation: str = "auto") -> KCIResult:
    """Test whether x and y are independent, given z if there is one (Zhang et al. 2011).

    Parameters
    ----------
    x, y, z : array, Series or DataFrame
        One or more columns each, matched by position. Text and categories are factors, of up to
        500 levels. Rows with a missing value are dropped. A constant has a p-value of 1.
    approximation : {"auto", "exact", "low_rank"}
        "exact" gives causal-learn's default p-values, in cubic time, for up to 5,000 rows.
        "low_rank" takes linear time. "auto" is exact below 50 rows, and
        otherwise low rank. Except under "exact", heavy-tailed columns become normal scores.

    Returns
    -------
    KCIResult
        With ``statistic`` and ``pvalue``. Statistics of different approximations do not compare.

    Examples
    --------
    >>> import numpy as np, robustsel as rs
    >>> z, e, f = np.random.default_rng(0).normal(size=(3, 300))
    >>> x, y = z**2 + e, np.cos(z) + f / 2
    >>> rs.kci_test(x, y).pvalue < 0.05 < rs.kci_test(x, y, z).pvalue
    True
    """
    if approximation not in APPROXIMATIONS:
        raise _unknown("approximation", approximation, APPROXIMATIONS)
    frames = {name: array_frame(v) for name, v in {"x": x, "y": y, "z": z}.items() if v is not None}
    lengths = {name: len(frame) for name, frame in frames.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"x, y and z must have the same number of rows, not {lengths}.")
    complete = np.all([frame.notna().all(axis=1) for frame in frames.values()], axis=0)
    w = np.ones(complete.sum())
    if len(w) < _MIN_ROWS:
        raise InputError(f"The test needs at least {_MIN_ROWS} complete rows, not {len(w)}.")
    first, second, *given = (
        _variable(frame[complete], name, w, tame=approximation != "exact")
        for name, frame in frames.items()
    )
    outcome = CITestCache(second, [first, *given], w, approximation)(0, [1] * len(given))
    return KCIResult(outcome.statistic, outcome.pvalue)


def _variable(frame: pd.DataFrame, name: str, w: np.ndarray, tame: bool) -> Variable:
    parts = []
    for _, raw in frame.items():
        column = plain(raw)
        if column.dtype not in (float, bool):
            refuse_misread(column, name)
            codes, levels = pd.factorize(column)
            if len(levels) > _MAX_LEVELS:
                raise InputError(
                    f"{name} has {len(levels):,} levels, and the limit is {_MAX_LEVELS}; "
                    "merge some."
                )
            parts.append(factor(codes))
        elif np.isinf(column).any():
            raise InputError(f"{name} has infinite values; drop those rows.")
        else:
            parts.append(numeric(column.to_numpy(float)[:, None], w, tame))
    return parts[0] if len(parts) == 1 else Variable(together(parts, len(w))[0])
