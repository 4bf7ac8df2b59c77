"""A formula and a frame become a Design: arrays, row labels and the recipe for new rows."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..exceptions import InputError, _caution, _unknown, _warn
from ..families import FAMILIES, family_of
from ..formula.columns import Label, quoted
from ..formula.factors import PLACES, Columns, Factor, blank_rows
from ..formula.levels import Categorical
from ..formula.terms import check_size
from ..report.summary import listing
from .averages import kept_parts
from .blanks import imputed
from .design import DataOptions, Design, Rows
from .frames import Table, as_table
from .inputs import read_inputs
from .layout import lay_out
from .plan import Plan, plan_design
from .repair import Repair
from .rescaling import with_sources
from .response import (
    NOT_FOLLOW_UP,
    as_read_by,
    as_times,
    coded_ratings,
    family_for,
    on_coded_times,
    prepared,
)
from .row_keys import RowKeys, longest_gap, places, read_times, steps, usual_step
from .rows import RowCounts, refuse_empty, report_fills
from .spec import LARGEST, in_range, refuse_non_finite, refuse_tiny_response
from .weights import as_declared, report_groups, report_weights, row_groups, row_weights

Holes = dict[Label, np.ndarray]  # the blank rows of each column or term


def build_design(
    formula: str,
    data: Any,
    caller: Mapping[str, Any],
    options: DataOptions,
    takes_sparse: bool = False,
    identifiers: list[Label] | None = None,
) -> Design:
    """Evaluate `formula` on `data`, with `caller`'s functions in scope.

    "." leaves out the `identifiers`. By default, those are looked for.
    """
    frame = as_table(data)
    positions, names, impute = frame.positions, list(frame.positions), options.missing == "impute"
    given, named = _by_row_options(options, frame)
    weights = np.ones(len(frame))
    if "sample_weight" in given:
        weights = row_weights(given["sample_weight"], frame.index)
    clusters = row_groups(given["groups"], frame.index) if "groups" in given else None
    crossed = row_groups(given["crossed"], frame.index) if "crossed" in given else None
    times = read_times(given.get("time"), frame.index)
    fatal: Holes = {"sample_weight": np.isnan(weights)}
    fatal |= {} if clusters is None else {"groups": clusters < 0}
    fatal |= {} if crossed is None else {"groups": fatal["groups"] | (crossed < 0)}
    fatal |= {} if times is None else {"time": np.isnan(times)}
    not_in_dot = [positions[label] for label in named.values() if label is not None]
    takes_sparse = takes_sparse and options.allow_sparse and not FAMILIES[options.family].by_class
    plan = plan_design(
        formula, frame, caller, not_in_dot, options.max_cells, takes_sparse, identifiers
    )
    factors, lead = [*plan.leading, *plan.factors.values()], len(plan.leading)
    family = family_for(plan, options)
    if family.has_baseline:
        plan = replace(plan, terms=replace(plan.terms, intercept=True))
    times = None if plan.is_survival else times  # the dates of an index are no follow-up

    sources = [names[j] for j in plan.sources.tolist()]
    direct, holes, finite = _plain_columns(frame, plan, sources)
    undated = plan.sparse and times is not None
    times = None if undated else times
    columns = {c: frame.column(positions[c]) for f in factors for c in f.inputs.values()}
    lags = any(f.lags for f in factors)
    dated = times is not None and "time" not in given
    row_keys = RowKeys(named, dated, longest_gap(clusters, times) if lags else np.inf)
    if lags:
        columns[PLACES] = places(len(frame), clusters, times, row_keys.longest)
    found, used, holes, notes = _evaluate(plan, columns, holes, fatal, weights, options.missing)
    if plan.identifiers:
        notes.append(
            f"Left out as identifiers: {listing(plan.identifiers)}. To keep one, name it in the "
            "formula."
        )
    if undated:
        notes.append(
            _caution("Rows with sparse columns count as independent, whatever their dates.")
        )
    index = frame.index
    if not used.all():
        direct, index, weights = direct[used], index[used], weights[used]

    numbers = lead - plan.absorbed - plan.stratified  # the response and the offsets
    inputs = read_inputs(factors[:numbers] + factors[lead:], columns, sources, used)
    repair = Repair.of(direct, sources, inputs) if options.repair else None
    if repair:
        inputs, notes = replace(inputs, repaired=repair.found), notes + repair.notes
        direct, mended = repair.direct(direct), repair.columns(columns, used)
        found = [f.evaluate(mended, used, learn=True) for f in factors]
    if not used.all():
        found = [replace(value, values=value.values[used]) for value in found]
    weighted, strata = options.sample_weight is not None, None
    if plan.is_survival:
        strata = factors[numbers].learned(found[numbers], weights) if plan.stratified else None
        stratum = strata.encode(found[numbers].values) if strata else np.zeros(len(index))
        found[0], learned = as_times(found[0], stratum, weights, factors[0].label, index)
        classes = None
        notes += on_coded_times(learned, np.asarray(found[0].values), factors[0].label)
    else:
        found[0], classes = as_read_by(family, found[0], factors[0], weighted)
        learned = {} if options.power is None else {"power": np.array([options.power * 1.0])}
        learned |= coded_ratings(family, classes)

    factors = [f.learned(v, weights, k >= numbers) for k, (f, v) in enumerate(zip(factors, found))]
    values = [factor.encode(v.values) for factor, v in zip(factors, found)]
    for factor, column in zip(factors[:numbers], values):
        if factor.width != 1:
            raise InputError(f"{factor.label!r} must be one column.")
        refuse_non_finite(column, [factor.label], index)
    notes += _check_factors(plan, factors[lead:], len(index), options.max_cells)
    contrasts, keys = [v.contrast for v in found[lead:]], list(plan.factors)
    spec = lay_out(formula, factors[0].label, plan.terms, keys, factors[lead:], contrasts, names)
    absorbed = factors[lead - plan.absorbed : lead]
    absorbed = [replace(f, effects=np.zeros(len(f.levels or ()))) for f in absorbed]
    spec = replace(spec, offsets=factors[1:numbers] + absorbed, family=family.name, classes=classes)
    spec = replace(spec, keys=row_keys, outcome=factors[0], sparse=plan.sparse)
    X = spec.assemble(direct, dict(enumerate(values[lead:])), absorb=impute)
    if plan.sparse:
        wrong = (
            np.searchsorted(X.indptr, np.flatnonzero(~(np.abs(X.data) < LARGEST))[:1], "right") - 1
        )
        for j in wrong:
            refuse_non_finite(X[:, [j]].toarray(), [spec.labels[j]], index)
    elif spec.products or not finite:
        excused = np.any([*holes.values()], axis=0)[:, None] & np.isnan(X) if holes else None
        refuse_non_finite(X if excused is None else np.where(excused, 0, X), spec.labels, index)

    codes = {term: values[lead + k] for term, (k, _) in spec.factor_terms().items()}

    offset = np.hstack(values[1:numbers]).sum(axis=1) if numbers > 1 else None
    y = values[0][:, 0].copy()
    family.check_response(y, spec.response, index)
    refuse_tiny_response(y, spec.response)
    if options.time is not None and len(np.unique(y)) == 2:
        notes.append(NOT_FOLLOW_UP)
    declared = family.weight_type(y, options.weight_type) if weighted else None
    w, weight_type = as_declared(weights, declared)
    notes += report_weights(weights, weight_type, index) if weighted else []
    unit = float(weights.sum() / w.sum()) if weighted else 1.0
    doubt = repair.doubt(spec, X, direct, columns, used) if repair else None
    sample = Sample(X, y, w, spec.term_of, spec.intercept, weight_type, unit, doubt)
    learned |= prepared(replace(family, learned=learned), y, w, spec.response)
    sample = replace(sample, family=family.name, codes=codes, learned=learned)
    spec, family = replace(spec, learned=learned, strata=strata), family_of(sample)
    if offset is not None:
        notes += family.check_offset(sample, offset, listing([f.label for f in factors[1:numbers]]))
        sample = family.with_offset(sample, offset)
        refuse_tiny_response(sample.y, spec.response)
        offset = offset if sample.offset is None else None
    if absorbed:
        sample = replace(sample, absorbed=np.column_stack(values[numbers:lead]))
    if clusters is not None:
        sample = replace(sample, groups=clusters[used])
        notes += report_groups(clusters[used])
    if crossed is not None:
        sample = replace(sample, crossed=crossed[used])
        notes += report_groups(crossed[used])
    if times is not None:
        times = times[used]
        step = usual_step(times, sample.groups)
        sample = replace(sample, time=steps(times, sample.groups, step))
        spec = replace(spec, keys=replace(row_keys, step=step))
    if impute:
        notes += report_fills(spec, holes)
        numeric = {*sources, *(c for c, r in zip(inputs.labels, inputs.roles) if r == "number")}
        spec, sample, more = imputed(spec, sample, {c: holes[c] for c in holes if c in numeric})
        notes += more
    sample = with_sources(spec, sample, inputs)
    rows = Rows(sample, index, offset, inputs, times, kept_parts(spec, values[lead:]))
    return Design(spec, rows, used, notes)


def _plain_columns(frame: Table, plan: Plan, labels: list[Label]) -> tuple[Any, Holes, bool]:
    """Read the plain numeric columns. Returns their values, their blanks, and if all are finite."""
    if not plan.sparse:
        direct = frame.numbers(plan.sources)
        if not direct.size or in_range(direct):
            return direct, {}, True
        blank = np.isnan(direct)
        return direct, {labels[k]: blank[:, k] for k in np.flatnonzero(blank.any(axis=0))}, False
    direct, holes = frame.sparse_numbers(plan.sources), Holes()
    places = np.flatnonzero(np.isnan(direct.data))
    for row, k in zip(direct.indices[places], np.searchsorted(direct.indptr, places, "right") - 1):
        holes.setdefault(labels[k], np.zeros(len(frame), bool))[row] = True
    return direct, holes, False


def _by_row_options(
    options: DataOptions, frame: Table
) -> tuple[dict[str, Any], dict[str, Label | None]]:
    """Read the options that have a value for each row. Also returns the columns that they name."""
    values, named = {}, dict[str, Label | None]()
    asked = {option: getattr(options, option) for option in ("sample_weight", "groups", "time")}
    if _names_columns(options.groups, frame):
        if len(options.groups) > 2:
            raise InputError(f"groups takes one or two columns, not {len(options.groups)}.")
        asked |= dict(zip(("groups", "crossed"), options.groups))
    for option, given in asked.items():
        if given is None:
            continue
        values[option], named[option] = given, None
        if isinstance(given, str | int):
            if given not in frame.positions:
                raise _unknown(
                    f"{option.replace('crossed', 'groups')} column", given, frame.positions
                )
            values[option] = frame.column(frame.positions[given]).set_axis(frame.index)
            named[option] = given
    return values, named


def _names_columns(groups: Any, frame: Table) -> bool:
    """Whether `groups` lists columns, and not the group of each row."""
    if not isinstance(groups, list | tuple) or len(groups) in (0, len(frame)):
        return False
    if len(groups) <= 2 and all(isinstance(label, str) for label in groups):
        return True  # a misspelt name then gets its own error
    return all(isinstance(label, str | int) and label in frame.positions for label in groups)


def _evaluate(
    plan: Plan, columns: Columns, direct: Holes, fatal: Holes, weights: np.ndarray, missing: Any
) -> tuple[list[Categorical], np.ndarray, Holes, list[str]]:
    """Evaluate the factors on all rows.

    Returns their values, the rows to use, the blanks in those rows, and notes. A row with one of
    the `fatal` blanks is dropped even if blanks in the plain columns, `direct`, are filled.
    """
    factors, lead = [*plan.leading, *plan.factors.values()], len(plan.leading)
    blanks = {label: blank_rows([column], len(weights)) for label, column in columns.items()}
    of_terms = Holes() if missing == "impute" else fatal
    holes = [fatal] * lead + [of_terms] * len(plan.factors)
    of_terms |= {c: blank | of_terms.get(c, False) for c, blank in direct.items()}
    for factor, own in zip(factors, holes):
        own |= {c: blanks[c] | own.get(c, False) for c in factor.needs}
    wanted, counts = RowCounts.of(fatal, weights)
    counts.refuse_too_few(missing)
    found = [factor.evaluate(columns, wanted, learn=True) for factor in factors]
    for factor, value, own in zip(factors, found, holes):
        if factor.reading:
            blank = blank_rows([value.values], len(wanted))
            unexplained = blank & wanted
            for c in factor.inputs.values():
                own[c] = own.get(c, False) | blank & blanks[c]
                unexplained &= ~blanks[c]
            if factor.reading.makes_blanks:
                own[factor.label] = own.get(factor.label, False) | unexplained
    used, counts = RowCounts.of(fatal, weights)
    counts.refuse_too_few(missing)
    if not np.array_equal(used, wanted):
        found = [factor.evaluate(columns, used, learn=True) for factor in factors]
    left = {label: blank[used] for label, blank in of_terms.items() if blank[used].any()}
    refuse_empty(left)
    return found, used, left, counts.report(missing)


def _check_factors(plan: Plan, factors: list[Factor], rows: int, max_cells: float) -> list[str]:
    """Refuse identifiers and oversized designs, before any dummy is made. Gives notes."""
    notes, widths = [], {}
    for key, factor in zip(plan.factors, factors):
        count = len(factor.levels or ())
        widths[key] = count or factor.width
        if count == 1:
            notes.append(f"{factor.label} has a single level.")
        message = (
            f"{factor.label!r} has {count} levels in {rows} rows, and looks like an identifier. "
            f"Drop it with '- {quoted(factor.label)}', absorb it with '| {quoted(factor.label)}' "
            "at the formula's end, or name it as a term to keep it."
        )
        if key not in plan.named and count >= 10 and 2 * count > rows:
            raise InputError(message)
        if key not in plan.named and count > 100:
            _warn(message)
        elif count > 1_000 and rows * count <= max_cells:
            _warn(f"{count:,} levels are slow as columns. Absorb them: 'y ~ x | {factor.label}'.")
    products = sum(prod(widths[k] for k in t) for t in plan.terms.terms if isinstance(t, tuple))
    check_size(rows, products if plan.sparse else len(plan.sources) + products, max_cells)
    return notes
