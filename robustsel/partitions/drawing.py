"""The first pass: counts, and a sample that holds every level and each column's range."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.parallel import Executor
from ..design.build import build_design
from ..design.design import DataOptions, Design
from ..design.frames import Table
from ..design.identifiers import identifiers
from ..design.plan import plan_design
from ..design.rows import RowCounts
from ..exceptions import InputError, _caution, _unknown
from ..families import FAMILIES
from ..formula.columns import Label, quoted
from ..formula.factors import Factor
from .passes import one_pass
from .reading import ROWS, Checksum, Needs, checksum, numeric_values, refuse_other_rows

DRAWN_ROWS = 20_000
MOST_COLUMNS = 2_000  # a pass sends their square from each partition
_ROWS_OF_A_LEVEL = 20
_UNEVEN = 4  # a partition offers this many times its part of the sample, if all are of one size


@dataclass(frozen=True)
class DrawnDesign(Design):
    """Its rows are a sample of `data`."""

    data: Any  # the Dask frame, with only the columns that are read
    needs: Needs
    counts: RowCounts
    at_random: np.ndarray  # (rows,), those that are not only there for a level or a range
    checksum: Mapping[Any, float]
    partitioned = True


@dataclass(frozen=True)
class _Drawn:
    rows: pd.DataFrame
    keys: np.ndarray  # random. The lowest are drawn, so that samples can be merged
    counts: RowCounts
    checksum: Checksum
    whole_below: float  # no row with a lower key was dropped before the first merge


@dataclass(frozen=True)
class _Drawer:
    needs: Needs
    factors: list[Factor]
    implied: list[Label]  # the columns that only "." brings in

    def identifiers(self, frame: Table) -> list[Label]:
        among = np.array([frame.positions[c] for c in self.implied if c in frame.positions], int)
        return [list(frame.positions)[j] for j in identifiers(frame, among)]

    def draw(self, data: Any, executor: Executor) -> _Drawn:
        """Draw in one pass, or in two if a few partitions hold most of the rows."""
        size = min(_UNEVEN * DRAWN_ROWS // data.npartitions + 100, DRAWN_ROWS)
        drawn = one_pass(data, partial(self._offer, size), self._merge, executor, "sample")
        if np.sum(drawn.keys < drawn.whole_below) >= min(DRAWN_ROWS, drawn.counts.used):
            return drawn
        return one_pass(data, partial(self._offer, DRAWN_ROWS), self._merge, executor, "sample")

    def _offer(self, size: int, part: pd.DataFrame, number: int) -> _Drawn:
        usable, counts = self.needs.usable(Table(part))
        keys = np.random.default_rng(number).random(len(part))
        rows, keys = (part, keys) if usable.all() else (part[usable], keys[usable])
        cut = _cut(keys, size)
        return _Drawn(*self._thinned(rows, keys, cut), counts, checksum(part), cut)

    def _merge(self, parts: list[_Drawn]) -> _Drawn:
        from dask.dataframe.dispatch import concat  # unlike pandas', it joins lists of categories

        # An empty partition's columns can have other types.
        first, *rest = parts
        rows = concat([own.rows for own in parts if len(own.keys)] or [first.rows], uniform=True)
        keys = np.concatenate([own.keys for own in parts])
        return _Drawn(
            *self._thinned(rows, keys, _cut(keys, DRAWN_ROWS)),
            sum((own.counts for own in rest), first.counts),
            sum((own.checksum for own in rest), first.checksum),
            min(own.whole_below for own in parts),
        )

    def _thinned(
        self, rows: pd.DataFrame, keys: np.ndarray, cut: float
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Keep the rows with keys below the `cut`, each column's ends, and some of each level."""
        frame, wanted = Table(rows), keys < cut
        if not len(keys):
            return rows, keys
        for _, values in numeric_values(rows):
            values = values.copy()  # argmin and argmax would each copy a read-only array
            wanted[values.argmin()] = wanted[values.argmax()] = True
        # Among a few rows, a large factor can look like an identifier. But then all are kept.
        skipped = self.implied if wanted.all() else self.identifiers(Table(rows.iloc[:DRAWN_ROWS]))
        for factor in (f for f in self.factors if f.label not in skipped):
            for codes in _level_codes(factor, frame):
                scarce = np.bincount(codes[wanted], minlength=codes.max() + 1) < _ROWS_OF_A_LEVEL
                if len(own := np.flatnonzero(scarce[codes])):
                    ranks = pd.Series(keys[own]).groupby(codes[own]).rank().to_numpy()
                    wanted[own[ranks <= _ROWS_OF_A_LEVEL]] = True
        return rows[wanted], keys[wanted]


def _cut(keys: np.ndarray, count: int) -> float:
    """The key that has `count` others below it, or infinity if there are too few."""
    return float(np.partition(keys, count)[count]) if len(keys) > count else np.inf


def _level_codes(factor: Factor, frame: Table) -> list[np.ndarray]:
    """Those of a factor that has levels; or of its inputs, if these rows cannot compute it."""
    columns = {c: frame.column(frame.positions[c]) for c in factor.inputs.values()}
    own = replace(factor, transforms=copy.deepcopy(factor.transforms), orders={})
    try:
        values = own.evaluate(columns, np.ones(len(frame), bool), learn=True).values
    except InputError:  # as when they lack the level that relevel() names
        found = [pd.factorize(values)[0] + 1 for values in columns.values()]
        return [codes for codes in found if codes.max() <= MOST_COLUMNS]
    if values.ndim == 2 or values.dtype == float:
        return []
    codes = pd.factorize(values)[0] + 1
    if codes.max() > MOST_COLUMNS:
        raise InputError(
            f"{factor.label!r} has over {MOST_COLUMNS:,} levels, too many for a Dask frame. Drop "
            f"it with '- {quoted(factor.label)}', or pool its levels."
        )
    return [codes]


