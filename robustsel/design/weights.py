"""Sample weights: read from the user's input, and scaled to the number of rows they are worth."""

from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError

WEIGHT_TYPES = ("frequency", "precision", "sampling")
_SURVEY_LIKE = 10  # a median count from here is more often a population size than a repeat


def row_weights(weights: Any, index: pd.Index) -> np.ndarray:
    """One float per row, NaN where missing. A Series is matched by its labels."""
    if isinstance(weights, pd.Series) and not weights.index.equals(index):
        if not (weights.index.is_unique and index.isin(weights.index).all()):
            raise InputError("sample_weight's index does not match the data's; pass an array.")
        weights = weights.reindex(index)
    if np.shape(weights) != (len(index),):
        raise InputError(
            f"sample_weight must have one value for each of the {len(index)} rows, "
            f"but has shape {np.shape(weights)}."
        )
    try:
        values = pd.Series(weights).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numeric: {error}") from error
    if (values < 0).any() or np.isinf(values).any():
        raise InputError("sample_weight must be finite and not negative.")
    if not (values > 0).any():
        raise InputError("sample_weight is zero or missing for every row.")
    return values


def as_declared(w: np.ndarray, declared: str | None) -> tuple[np.ndarray, str, list[str]]:
    """The weights to fit under, their type, and any note on it."""
    if declared == "frequency" or declared is None and (w == np.round(w)).all():
        note = (
            f"The whole-number weights count as {w.sum():,.0f} repeated rows, which makes every "
            "column look significant. For survey weights, pass weight_type='sampling'."
        )
        return w.copy(), "frequency", [note] * bool(not declared and np.median(w) >= _SURVEY_LIKE)
    w = w / w.mean()
    # Kish's effective number of rows.
    return w / np.mean(w**2) if declared == "sampling" else w, declared or "relative", []
