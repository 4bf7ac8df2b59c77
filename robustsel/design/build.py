"""A formula and a frame become a Design: arrays, row labels and the recipe for new rows."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf, prod
from typing import Any

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..exceptions import InputError, _number, _unknown, _warn
from ..report.summary import listing
from .factors import Columns, Factor, blank_rows, make_factor
from .frames import Label, as_frame, column_positions, holds_numbers, numbers, plain, quoted
from .layout import lay_out
from .levels import Categorical
from .rows import report_lost_rows, usable_rows
from .spec import DesignSpec, in_range, refuse_non_finite, refuse_tiny_response, take_column
from .syntax import Variable, read_formula
from .terms import check_size, parse_terms
from .tokens import ALIAS, aliased
from .weights import WEIGHT_TYPES, as_declared, row_weights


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
    # These are kept here once the rows themselves are not.
    r_squared: float | None = None  # on all rows
    kept: float | None = None
    bic: float | None = None


@dataclass(frozen=True)
class Rows:
    """The training rows."""

    sample: Sample
    index: pd.Index
    offset: np.ndarray | None = None  # already taken off the sample's response


@dataclass(frozen=True)
class Design:
    spec: DesignSpec
    sample: Sample
    index: pd.Index  # labels of the rows used
    used: np.ndarray  # for each row of the frame, whether it is used
    notes: list[str]
    offset: np.ndarray | None = None

    @property
    def rows(self) -> Rows:
        return Rows(self.sample, self.index, self.offset)

    def overview(self, flagged: int) -> Overview:
        constant = [self.spec.labels[j] for j in np.flatnonzero(~self.sample.varying)]
        notes = self.notes + [f"Constant, so left at 0: {listing(constant)}."] * bool(constant)
        return Overview(len(self.index), len(self.used) - len(self.index), flagged, notes)


def build_design(
    formula: str, data: Any, caller: Mapping[str, Any], options: DataOptions
) -> Design:
    """Evaluate `formula` on `data`, with `caller`'s functions in scope."""
    frame = as_frame(data)
    positions = column_positions(frame)
    names = list(positions)
    numeric = holds_numbers(frame)
    sides = read_formula(formula, positions, lambda j: plain(frame.iloc[:, j]).dtype.kind == "b")

    in_dot = np.ones(len(names), bool)
    in_dot[aliased(sides.response.code)] = False
    weights = options.sample_weight
    if isinstance(weights, str | int):
        if weights not in positions:
            raise _unknown("sample_weight column", weights, names)
        in_dot[positions[weights]] = False
        weights = frame.iloc[:, positions[weights]]
    weights = np.ones(len(frame)) if weights is None else row_weights(weights, frame.index)

    offsets = {} if callable(caller.get("offset")) else _offsets(sides.variables)
    dot = np.flatnonzero(in_dot)
    parsed = parse_terms(sides, dot, numeric, len(frame), options.max_cells, offsets)
    terms = [_as_direct(term, numeric) for term in parsed.terms]
    keys = list(dict.fromkeys(key for term in terms if isinstance(term, tuple) for key in term))
    variables = {key: Variable(key, key) for key in keys} | sides.variables | offsets
    made = {key: make_factor(v, caller, positions, names) for key, v in variables.items()}
    response = make_factor(sides.response, caller, positions, names)
    factors = [response, *(made[key] for key in (*offsets, *keys))]
    sources = np.concatenate([t for t in terms if isinstance(t, np.ndarray)] + [np.empty(0, int)])
    _refuse_both_sides(response, [made[key] for key in keys], sources, positions)
    check_size(len(frame), len(sources), options.max_cells)

    direct = numbers(frame, sources)
    finite = not direct.size or in_range(direct)
    holes: dict[Label, np.ndarray] = {}
    if not finite:
        blank = np.isnan(direct)
        holes = {names[sources[k]]: blank[:, k] for k in np.flatnonzero(blank.any(axis=0))}
    columns = {c: take_column(frame, positions[c]) for f in factors for c in f.inputs.values()}
    found, used, notes = _evaluate(factors, columns, holes, weights, options.missing)
    index, rows = frame.index, int(used.sum())
    if rows < len(frame):
        direct, index, weights = direct[used], index[used], weights[used]

    lead = 1 + len(offsets)  # the response and the offsets are numbers, whatever they hold
    factors = [f.learned(v, weights, k >= lead) for k, (f, v) in enumerate(zip(factors, found))]
    values = [factor.encode(v.values) for factor, v in zip(factors, found)]
    for factor, column in zip(factors[:lead], values):
        if factor.width != 1:
            raise InputError(f"{factor.label!r} must be one column.")
        refuse_non_finite(column, [factor.label], index)
    for key, factor in zip(keys, factors[lead:]):
        if factor.levels is not None:
            _check_levels(factor, rows, implied=key not in sides.variables)
            if len(factor.levels) == 1:
                notes.append(f"{factor.label} has a single level.")

    widths = {key: len(f.levels or ()) or f.width for key, f in zip(keys, factors[lead:])}
    products = sum(prod(widths[key] for key in t) for t in terms if isinstance(t, tuple))
    check_size(rows, len(sources) + products, options.max_cells)
    contrasts, parsed = [v.contrast for v in found[lead:]], replace(parsed, terms=terms)
    spec = lay_out(formula, response.label, parsed, keys, factors[lead:], contrasts, names)
    spec = replace(spec, offsets=factors[1:lead])
    X = spec.assemble(direct, dict(enumerate(values[lead:])))
    if spec.products or not finite:
        refuse_non_finite(X, spec.labels, index)
    offset = np.hstack(values[1:lead]).sum(axis=1) if offsets else None
    y = values[0][:, 0] - (0 if offset is None else offset)
    refuse_tiny_response(y, response.label)
    w, weight_type, weight_notes = as_declared(weights, options.weight_type)
    unit = float(weights.sum() / w.sum())
    sample = Sample(X, y, w, spec.term_of, spec.intercept, weight_type, unit)
    return Design(spec, sample, index, used, notes + weight_notes, offset)


