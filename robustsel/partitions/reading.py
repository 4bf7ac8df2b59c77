"""One partition's rows as arrays, by the recipe that the drawn sample taught."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..design.checker import offset_of, response_of
from ..design.frames import Table
from ..design.new_rows import whole_design
from ..design.rows import RowCounts
from ..design.spec import DesignSpec, in_range, refuse_non_finite
from ..design.weights import refuse_impossible_weights
from ..exceptions import InputError
from ..families import family_of
from ..formula.columns import Label, is_numeric
from ..formula.factors import UNSEEN, Factor

ROWS = "\0rows"  # in a checksum
Checksum = Counter[Any]  # the number of rows, and each numeric column's sum of squares


def numeric_values(part: pd.DataFrame) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield each numeric column's label and values. All at once, they would be copied."""
    for label, column in part.items():
        if is_numeric(column.dtype):
            yield label, column.to_numpy(float, na_value=np.nan)


def checksum(part: pd.DataFrame) -> Checksum:
    """It does not depend on the order of the rows, nor on how they are partitioned."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = {label: values @ values for label, values in numeric_values(part)}
    return Checksum({ROWS: len(part)} | {k: v if v < np.inf else 0 for k, v in squares.items()})


def refuse_changed_rows(first: Mapping[Any, float], later: Checksum) -> None:
    if not np.allclose([later[label] for label in first], list(first.values()), 1e-9, 0):
        raise InputError(
            "The rows of the Dask frame changed between two passes over it. If it is drawn at "
            "random, give that a seed. If its files are being written, call data.persist() first."
        )


def refuse_other_rows(factors: list[Factor]) -> None:
    for factor in factors:
        if factor.reads_other_rows:
            raise InputError(
                f"{factor.label!r} reads other rows, which may be in another partition. Make it a "
                "column first, as in data.assign(before=data['x'].shift(1))."
            )


@dataclass(frozen=True)
class Needs:
    """What a row must have to be used."""

    columns: list[Label]
    weight: Label | None

    @classmethod
    def of(cls, sources: list[Label], factors: list[Factor], weight: Label | None) -> "Needs":
        columns = [*sources, *(c for factor in factors for c in factor.needs)]
        return cls(list(dict.fromkeys(columns)), weight)

    def weights(self, frame: Table) -> np.ndarray:
        if self.weight is None:
            return np.ones(len(frame))
        weights = frame.readable([self.weight])[:, 0]
        refuse_impossible_weights(weights)
        return weights

    def usable(self, frame: Table) -> tuple[np.ndarray, RowCounts]:
        weights, blank = self.weights(frame), frame.to_pandas().isna().to_numpy()
        holes = {c: blank[:, frame.positions[c]] for c in self.columns}
        holes["sample_weight"] = np.isnan(weights)
        return RowCounts.of(holes, weights)


@dataclass(frozen=True)
class Reader:
    spec: DesignSpec
    needs: Needs
    like: Sample  # without rows, for the meaning of the weights
    is_whole: bool  # the first pass found no row that a fit cannot use

    def __call__(self, part: pd.DataFrame) -> Sample:
        """The rows that a fit can use. A value that none can have is an error, as in memory."""
        spec, frame = self.spec, Table(part)
        if not (self.is_whole or (usable := self.needs.usable(frame)[0]).all()):
            frame = Table(part[usable])
        if not len(frame):
            return self.like
        X, values = whole_design(spec, frame)
        y, offset = response_of(spec, frame), offset_of(spec, frame)
        for k, factor in enumerate(spec.factors):
            if factor.levels is not None and (values[k] == UNSEEN).any():
                raise InputError(f"{factor.label!r} has a level that the first pass did not see.")
        w = self.needs.weights(frame) / self.like.weight_unit
        codes = {term: values[k] for term, (k, _) in spec.factor_terms().items()}
        sample = replace(self.like, X=X, y=y, w=w, offset=offset, codes=codes)
        index, family = frame.index, family_of(spec)
        if not (in_range(X) and in_range(y) and in_range(offset)):
            kept = np.flatnonzero(~self._blank_on_purpose(sample, values))
            sample, index = sample.take(kept), index[kept]
            if not len(kept):
                return self.like
            whole = np.column_stack([sample.X, sample.y, sample.predictor(0, None)])
            refuse_non_finite(whole, [*spec.labels, spec.response, "offset"], index)
        if spec.classes and (sample.y < 0).any():
            raise InputError(
                f"Beside the {len(spec.classes)} classes of the first pass, {spec.response!r} has "
                f"another in row {index[np.argmin(sample.y)]}."
            )
        family.check_response(sample.y, spec.response, index)
        return family.with_offset(replace(sample, offset=None), sample.predictor(0, None))

    def _blank_on_purpose(self, sample: Sample, values: dict[int, np.ndarray]) -> np.ndarray:
        """(rows,), as where a value falls outside the breaks of a ``cut``."""
        spec, blank = self.spec, np.zeros(len(sample.y), bool)
        found = [(factor, values[k]) for k, factor in enumerate(spec.factors)]
        found += [(factor, sample.predictor(0, None)[:, None]) for factor in spec.offsets]
        found += [(spec.outcome, sample.y[:, None])] if spec.outcome else []
        for factor, own in found:
            if factor.reading and factor.reading.makes_blanks:
                blank |= own < 0 if own.ndim == 1 else np.isnan(own).any(axis=1)
        return blank
