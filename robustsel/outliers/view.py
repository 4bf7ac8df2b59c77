"""The design as the outlier model sees it: a few dense, scaled columns, and one summed effect."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..core.sample import Sample
from ..families import family_of
from ..solvers.standardize import StandardizedSample

Effect = tuple[np.ndarray, np.ndarray]  # for each row, its value and its variance


@dataclass(frozen=True)
class SmallEffects:
    """Effects that are too many to be columns, such as those of rare words or of workers."""

    constant: float
    columns: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    slopes: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))  # and their variances
    levels: list[np.ndarray] = field(default_factory=list)  # (2, levels) for each absorbed factor

    @classmethod
    def of_slopes(cls, coef: np.ndarray) -> "SmallEffects":
        """Taken as certain."""
        used = np.flatnonzero(coef)
        return cls(0.0, used, np.array([coef[used], np.zeros(len(used))]))

    def of(self, sample: Sample) -> Effect:
        """For rows that had no part in them."""
        found = np.full((2, len(sample.y)), [[self.constant], [0.0]])
        if len(self.columns):
            X = sample.X[:, self.columns]
            found += [X @ self.slopes[0], X**2 @ self.slopes[1]]
        if sample.absorbed is not None:
            for levels, codes in zip(self.levels, sample.absorbed.T):
                found += levels[:, codes]
        return found[0], found[1]

    def behind(self, data: StandardizedSample) -> "SmallEffects":
        """From slopes of the scaled `data`, those of the same columns in their own units."""
        slopes = self.slopes / data.divisor[self.columns] ** [[1], [2]]
        constant = self.constant - slopes[0] @ data.centre[self.columns]
        return replace(self, constant=float(constant), slopes=slopes)


@dataclass(frozen=True)
class UsualValues:
    """Some columns' usual values in each level of an absorbed factor that has too many for dummies.

    They expose a value that is ordinary in its column, but far off for its level.
    """

    factor: int
    columns: np.ndarray
    values: np.ndarray  # (levels, columns)

    def of(self, sample: Sample) -> np.ndarray:
        """(rows, columns). Where the level may be unseen, a row's own values are the usual ones."""
        assert sample.absorbed is not None
        found = self.values[sample.absorbed[:, self.factor]]
        if sample.incomplete is not None:
            found[sample.incomplete] = sample.X[np.ix_(sample.incomplete, self.columns)]
        return np.asarray(found)


@dataclass(frozen=True)
class View:
    """Its columns are some of the design's, and then those that stand for any absorbed factors."""

    centre: np.ndarray
    divisor: np.ndarray
    offset: float  # taken off the response
    columns: np.ndarray | None = None  # of the design; None for all
    dummies: list[int] = field(default_factory=list)  # the number of levels of each factor
    effects: SmallEffects | None = None
    # A result holds its absorbed levels as offsets. The model was learned without these.
    absorbed: list[np.ndarray] = field(default_factory=list)
    usual: UsualValues | None = None

    @classmethod
    def of(cls, data: StandardizedSample) -> "View":
        return cls(data.centre, data.divisor, data.offset)

    @classmethod
    def unscaled(cls, width: int, columns: np.ndarray | None = None) -> "View":
        return cls(np.zeros(width), np.ones(width), 0.0, columns)

    def in_design(self, slopes: np.ndarray, width: int) -> np.ndarray:
        """Put its columns' `slopes` in their places among the design's `width` columns."""
        return slopes if self.columns is None else np.bincount(self.columns, slopes, width) * 1.0

    def without_levels(self, sample: Sample) -> Sample:
        """New rows as the training rows were, before the absorbed levels became offsets."""
        if not self.absorbed:
            return sample
        assert sample.absorbed is not None
        levels = [effects[codes] for effects, codes in zip(self.absorbed, sample.absorbed.T)]
        return family_of(sample).with_offset(sample, -np.sum(levels, axis=0))

    def __call__(self, sample: Sample) -> Sample:
        """A scaled copy of rows in the data's units."""
        sample = dense_block(sample, self.columns, self.dummies, self.usual)
        X = np.subtract(sample.X, self.centre, order="F")
        X *= 1 / self.divisor
        return replace(sample, X=X.clip(-1e50, 1e50, out=X), y=sample.y - self.offset)

    def behind(self, data: StandardizedSample) -> "View":
        """From the view of the scaled `data`, that of the same rows in their own units."""
        columns = slice(None) if self.columns is None else self.columns
        added = len(self.centre) - len(data.centre[columns])
        centre = np.concatenate([data.centre[columns], np.zeros(added)])
        divisor = np.concatenate([data.divisor[columns], np.ones(added)])
        effects = self.effects.behind(data) if self.effects else None
        return replace(
            self, centre=centre + self.centre * divisor, divisor=self.divisor * divisor,
            offset=self.offset + data.offset, effects=effects,
        )  # fmt: skip


def dense_block(
    sample: Sample, columns: np.ndarray | None, dummies: list[int], usual: UsualValues | None
) -> Sample:
    """These `columns`, and then each absorbed factor's `dummies`, or the `usual` values."""
    sample = (sample if columns is None else sample.columns(columns)).dense()
    if not (dummies or usual):
        return sample
    assert sample.absorbed is not None
    first, factors = sample.term_of.max(initial=-1) + 1, list(zip(sample.absorbed.T, dummies))
    levels = {first + k: codes for k, (codes, count) in enumerate(factors) if count > 1}
    blocks = [codes[:, None] == np.arange(1, count) for codes, count in factors]
    if usual:
        blocks += [column[:, None] for column in usual.of(sample).T]
    X, widths = np.hstack([sample.X, *blocks]), [block.shape[1] for block in blocks]
    doubt, blank = (
        None if cells is None else np.pad(cells, [(0, 0), (0, sum(widths))])
        for cells in (sample.doubt, sample.blank)
    )
    return replace(
        sample, X=np.asfortranarray(X), doubt=doubt, blank=blank,
        term_of=np.r_[sample.term_of, first + np.arange(len(widths)).repeat(widths)],
        codes=sample.codes | levels, intercept=True,
    )  # fmt: skip


def with_effect(sample: Sample, effect: Effect | None) -> Sample:
    """Added to any that it has. Such an effect is only known up to a constant."""
    if effect is None:
        return sample
    value, variance = effect
    if sample.effect is not None and sample.effect_variance is not None:
        value, variance = value + sample.effect, variance + sample.effect_variance
    return replace(sample, effect=value, effect_variance=variance, intercept=True)