def _offsets(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """The variables that are one call of ``offset``, with that call as a plain ``I``."""
    found = {}
    for key, variable in variables.items():
        call = variable.code.startswith("offset") and ast.parse(variable.code, mode="eval").body
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "offset":
            found[key] = replace(variable, code=variable.code.replace("offset", "I", 1))
    return found


def _refuse_both_sides(
    response: Factor, factors: list[Factor], sources: np.ndarray, positions: dict[Label, int]
) -> None:
    """The response may predict itself from other rows, as in ``y ~ lag(y)``."""
    read = {a for f in factors for a in f.inputs if not (f.reading and a in f.reading.shifted)}
    if all(a in read or positions[column] in sources for a, column in response.inputs.items()):
        raise InputError(
            f"The response {response.label!r} is on both sides of the formula; remove it "
            "from the right."
        )


def _evaluate(
    factors: list[Factor],
    columns: Columns,
    holes: dict[Label, np.ndarray],
    weights: np.ndarray,
    missing: str,
) -> tuple[list[Categorical], np.ndarray, list[str]]:
    """The factors' values on the rows that can be used; those rows; notes on the rest."""
    blanks = {label: column.isna().to_numpy() for label, column in columns.items()}
    holes = holes | {c: blanks[c] for factor in factors for c in factor.needs}
    holes["sample_weight"] = np.isnan(weights) | holes.get("sample_weight", False)
    wanted = usable_rows(holes, weights, missing)
    found = [factor.evaluate(columns, wanted, learn=True) for factor in factors]
    for factor, value in zip(factors, found):
        if factor.reading:
            blank = blank_rows([value.values], len(wanted))
            unexplained = blank & wanted
            for c in factor.inputs.values():
                holes[c] = holes.get(c, False) | blank & blanks[c]
                unexplained &= ~blanks[c]
            if factor.reading.makes_blanks:
                holes[factor.label] = holes.get(factor.label, False) | unexplained
    used = usable_rows(holes, weights, missing)
    if not np.array_equal(used, wanted):
        found = [factor.evaluate(columns, used, learn=True) for factor in factors]
    if not used.all():
        found = [replace(value, values=value.values[used]) for value in found]
    return found, used, report_lost_rows(holes, weights, used)


def _as_direct(term: tuple[str, ...] | np.ndarray, numeric: np.ndarray) -> Any:
    """A term that is one plain numeric column becomes its position, to go straight to numpy."""
    match = isinstance(term, tuple) and len(term) == 1 and ALIAS.fullmatch(term[0])
    return np.array([int(match[1])]) if match and numeric[int(match[1])] else term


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
        _warn(message)
