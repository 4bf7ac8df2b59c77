"""A formula and a frame become a Design: arrays, row labels and the recipe for new rows."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf, prod
from typing import Any

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..exceptions import DataWarning, InputError, _number, _unknown
from ..report.summary import listing
from .factors import Factor, learn
from .frames import Label, as_frame, column_positions, holds_numbers, numbers, quoted
from .functions import capture
from .layout import lay_out
from .spec import DesignSpec, in_range, refuse_non_finite, take_column
from .syntax import ALIAS, DOT, alias, aliased, rewrite
from .terms import check_size, parse_terms
from .weights import WEIGHT_TYPES, as_declared, row_weights

MIN_ROWS = 3


@dataclass(frozen=True)
class DataOptions:
    """The options that decide which rows and columns a design has."""

    sample_weight: Any = None
    weight_type: str | None = None
    missing: str = "drop"
    max_cells: float = 5e8

    def __post_init__(self) -> None:
        if self.missing not in ("drop", "raise"):
            raise _unknown("value of missing", self.missing, ["drop", "raise"])
        if self.weight_type is not None and self.weight_type not in WEIGHT_TYPES:
            raise _unknown("weight_type", self.weight_type, WEIGHT_TYPES)
        if self.weight_type and self.sample_weight is None:
            raise InputError("weight_type says what sample_weight means, so it needs one.")
        if self.max_cells != inf:
            _number("max_cells", self.max_cells, 1)


@dataclass(frozen=True)
class Overview:
    """What a summary says of the training data."""

    used: int
    dropped: int
    flagged: int
    notes: list[str]
    r_squared: float | None = None  # on all rows, kept here once the rows themselves are not


@dataclass(frozen=True)
class Rows:
    """The training rows."""

    sample: Sample
    index: pd.Index


@dataclass(frozen=True)
class Design:
    spec: DesignSpec
    sample: Sample
    index: pd.Index  # labels of the rows used
    used: np.ndarray  # for each row of the frame, whether it is used
    notes: list[str]

    def overview(self, flagged: int) -> Overview:
        constant = [self.spec.labels[j] for j in np.flatnonzero(~self.sample.varying)]
        notes = self.notes + [f"Constant, so left at 0: {listing(constant)}."] * bool(constant)
        return Overview(len(self.index), len(self.used) - len(self.index), flagged, notes)


def build_design(
    formula: str, data: Any, caller: Mapping[str, Any], options: DataOptions
) -> Design:
    """Evaluate `formula` on the complete rows of `data`, with `caller`'s functions in scope."""
    frame = as_frame(data)
    positions = column_positions(frame)
    names = list(positions)
    numeric = holds_numbers(frame)
    left, right = rewrite(formula, positions)

    in_dot = np.ones(len(names), bool)
    in_dot[aliased(left.code)] = False
    weights = options.sample_weight
    if isinstance(weights, str | int):
        if weights not in positions:
            raise _unknown("sample_weight column", weights, names)
        in_dot[positions[weights]] = False
        weights = frame.iloc[:, positions[weights]]
    weights = np.ones(len(frame)) if weights is None else row_weights(weights, frame.index)

    parsed = parse_terms(right, np.flatnonzero(in_dot), numeric, len(frame), options.max_cells)
    named = {
        c: _factor(c, text, caller, positions, names)
        for c, text in parsed.typed.items()
        if c != DOT
    }
    response = _factor(left.code, left.source, caller, positions, names)
    terms = [_as_direct(term, numeric) for term in parsed.terms]
    parsed = replace(parsed, terms=terms)
    codes = list(dict.fromkeys(code for term in terms if isinstance(term, tuple) for code in term))
    factors = [named.get(code) or _factor(code, code, caller, positions, names) for code in codes]
    sources = np.concatenate([t for t in terms if isinstance(t, np.ndarray)] + [np.empty(0, int)])
    inputs = sorted({j for code in codes for j in aliased(code)})
    if all(j in inputs or j in sources for j in aliased(left.code)):
        raise InputError(
            f"The response {response.label!r} is on both sides of the formula; remove it "
            "from the right."
        )
    check_size(len(frame), len(sources), options.max_cells)

    direct = numbers(frame, sources)
    finite = in_range(direct)
    inputs = sorted({*inputs, *aliased(left.code)})
    used, notes = _usable_rows(
        frame, inputs if finite else [*sources, *inputs], weights, options.missing
    )
    index, rows = frame.index, int(used.sum())
    if rows < len(frame):
        direct, index, weights = direct[used], index[used], weights[used]
    columns = {names[j]: take_column(frame, j, used) for j in inputs}

    response, y, _ = learn(response, columns, rows, categorical=False)
    if response.width != 1:
        raise InputError(f"The response {response.label!r} must be one column.")
    refuse_non_finite(y, [response.label], index)
    learned = [learn(factor, columns, rows) for factor in factors]
    factors = [factor for factor, _, _ in learned]
    for code, factor in zip(codes, factors):
        if factor.levels is not None:
            _check_levels(factor, rows, implied=code not in named)
            if len(factor.levels) == 1:
                notes.append(f"{factor.label} has a single level.")

    widths = {code: len(f.levels or ()) or f.width for code, f in zip(codes, factors)}
    products = sum(prod(widths[code] for code in t) for t in terms if isinstance(t, tuple))
    check_size(rows, len(sources) + products, options.max_cells)
    spec = lay_out(
        formula, response.label, parsed, codes, factors, [c for _, _, c in learned], names
    )
    X = spec.assemble(direct, [values for _, values, _ in learned])
    if spec.products or not finite:
        refuse_non_finite(X, spec.labels, index)
    weights, weight_type, weight_notes = as_declared(weights, options.weight_type)
    sample = Sample(X, y[:, 0].copy(), weights, spec.term_of, spec.intercept, weight_type)
    return Design(spec, sample, index, used, notes + weight_notes)


