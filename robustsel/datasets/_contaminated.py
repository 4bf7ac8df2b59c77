"""The AWLASSO paper's simulation: a sparse linear model with spoiled rows."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..exceptions import InputError, _unknown

_TRUE = (1, 2.5, 1.5, 2)
_KINDS = ("leverage", "vertical", "rival")


@dataclass(frozen=True)
class Contaminated:
    """Simulated data with its truth.

    Attributes
    ----------
    data : DataFrame
        The columns x1, x2, ... and y.
    coef, false_coef : Series
        The slopes of the clean rows, and those of the spoiled rows.
    outliers : Index
        The labels of the spoiled rows.
    """

    data: pd.DataFrame
    coef: pd.Series
    false_coef: pd.Series
    outliers: pd.Index


def contaminated(
    n: int = 200,
    p: int = 8,
    share: float = 0.2,
    kind: str = "leverage",
    *,
    noise_df: float | None = None,
    seed: int = 0,
) -> Contaminated:
    """Simulate ``y = x1 + 2.5 x2 + 1.5 x3 + 2 x4 + noise``, and spoil a share of the rows.

    The predictors are standard normal, with correlation ``0.5 ** |i - j|``.

    Parameters
    ----------
    n, p : int
        Rows and predictors; `p` is at least 8.
    share : float
        The share of rows to spoil.
    kind : {"leverage", "vertical", "rival"}
        "vertical" adds 20 to y. "rival" rows follow slopes of -2 on x5 to x8 instead.
        "leverage" rows do too, and their first eight predictors have a mean of 3.
    noise_df : float, optional
        Draw the noise from Student's t with these degrees of freedom, not the standard normal.
    seed : int

    Returns
    -------
    Contaminated
    """
    if kind not in _KINDS:
        raise _unknown("kind", kind, _KINDS)
    if p < 8 or not 0 <= share <= 1:
        raise InputError(f"p must be at least 8 and share in [0, 1], not {p} and {share}.")
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(p, n)).T
    for before, column in pairwise(X.T):
        column[:] = before / 2 + column * 0.75**0.5
    noise = rng.normal(size=n) if noise_df is None else rng.standard_t(noise_df, n)
    bad = np.sort(rng.choice(n, round(share * n), replace=False))
    true, false = np.zeros((2, p))
    true[:4] = _TRUE
    if kind == "vertical":
        false[:], noise[bad] = true, noise[bad] + 20
    else:
        false[4:8] = -2
        X[bad, :8] += 3 * (kind == "leverage")
    y = X @ true + noise
    y[bad] = X[bad] @ false + noise[bad]
    names = [f"x{j}" for j in range(1, p + 1)]
    data = pd.DataFrame(np.column_stack([X, y]), columns=[*names, "y"])
    return Contaminated(data, pd.Series(true, names), pd.Series(false, names), data.index[bad])
