"""The recipe that turns a frame into a design matrix, for training rows and new rows alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..cells.imputation import Imputer
from ..exceptions import InputError
from ..families import FAMILIES
from ..formula.columns import Label
from ..formula.factors import Factor
from .frames import compressed
from .row_keys import RowKeys

SMALLEST, LARGEST = 1e-100, 1e100


@dataclass(frozen=True)
class Product:
    """Adjacent design columns: the row-wise product of some factors, the first varying fastest."""

    start: int
    factors: list[int]
    contrasts: list[np.ndarray | None]


@dataclass(frozen=True)
class Blocks:
    """Two absorbed factors whose levels fall into blocks that no training row joins.

    Each block's effects are only known up to a constant that one factor can pass to the other.
    """

    first: int  # positions among the offsets
    second: int
    of_first: np.ndarray  # (levels,), the number of each one's block
    of_second: np.ndarray

    def apart(self, levels: list[np.ndarray]) -> np.ndarray:
        """(rows,), those whose levels are in different blocks. `levels` is for each offset."""
        a, b = levels[self.first], levels[self.second]
        differ = self.of_first[a.clip(0)] != self.of_second[b.clip(0)]
        return np.asarray(differ & (a >= 0) & (b >= 0))


@dataclass(frozen=True)
class DesignSpec:
    """Column labels, the term of each column, and how to compute each."""

    formula: str
    response: Label
    intercept: bool
    labels: list[Label]
    terms: list[Label]
    term_of: np.ndarray
    direct: np.ndarray  # design columns that are copies of the frame columns with their labels
    sources: list[Label]  # those frame columns
    factors: list[Factor]
    products: list[Product]
    positional: list[Label] | None  # the columns of X, for a model built from arrays
    offsets: list[Factor] = field(default_factory=list)
    imputer: Imputer | None = None
    family: str = "gaussian"
    classes: list[Any] | None = None  # the response's levels that count as 0, 1 and so on
    keys: RowKeys | None = None  # without them, lags follow the rows, and intervals have no weights
    outcome: Factor | None = None  # the response; without it, the column of that name
    sparse: bool = False
    blocks: list[Blocks] = field(default_factory=list)
    learned: dict[str, np.ndarray] = field(default_factory=dict)  # see `Family.prepared`
    strata: Factor | None = None  # whose levels each have their own baseline

    @property
    def absorbed(self) -> list[Factor]:
        """The factors after "|", which are among the `offsets`."""
        return [factor for factor in self.offsets if factor.effects is not None]

    @property
    def intercept_label(self) -> str:
        return "(Intercept)" if "Intercept" in self.labels else "Intercept"

    @property
    def param_labels(self) -> list[Label]:
        return [self.intercept_label, *self.labels] if self.shows_intercept else list(self.labels)

    @property
    def shows_intercept(self) -> bool:
        """Beside a baseline, it only serves the solvers."""
        return self.intercept and not FAMILIES[self.family].has_baseline

    def columns_of(self, name: Label) -> np.ndarray:
        """Those of a term, or else the one with that label."""
        if name in self.terms:
            return np.flatnonzero(self.term_of == self.terms.index(name))
        return np.array([self.labels.index(name)])

    def columns_reading(self, column: Label) -> np.ndarray:
        """Those that are computed from this column of the data."""
        own = {k for k, factor in enumerate(self.factors) if column in factor.inputs.values()}
        terms = [self.term_of[p.start] for p in self.products if own.intersection(p.factors)]
        if column in self.sources:
            terms.append(self.term_of[self.direct[self.sources.index(column)]])
        return np.flatnonzero(np.isin(self.term_of, terms))

    def factor_terms(self) -> dict[int, tuple[int, np.ndarray]]:
        """Map each term that is one factor to that factor, and its columns at each level."""
        found = {}
        for product in self.products:
            term, k = int(self.term_of[product.start]), product.factors[0]
            contrast = product.contrasts[0]
            if self.factors[k].label == self.terms[term] and contrast is not None:
                found[term] = k, contrast
        return found

    def levels(self, term: Label) -> tuple[list[Any], np.ndarray] | None:
        """The levels of a term that is one factor, and the design columns' values at each."""
        found = self.factor_terms().get(self.terms.index(term))
        if found is None:
            return None
        return list(self.factors[found[0]].levels or ()), found[1]

    def only(self, columns: np.ndarray) -> "DesignSpec":
        """This spec without the sources and products that have no part in `columns`."""
        copied = np.flatnonzero(np.isin(self.direct, columns))
        starts = np.sort(np.r_[self.direct, [product.start for product in self.products]])
        needed = set(starts[np.searchsorted(starts, columns, "right") - 1].tolist())
        return replace(
            self,
            direct=self.direct[copied],
            sources=[self.sources[k] for k in copied],
            products=[product for product in self.products if product.start in needed],
        )

    def among(self, copied: np.ndarray) -> tuple["DesignSpec", np.ndarray]:
        """The dense spec of the computed columns and the `copied` ones; and their places here."""
        kept = np.isin(self.direct, copied)
        columns = np.setdiff1d(np.arange(len(self.labels)), self.direct[~kept])
        products = [replace(p, start=int(columns.searchsorted(p.start))) for p in self.products]
        labels, term_of = [self.labels[j] for j in columns], self.term_of[columns]
        own = replace(self, labels=labels, term_of=term_of, products=products, sparse=False)
        sources = [self.sources[k] for k in np.flatnonzero(kept)]
        return replace(
            own, direct=columns.searchsorted(self.direct[kept]), sources=sources
        ), columns

    def assemble(self, direct: Any, values: Mapping[int, np.ndarray], absorb: bool = False) -> Any:
        """Build the design matrix, in Fortran order, from plain columns and factors' values.

        With `absorb`, zero times a blank is zero.
        """
        if sparse.issparse(direct):
            blocks = [compressed(self.block(p, values, absorb)) for p in self.products]
            starts = [p.start + np.arange(b.shape[1]) for p, b in zip(self.products, blocks)]
            order = np.argsort(np.concatenate([self.direct, *starts]))
            return (
                compressed(sparse.hstack([direct, *blocks], "csc")[:, order]) if blocks else direct
            )
        if len(self.direct) == len(self.labels):
            return np.require(direct, requirements=["F", "W", "O"])
        X = np.zeros((len(direct), len(self.labels)), order="F")
        X.T[self.direct] = direct.T
        for product in self.products:
            block = self.block(product, values, absorb)
            X[:, product.start : product.start + block.shape[1]] = block
        return X

    def block(self, product: Product, values: Mapping[int, np.ndarray], absorb: bool) -> np.ndarray:
        """Compute the columns of one product of factors."""
        block = None
        for k, contrast in zip(product.factors, product.contrasts):
            part = values[k]
            if contrast is not None:
                # The rows for an unseen level and for a blank, which are numbered -2 and -1.
                shares, blank = self.factors[k].shares, np.full(contrast.shape[1], np.nan)
                mean = blank if shares is None else shares @ contrast
                part = np.vstack([contrast, mean, blank]).T.take(part, axis=1).T
            if block is None:
                block = part * 1.0 if contrast is None else part
                continue
            left, right = part[:, :, None], block[:, None, :]
            with np.errstate(over="ignore", invalid="ignore"):
                block = left * right
            if absorb:
                block[(left == 0) & np.isnan(right) | np.isnan(left) & (right == 0)] = 0
            block = block.reshape(len(block), block.shape[1] * block.shape[2])
        return np.asarray(block)


def in_range(values: np.ndarray) -> bool:
    """Whether all values are finite, and small enough to square."""
    # One pass settles all but the rarest data.
    flat = values.ravel("K")
    if np.vdot(flat, flat) < LARGEST**2 / 2:
        return True
    return bool(values.min() > -LARGEST and values.max() < LARGEST)


def refuse_non_finite(X: np.ndarray, labels: list[Label], index: pd.Index) -> None:
    if not in_range(X):
        column, row = np.argwhere(~(np.abs(X.T) < LARGEST))[0]
        raise InputError(
            f"{labels[column]!r} is {X[row, column]} in row {index[row]}. Drop such rows, or "
            f"change the term so that it is finite and below {LARGEST:g}."
        )


def refuse_tiny_response(y: np.ndarray, label: Label) -> None:
    if 0 < (size := np.abs(y).max()) < SMALLEST:
        raise InputError(
            f"The response {label!r} is at most {size:g}, and its squares would vanish. Multiply "
            f"it, so that it reaches {SMALLEST:g}."
        )