def _factor(
    code: str, text: str, caller: Mapping[str, Any], positions: dict[Label, int], names: list[Label]
) -> Factor:
    inputs = {alias(j): names[j] for j in aliased(code)}
    if code in inputs:
        return Factor(inputs[code], code, inputs, {}, [])
    if not inputs and re.fullmatch(r"[\w.]+", code):
        raise _unknown("column", text, names)
    try:
        captured = capture(code, caller, positions)
    except SyntaxError as error:
        raise InputError(
            f"Cannot read {text!r}. A column name with spaces or symbols goes in `backticks`."
        ) from error
    if not inputs:
        raise InputError(f"{text!r} uses no column of the data; put its values in the frame.")
    return Factor(text, code, inputs, captured, [])


def _as_direct(term: tuple[str, ...] | np.ndarray, numeric: np.ndarray) -> Any:
    """A term that is one plain numeric column becomes its position, to go straight to numpy."""
    match = isinstance(term, tuple) and len(term) == 1 and ALIAS.fullmatch(term[0])
    return np.array([int(match[1])]) if match and numeric[int(match[1])] else term


def _usable_rows(
    frame: pd.DataFrame, columns: list[int], weights: np.ndarray, missing: str
) -> tuple[np.ndarray, list[str]]:
    if len(frame) < MIN_ROWS:
        raise InputError(f"A fit needs at least {MIN_ROWS} rows, but the data has {len(frame)}.")
    wanted = weights != 0
    holes = frame.iloc[:, columns].isna().to_numpy() & wanted[:, None]
    incomplete = holes.any(axis=1) | np.isnan(weights)
    used = wanted & ~incomplete
    notes = [] if wanted.all() else [f"Rows dropped for a weight of zero: {(~wanted).sum()}."]
    advice = ""
    if incomplete.any():
        counts = np.r_[holes.sum(axis=0), np.isnan(weights).sum()]
        labels = [*frame.columns[columns], "sample_weight"]
        worst = f"{labels[counts.argmax()]!r} ({counts.max()} of {wanted.sum()} rows)"
        if missing == "raise":
            raise InputError(f"Values are missing in {worst}. Fill them, or use missing='drop'.")
        notes.append(f"Rows dropped for missing values: {incomplete.sum()}, most in {worst}.")
        advice = f" Most values are missing in {worst}: fill or drop that column."
    if used.sum() < MIN_ROWS:
        raise InputError(
            f"A fit needs at least {MIN_ROWS} usable rows, but {used.sum()} are left.{advice}"
        )
    return used, notes


def _check_levels(factor: Factor, rows: int, implied: bool) -> None:
    count = len(factor.levels or ())
    message = (
        f"{factor.label!r} has {count} levels in {rows} rows, and looks like an "
        "identifier. Drop it "
        f"with '- {quoted(factor.label)}', or name it in the formula to keep it."
    )
    if implied and count >= 10 and 2 * count > rows:
        raise InputError(message)
    if implied and count > 100:
        warnings.warn(message, DataWarning, stacklevel=5)
