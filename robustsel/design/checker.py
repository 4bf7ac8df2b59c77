"""What a fit knows of sound rows, and new rows read into the arrays that it judges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cells.limits import Limits
from ..cells.model import CellModel
from ..core.sample import Sample
from ..exceptions import InputError, _warn
from ..families import family_of
from ..families.law import Law
from ..formula.columns import Label
from ..formula.factors import BLANK, PLACES, UNSEEN, Factor, blank_rows
from ..formula.levels import printed
from ..formula.tokens import alias
from ..outliers.distances import Metric
from ..report.summary import listing
from .frames import Table
from .inputs import Inputs, new_inputs
from .new_rows import new_weights, whole_design
from .response import coded_times
from .spec import LARGEST, DesignSpec


@dataclass(frozen=True)
class Ranges:
    """The limits of the numeric columns that a prediction needs."""

    labels: list[Label]
    limits: Limits

    def beyond(self, frame: Table) -> np.ndarray:
        """(rows, labels), the values that are impossible."""
        return self.limits.beyond(frame.readable(self.labels))

    def warn(self, frame: Table) -> None:
        if (beyond := self.beyond(frame)).any():
            columns = [repr(self.labels[j]) for j in np.flatnonzero(beyond.any(axis=0))]
            rows = np.flatnonzero(beyond.any(axis=1))
            verb = "has" if len(columns) == 1 else "have"
            _warn(
                f"Beside the training rows, {listing(columns)} {verb} an impossible value in "
                f"{len(rows):,} of {len(frame):,} rows, first in row {frame.index[rows[0]]}. Those "
                "predictions can be far off. check(new) says which rows not to trust."
            )


@dataclass(frozen=True)
class NewRows:
    sample: Sample  # with a stand-in for whatever is blank or not finite
    known: np.ndarray  # (rows,), whether the response can be judged
    inputs: Inputs
    unseen: np.ndarray  # (rows,), the column of a level that no training row had, or None


@dataclass(frozen=True)
class Checker:
    law: Law | None  # of a family's quantile residuals
    metric: Metric
    cells: CellModel | None
    ranges: Ranges
    labels: list[Label]  # these three describe the columns of `cells`, as in `Inputs`
    roles: list[str]
    levels: dict[Label, list[str]]
    typical: np.ndarray  # (columns,), the design's medians
    commonest: dict[int, int]  # the level of each term that is one factor
    weight_type: str
    weight_unit: float
    kept: Limits | None  # the range of each of the `labels` in the rows that the fit kept

    def read(self, spec: DesignSpec, frame: Table, selected: np.ndarray) -> NewRows:
        part = spec.only(selected)
        needed = [spec.factors[k] for product in part.products for k in product.factors]
        columns = [*part.sources, *(c for f in (*needed, *spec.offsets) for c in f.inputs.values())]
        if absent := [c for c in columns if c not in frame.positions]:
            raise InputError(f"The new data lacks the column {absent[0]!r}, which the fit uses.")
        X, values = whole_design(spec, frame)
        blank, doubt = ~(np.abs(X) < LARGEST), None
        incomplete = blank.any(axis=1) & (spec.imputer is None)
        known, unseen = ~blank[:, selected].any(axis=1), np.full(len(frame), None)
        if spec.imputer:
            (X, doubt), known = spec.imputer.fill(X, blank), np.ones(len(frame), bool)
        for k, factor in enumerate(spec.factors):
            if factor.levels is not None and (own := values[k] == UNSEEN).any():
                unseen[own] = next(iter(factor.inputs.values()))
                known &= ~own | all(factor is not f for f in needed)
        codes = {
            term: np.where(values[k] < 0, self.commonest.get(term, 0), values[k])
            for term, (k, _) in spec.factor_terms().items()
            if term in self.commonest
        }
        y, offset, w = response_of(spec, frame), offset_of(spec, frame), self._weights(spec, frame)
        known &= np.isfinite(y) & np.isfinite(offset + w)
        incomplete |= pd.notna(unseen) | np.isnan(offset + w)
        offset, w = np.where(np.isfinite(offset), offset, 0), np.where(np.isfinite(w), w, 1)
        X = np.where(np.abs(X) < LARGEST, X, self.typical).copy("F")
        sample = Sample(X, y, w, spec.term_of, spec.intercept, self.weight_type, self.weight_unit)
        sample = replace(sample, doubt=doubt, family=spec.family, codes=codes)
        sample = replace(sample, offset=offset) if spec.offsets else sample
        sample = replace(sample, learned=spec.learned, incomplete=incomplete)
        if spec.absorbed:  # a row of an unseen level is not `known`, so any level will do
            levels = [f.encode(_evaluated(spec, f, frame)).clip(0) for f in spec.absorbed]
            sample = replace(sample, absorbed=np.column_stack(levels))
        inputs = new_inputs(frame, self.labels, self.roles, self.levels)
        return NewRows(sample, known, inputs, unseen)

    def _weights(self, spec: DesignSpec, frame: Table) -> np.ndarray:
        """On the training rows' scale. Only inverse variances must be there."""
        if spec.keys is None or self.weight_type not in ("precision", "relative"):
            return np.ones(len(frame))
        needed = self.weight_type == "precision" and _has_response(spec, frame)
        if needed or spec.keys.columns.get("sample_weight") in frame.positions:
            return new_weights(spec, frame, "check()") / self.weight_unit
        return np.full(len(frame), np.nan if self.weight_type == "precision" else 1.0)


