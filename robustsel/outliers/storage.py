"""The interface through which the outlier model reads dense, sparse or absorbed rows."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.sample import Sample
from ..solvers.standardize import StandardizedSample, standardize_sample
from .learning_rows import subsample_rows
from .view import Effect, SmallEffects, UsualValues, View, dense_block, with_effect

_BLOCK_ROWS = 20_000
_ROWS_OF_A_LEVEL = 20


@dataclass(frozen=True)
class HeldOutFit:
    """A fit of whatever is too large to be dense columns. Each row's part leaves that row out."""

    columns: np.ndarray | None = None  # of the design, that are left to the outlier model
    dummies: list[int] = field(default_factory=list)  # see `View`
    effects: SmallEffects | None = None
    of_rows: Effect | None = None
    usual: UsualValues | None = None


@dataclass(frozen=True)
class DenseBlock:
    """The rows from which the outlier model is learned."""

    data: StandardizedSample  # whose centre and divisor refer to the data's own units
    rows: np.ndarray  # of the storage
    factor: np.ndarray  # (columns,), 0 for those that are known to matter
    view: View  # gives such a block from the storage's own rows


class Storage:
    """Dense rows. Another kind of storage only has to say what its held-out fit is.

    Sums over the rows come from `data.sample.matrix`.
    """

    def __init__(self, data: StandardizedSample, factor: np.ndarray):
        """Columns whose `factor` is 0 are known to matter."""
        self.data, self.factor = data, factor

    def first_fit(self, weigh: Callable[["Storage"], np.ndarray]) -> HeldOutFit | None:
        """Fit what cannot be dense, before any row has a weight. `weigh` can weigh a subset."""
        return None

    def second_fit(self, v: np.ndarray) -> HeldOutFit | None:
        """Refit under the row weights `v`, or return None if the first fit is good enough."""
        return None

    def beside(self, effect: Effect) -> Self:
        """The same rows, with a further part of their linear predictor that is known."""
        other = copy(self)
        other.data = replace(self.data, sample=with_effect(self.data.sample, effect))
        return other

    def block(self, fit: HeldOutFit | None) -> DenseBlock:
        data, sample = self.data, self.data.sample
        # Many rules count the columns, or predict one from the others.
        wanted = np.flatnonzero(sample.varying) if not fit or fit.columns is None else fit.columns
        distinct = _without_copies(sample, self.factor, wanted)
        columns = None if len(distinct) == len(self.factor) else distinct
        if fit is None:
            view, every = View.unscaled(len(distinct), columns), np.arange(len(sample.y))
            return DenseBlock(data.columns(distinct), every, self.factor[distinct], view)
        if fit.usual is None:
            fit = replace(fit, columns=distinct if fit.columns is not None else columns)
        sample = with_effect(sample, fit.of_rows)
        rows, repeats = subsample_rows(sample, self._scarce_rows(fit), _BLOCK_ROWS)
        part = dense_block(sample.take(rows).repeated(repeats), fit.columns, fit.dummies, fit.usual)
        own = standardize_sample(part, True, robust=True, overwrite_x=True)
        view = replace(View.of(own), columns=fit.columns, dummies=fit.dummies, effects=fit.effects)
        view = replace(view, usual=fit.usual)
        whole = view.behind(data)
        own = replace(own, centre=whole.centre, divisor=whole.divisor, offset=whole.offset)
        factor = self.factor if fit.columns is None else self.factor[fit.columns]
        return DenseBlock(own, rows, np.pad(factor, (0, len(own.divisor) - len(factor))), view)

    def _scarce_rows(self, fit: HeldOutFit) -> np.ndarray:
        """Some of each level that an even subsample might miss."""
        sample, found = self.data.sample, [np.empty(0, int)]
        factors = list(sample.codes.values())
        if fit.dummies and sample.absorbed is not None:
            factors += list(sample.absorbed.T)
        for codes in factors if len(sample.y) > _BLOCK_ROWS else ():
            counts = np.bincount(codes + 1)
            for level in np.flatnonzero(counts * _BLOCK_ROWS < _ROWS_OF_A_LEVEL * len(codes)):
                found.append(np.flatnonzero(codes + 1 == level)[:_ROWS_OF_A_LEVEL])
        return np.concatenate(found)


def _without_copies(sample: Sample, factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These `columns` of a scaled sample, less the plain ones that repeat another up to sign.

    Beside an intercept they may differ by a constant too, since sparse columns are not centred.
    """
    # Only columns with equal sums under some irregular contrast need to be compared.
    contrast = np.arange(len(sample.y)) * 0.618034 % 1
    sums = np.abs(sample.matrix.transposed_times(contrast - contrast.mean()))
    order = columns[sums[columns].argsort(kind="stable")]
    is_new = sums[order[1:]] - sums[order[:-1]] > 1e-9 * sums[order[1:]]
    if is_new.all():
        return columns
    sources = [source for source, _ in sample.derived.values() if source is not None]
    may_go, copies = sample.is_plain & ~np.isin(sample.term_of, sources), []
    for own in (own for own in np.split(order, np.flatnonzero(is_new) + 1) if len(own) > 1):
        # The one to keep cannot go, or else is known to matter, or else is first.
        first, *others = own[np.lexsort([own, factor[own] > 0, may_go[own]])]
        x = sample.column(first)
        for j in (j for j in others if may_go[j]):
            for other in (sample.column(j), -sample.column(j)):
                if np.allclose(other - sample.intercept * np.median(other - x), x, 1e-9, 1e-9):
                    copies.append(j)
    return columns[~np.isin(columns, copies)]
