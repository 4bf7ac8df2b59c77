"""What each row is worth: its sample weight, and the group that it shares its information with."""

from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError, _caution
from ..formula.columns import refuse_containers

WEIGHT_TYPES = ("frequency", "precision", "sampling")
FEW_GROUPS = 20
_FEW_HEAVY, _WEIGHT_GAP = 0.15, 20  # a share of the rows, and their ratio to the next weight


def by_row(option: str, values: Any, index: pd.Index) -> Any:
    """A Series is matched by its labels."""
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if not (values.index.is_unique and index.isin(values.index).all()):
            raise InputError(f"The index of {option} does not match the data's; pass an array.")
        values = values.reindex(index)
    if np.shape(values) != (len(index),):
        raise InputError(
            f"{option} must have one value for each of the {len(index)} rows, "
            f"but has shape {np.shape(values)}."
        )
    return values


def row_groups(groups: Any, index: pd.Index) -> np.ndarray:
    """A code for each row's group, and -1 where it is missing."""
    groups = pd.Series(by_row("groups", groups, index))
    refuse_containers(groups, "groups")
    return pd.factorize(groups, sort=True)[0]


def report_groups(clusters: np.ndarray) -> list[str]:
    count = len(np.unique(clusters))
    if count < 2:
        raise InputError("groups has a single value in the rows used; it needs several.")
    if count >= FEW_GROUPS:
        return []
    note = (
        f"There are only {count} groups. With fewer than {FEW_GROUPS}, tuning and clustered "
        "standard errors are unreliable."
    )
    return [_caution(note)]


def row_weights(weights: Any, index: pd.Index) -> np.ndarray:
    """One float per row, NaN where missing."""
    weights = by_row("sample_weight", weights, index)
    try:
        values = pd.Series(weights).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numeric: {error}") from error
    refuse_impossible_weights(values)
    if not (values > 0).any():
        raise InputError("sample_weight is zero or missing for every row.")
    return values


def report_weights(weights: np.ndarray, weight_type: str, index: pd.Index) -> list[str]:
    """A few weights that dwarf the others decide the fit, and no residual can show them wrong."""
    ordered = np.sort(weights)[::-1]
    top = ordered[: int(_FEW_HEAVY * len(weights)) + 1]
    count = np.flatnonzero(top[:-1] >= _WEIGHT_GAP * top[1:]).max(initial=-1) + 1
    if weight_type == "frequency" or (share := top[:count].sum() / weights.sum()) < 0.5:
        return []
    percent, row = np.floor(100 * share - 1e-9), index[weights.argmax()]
    note = (
        f"{count:,} of {len(weights):,} rows hold over {percent:g}% of sample_weight, and so "
        f"decide any fit that keeps them. The largest is {ordered[0]:g}, in row {row}, and the "
        f"rest have at most {ordered[count]:g}. Check them for a code or another unit."
    )
    return [_caution(note)]


def refuse_impossible_weights(weights: np.ndarray) -> None:
    if (weights < 0).any() or np.isinf(weights).any():
        raise InputError("sample_weight must be finite and not negative.")


def as_declared(w: np.ndarray, declared: str | None) -> tuple[np.ndarray, str]:
    """Return the weights to fit under, and their type. Only frequencies keep their unit."""
    if declared == "frequency":
        return w.copy(), declared
    w = w / w.mean()
    if declared == "sampling":
        return w / np.mean(w**2), declared  # they sum to Kish's effective number of rows
    if declared is None and w.min() == w.max():
        return np.ones(len(w)), "frequency"  # as without weights
    return w, declared or "relative"