def _outcome(spec: DesignSpec) -> Factor:
    return spec.outcome or Factor(spec.response, alias(0), {alias(0): spec.response}, {}, [])


def _has_response(spec: DesignSpec, frame: Table) -> bool:
    return all(c in frame.positions for c in _outcome(spec).inputs.values())


def _evaluated(spec: DesignSpec, factor: Factor, frame: Table) -> Any:
    columns = {c: frame.column(frame.positions[c]) for c in factor.inputs.values()}
    if spec.keys and factor.lags:
        columns[PLACES] = spec.keys.places(frame)
    return factor.evaluate(columns, np.ones(len(frame), bool)).values


def offset_of(spec: DesignSpec, frame: Table) -> np.ndarray:
    """NaN for an unseen level of an absorbed factor, or an unseen combination of two."""
    found, total = (
        [f.encode(_evaluated(spec, f, frame)) for f in spec.offsets],
        np.zeros(len(frame)),
    )
    for factor, own in zip(spec.offsets, found):
        total += factor.as_offset(own if factor.effects is None else np.where(own < 0, BLANK, own))
    for pair in spec.blocks:
        total[pair.apart(found)] = np.nan
    return total


def strata_of(spec: DesignSpec, frame: Table) -> np.ndarray:
    """Each row's stratum, or a negative number where that is blank or unseen."""
    if spec.strata is None:
        return np.zeros(len(frame), int)
    if absent := [c for c in spec.strata.inputs.values() if c not in frame.positions]:
        raise InputError(f"The new data lacks the column {absent[0]!r}, which gives the strata.")
    return spec.strata.encode(_evaluated(spec, spec.strata, frame))


def response_of(spec: DesignSpec, frame: Table) -> np.ndarray:
    """NaN where it is absent or blank, and -1 for a class that no training row had.

    It is infinite where its transform has no value, as for the logarithm of a negative number.
    """
    factor = _outcome(spec)
    if not _has_response(spec, frame):
        if spec.outcome is None and "(" in str(spec.response):
            _warn(f"This saved model cannot compute {spec.response!r}, so only x is checked.")
        return np.full(len(frame), np.nan)
    if family_of(spec).reads == "times":
        return coded_times(spec.learned, _evaluated(spec, factor, frame), strata_of(spec, frame))
    if not spec.classes:
        values = factor.encode(_evaluated(spec, factor, frame))[:, 0]
        if not factor.reading or factor.reading.makes_blanks:
            return values
        given = [frame.column(frame.positions[c]) for c in factor.inputs.values()]
        return np.where(np.isnan(values) & ~blank_rows(given, len(frame)), -np.inf, values)
    found = _evaluated(spec, factor, frame)
    codes, seen = pd.factorize(found)
    number = {level: k for k, level in enumerate(spec.classes)}
    return np.array([*(number.get(printed(v), -1.0) for v in seen), np.nan], float)[codes]