def draw_design(
    formula: str, data: Any, caller: Mapping[str, Any], options: DataOptions, executor: Executor
) -> DrawnDesign:
    """As `build_design`, on a sample of the Dask frame `data`."""
    if FAMILIES[options.family].by_class:
        raise InputError(
            "family='multinomial' needs the rows in memory, as in data.sample(frac=0.01).compute()."
        )
    empty = Table(data._meta)
    positions, weight = empty.positions, _weight_column(options, empty)
    not_in_dot = [] if weight is None else [positions[weight]]

    def planned(identifiers: list[Label]) -> tuple[_Drawer, Any]:
        """With the frame of just the columns that are read."""
        plan = plan_design(
            formula, empty, caller, not_in_dot, options.max_cells, False, identifiers
        )
        if plan.absorbed:
            raise InputError("A Dask frame cannot absorb the factors after '|'. Add them as terms.")
        if plan.is_survival:
            raise InputError("Surv() needs the rows in memory, since each risk set spans them all.")
        factors = [*plan.leading, *plan.factors.values()]
        refuse_other_rows(factors)
        _refuse_width(len(plan.sources))
        sources = np.array(list(positions), object)[plan.sources].tolist()
        read = {*sources, *(c for factor in factors for c in factor.inputs.values())}
        columns = sorted({*(positions[c] for c in read), *not_in_dot})
        drawer = _Drawer(Needs.of(sources, factors, weight), factors, plan.implied)
        return drawer, data[data.columns[columns].tolist()]

    drawer, narrow = planned([])
    drawn = drawer.draw(narrow, executor)
    if left_out := drawer.identifiers(Table(drawn.rows)):
        drawer, narrow = planned(left_out)
        if any(drawn.counts.blanks[label] for label in left_out):  # those cost no row after all
            drawn = drawer.draw(narrow, executor)
    drawn.counts.refuse_too_few(options.missing)
    # The formula may name columns that it does not read, as in ". - id".
    rows = drawn.rows.reindex(columns=data.columns)
    rows.index = rows.index.astype(object)  # dates in a sample are no timeline
    design = build_design(formula, rows, caller, options, identifiers=left_out)
    _refuse_width(len(design.spec.labels))
    _refuse_summaries(design, Table(rows))
    notes = drawn.counts.report(options.missing)
    notes += [
        note for note in design.notes if not note.startswith(("Rows dropped", "Missing values"))
    ]
    if isinstance(empty.index, pd.DatetimeIndex | pd.PeriodIndex):
        notes.append(
            _caution("The rows of a Dask frame count as independent, whatever their dates.")
        )
    at_random = (drawn.keys < _cut(drawn.keys, DRAWN_ROWS))[design.used]
    checked = {c: drawn.checksum[c] for c in [ROWS, *narrow.columns] if c in drawn.checksum}
    return DrawnDesign(
        design.spec, design.rows, design.used, notes, narrow, drawer.needs, drawn.counts, at_random,
        checked,
    )  # fmt: skip


def _weight_column(options: DataOptions, frame: Table) -> Label | None:
    """Refuses the options that need the rows together."""
    given = {
        "groups": options.groups is not None,
        "time": options.time is not None,
        "repair": options.repair,
        "missing='impute'": options.missing == "impute",
    }
    for name, is_given in given.items():
        if is_given:
            raise InputError(
                f"{name} needs the rows in memory, as in data.sample(frac=0.01).compute(). A Dask "
                "frame takes family, sample_weight, and missing='drop' or 'raise'."
            )
    weight: Label | None = options.sample_weight
    if weight is not None and not isinstance(weight, str | int):
        raise InputError("With a Dask frame, sample_weight must be the name of a column.")
    if weight is not None and weight not in frame.positions:
        raise _unknown("sample_weight column", weight, frame.positions)
    return weight


def _refuse_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"A Dask frame takes up to {MOST_COLUMNS:,} design columns, not {columns:,}. For more, "
            "use sparse columns in memory."
        )


def _refuse_summaries(design: Design, frame: Table) -> None:
    """A term such as ``x - x.mean()`` would mean something else in each partition."""
    spec, third = design.spec, len(frame) // 3 + 1
    for factor in [*spec.factors, *spec.offsets, *filter(None, [spec.outcome])]:
        if not factor.reading:
            continue
        columns = {c: frame.column(frame.positions[c]) for c in factor.inputs.values()}
        whole = factor.evaluate(columns, np.ones(len(frame), bool)).values
        summed = any(t.kind == "summary" and t.state for t in factor.transforms)
        for rows in (np.arange(third), np.arange(len(frame))[:-third:-1]):
            own = {c: values.iloc[rows].reset_index(drop=True) for c, values in columns.items()}
            part = factor.evaluate(own, np.ones(len(rows), bool)).values
            if summed or not _same(np.asarray(whole)[rows], np.asarray(part)):
                raise InputError(
                    f"{factor.label!r} depends on other rows, which may be in another "
                    "partition. Compute it as a column first, or use center() or scale()."
                )


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    if a.dtype == b.dtype == float:
        return np.allclose(a, b, 1e-9, 1e-12 * np.abs(a[np.isfinite(a)]).max(initial=0), True)
    return bool(np.all(a.astype(str) == b.astype(str)))
