"""The arrays that every method is fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .matrix import DenseMatrix, Matrix, SparseMatrix, take_rows

RESPONSE = -1  # in place of a term's number
_BY_ROW = (
    "y", "w", "incomplete", "groups", "crossed", "time", "absorbed", "offset", "repeats", "effect",
    "effect_variance",
)  # fmt: skip
_BY_TERM = "codes", "rescalings", "derived", "coded_curves"


@dataclass(frozen=True)
class Sample:
    """Finite float64 data. `X` is (rows, columns), with no intercept column."""

    X: Any  # in Fortran order, or sparse in compressed columns
    y: np.ndarray
    w: np.ndarray  # positive; their sum is the number of rows that they are worth
    term_of: np.ndarray  # the term of each column, in rising order
    intercept: bool
    weight_type: str = "frequency"  # or "precision", "sampling", or "relative" if unknown
    weight_unit: float = 1.0  # the user's weights are `w` times this
    # These are shaped as X, if any of its cells were filled in or repaired.
    doubt: np.ndarray | None = None  # the sd of the true value about the one in X
    blank: np.ndarray | None = None  # the cells that were filled in
    incomplete: np.ndarray | None = None  # new rows with a stand-in for a blank or an unseen level
    groups: np.ndarray | None = None  # a code for each row's group
    crossed: np.ndarray | None = None  # the same for any second way of grouping
    time: np.ndarray | None = None  # each row's time, in whole steps
    absorbed: np.ndarray | None = None  # (rows, factors), the levels of those after "|"
    worth: float = 1.0  # the share of an independent observation that each one counts as
    family: str = "gaussian"
    learned: dict[str, np.ndarray] = field(default_factory=dict)  # see `Family.prepared`
    offset: np.ndarray | None = None  # on the link's scale. Least squares takes it off y instead
    repeats: np.ndarray | None = None  # in a subsample, the rows that each stands for; also in `w`
    # Only the outlier model has these: a part of the linear predictor that other rows predict, such
    # as the effect of the row's level, and its variance. Under least squares that variance is
    # relative to the noise's.
    effect: np.ndarray | None = None
    effect_variance: np.ndarray | None = None
    # For each term that is one factor, the number of each row's level, or -1 where it was blank.
    codes: dict[int, np.ndarray] = field(default_factory=dict)
    # For a term or response such as scale(x), the shift and factor that turn it back.
    rescalings: dict[int, tuple[float, float]] = field(default_factory=dict)
    # For a term such as bs(x), I(x^2) or x:g, any term that shows x. If that is itself, it also has
    # a line for each such number: a shift, and the factors of its columns, that give it.
    derived: dict[int, tuple[int | None, np.ndarray]] = field(default_factory=dict)
    # For a term such as bs(x), the (codes, columns) that it has where x is a code such as 999.
    coded_curves: dict[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def matrix(self) -> Matrix:
        return SparseMatrix(self.X) if self.is_sparse else DenseMatrix(self.X)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    def dense(self) -> "Sample":
        return replace(self, X=self.X.toarray("F")) if self.is_sparse else self

    def column(self, j: int) -> np.ndarray:
        """(rows,), one column of X, dense whatever the storage."""
        return np.asarray(self.X[:, [j]].toarray()[:, 0] if self.is_sparse else self.X[:, j])

    @property
    def counts(self) -> np.ndarray:
        """How many observations each row is."""
        counts = self.w
        if self.weight_type != "frequency":
            counts = np.ones(len(self.w)) if self.repeats is None else self.repeats
        return counts if self.worth == 1 else counts * self.worth

    @property
    def units(self) -> np.ndarray:
        """Each row's independent unit, numbered from 0: its cluster, or else itself."""
        if self.groups is None:
            return np.arange(len(self.y))
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def clusterings(self) -> list[np.ndarray]:
        """For each way of grouping the rows, their groups, numbered from 0."""
        ways = [codes for codes in (self.groups, self.crossed) if codes is not None]
        return [np.unique(codes, return_inverse=True)[1] for codes in ways]

    @property
    def is_plain(self) -> np.ndarray:
        """(columns,), those that are a term by themselves, and neither a factor nor derived."""
        widths = np.bincount(self.term_of, minlength=max([*self.derived, *self.codes, 0]) + 1)
        widths[[*self.derived, *self.codes]] = 0
        return widths[self.term_of] == 1

    @property
    def leading(self) -> int:
        """How many features a pilot has before the columns: any intercept, and any `effect`."""
        return self.intercept + (self.effect is not None)

    @property
    def is_dependent(self) -> bool:
        """Whether rows may share their noise."""
        return self.groups is not None or self.time is not None

    def take(self, rows: np.ndarray | slice) -> "Sample":
        cells: dict[str, Any] = {
            name: values[rows] if isinstance(rows, slice) else take_rows(values, rows)
            for name, values in self._by_cell.items()
        }
        cells |= {k: values[rows] for k in _BY_ROW if (values := getattr(self, k)) is not None}
        codes = {term: levels[rows] for term, levels in self.codes.items()}
        return replace(self, codes=codes, **cells)

    def repeated(self, repeats: np.ndarray) -> "Sample":
        """Return a subsample in which each row stands for `repeats` rows of the table."""
        if repeats.max() == 1:
            return self
        every = repeats if self.repeats is None else self.repeats * repeats
        return replace(self, repeats=every, w=self.w * repeats)

    def predictor(self, intercept: Any, coef: np.ndarray | None) -> np.ndarray:
        """Compute the linear predictor, including any offset.

        If there is an intercept for each class, the result has a column for each.
        """
        shape = len(self.y), *np.shape(intercept)
        eta = np.zeros(shape) if coef is None else self.matrix.times(coef)
        return eta + (intercept if self.offset is None else intercept + self.offset)

    def plus_offset(self, eta: np.ndarray) -> np.ndarray:
        return eta if self.offset is None else eta + self.offset

    def columns(self, columns: np.ndarray | slice) -> "Sample":
        cells = {name: values.T[columns].T for name, values in self._by_cell.items()}
        term_of = self.term_of[columns]

        def whole(by_term: dict[int, Any]) -> dict[int, Any]:
            """What is known of a term no longer holds for only some of its columns."""
            return {
                term: known
                for term, known in by_term.items()
                if np.count_nonzero(term_of == term) == np.count_nonzero(self.term_of == term)
            }

        by_term: dict[str, Any] = {name: whole(getattr(self, name)) for name in _BY_TERM}
        return replace(self, term_of=term_of, **by_term, **cells)

    @property
    def _by_cell(self) -> dict[str, Any]:
        return {k: v for k in ("X", "doubt", "blank") if (v := getattr(self, k)) is not None}

    def precision(self, slopes: np.ndarray, scale: float) -> np.ndarray:
        """Compute the share of each row's residual variance that is noise.

        The rest is due to its filled or repaired cells. The `slopes` are in the data's units.
        """
        if self.doubt is None:
            return np.ones(len(self.y))
        used = np.flatnonzero(slopes)
        added = self.doubt[:, used] * (slopes[used] / scale)
        return 1 / (1 + np.einsum("ij,ij->i", added, added))

    @cached_property
    def varying(self) -> np.ndarray:
        """Which columns are more than a multiple of the intercept, up to rounding."""
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        if self.is_sparse:
            low, high = low.toarray().ravel(), high.toarray().ravel()
        size = np.maximum(-low, high)
        return high - low > 1e-15 * size if self.intercept else size > 0
