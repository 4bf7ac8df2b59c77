"""Prepares the rows from which the outlier model is learned.

They are put in a canonical form, so that the result does not depend on the order of the rows, on
how repeats are written, on rounding noise, or on a factor's reference level.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..cells.imputation import with_whole_levels
from ..core.sample import Sample
from ..core.ties import near_ties_merged
from ..families import family_of
from ..solvers.design_effects import row_worth
from ..solvers.path import Stage
from ..solvers.standardize import StandardizedSample
from .bends import Bends
from .settings import SETTINGS
from .subsets import evenly, level_keys, merged_repeats, spread_rows


@dataclass(frozen=True)
class Recoding:
    """Writes each factor as dummies against its commonest level, and scales the fills' sds."""

    contrasts: dict[int, np.ndarray]  # for each term, (levels, columns)
    divisor: np.ndarray  # (columns,), by which the sample has been scaled
    bends: Bends | None = None

    @classmethod
    def of(cls, sample: Sample, divisor: np.ndarray) -> "Recoding":
        contrasts = {}
        for term, keys in level_keys(sample).items():
            codes, width = sample.codes[term], np.count_nonzero(sample.term_of == term)
            # A filled level has its sds in the user's coding, and so keeps that.
            if codes.min() >= 0 and len(keys) <= width + 1 and sample.intercept:
                shares = np.bincount(codes, sample.counts) / sample.counts.sum()
                others = np.argsort(-keys, kind="stable")[1:]
                contrasts[term] = np.zeros((width + 1, width))
                sds = np.sqrt(np.maximum(shares[others], 1e-12))
                contrasts[term][others, np.arange(len(others))] = 1 / sds
        return cls(contrasts, divisor)

    def __call__(self, sample: Sample) -> Sample:
        sample = with_whole_levels(sample, self.divisor)
        X = sample.X
        if self.bends or self.contrasts:
            X = self.bends(X) if self.bends else X.copy("F")
        for term, contrast in self.contrasts.items():
            X.T[sample.term_of == term] = contrast.T.take(sample.codes[term], axis=1)
        doubt = None if sample.doubt is None else sample.doubt / self.divisor
        if self.bends and doubt is not None:
            doubt[:, self.bends.replaced] = doubt @ np.abs(self.bends.slopes)
        return replace(sample, X=X, doubt=doubt, blank=None)

    def undone(self, sample: Sample, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        """Convert fits on the recoded columns back to the columns of `sample`."""
        if not stages:
            return stages
        intercepts = np.array([stage.intercept for stage in stages])
        coefs = np.array([stage.coef for stage in stages])
        for term, contrast in self.contrasts.items():
            own = np.flatnonzero(sample.term_of == term)
            if coefs[:, own].any():
                levels, rows = np.unique(sample.codes[term], return_index=True)
                A = np.column_stack([np.ones(len(rows)), sample.matrix.columns(own).rows(rows)])
                found = np.linalg.lstsq(A, contrast[levels] @ coefs[:, own].T)[0]
                intercepts, coefs[:, own] = intercepts + found[0], found[1:].T
        if self.bends:
            rise, coefs = self.bends.undone(coefs)
            intercepts = intercepts + rise
        return tuple(replace(s, intercept=a, coef=b) for s, a, b in zip(stages, intercepts, coefs))


@dataclass(frozen=True)
class LearningRows:
    sample: Sample  # distinct rows
    rows: np.ndarray  # (m,), those of the whole sample that they stand for
    places: np.ndarray  # (m,), where each of those is in `sample`
    scale_up: float  # the whole sample's rows for each of those
    distinct: float  # the share of the rows that are no copy of another

    @classmethod
    def of(cls, data: StandardizedSample, recoding: Recoding, also: np.ndarray) -> "LearningRows":
        """All rows, or a subsample of many that has at least the rows `also`."""
        sample = data.sample
        rows, repeats = subsample_rows(sample, also, SETTINGS.rows)
        part = recoding(sample.take(rows))
        y = near_ties_merged(part.y[:, None], 0.6)[:, 0]
        part = replace(part, X=near_ties_merged(part.X), y=y)
        part = part.repeated(repeats)
        order = spread_rows(part, len(rows))
        part, places = part.take(order), np.arange(len(rows))
        measured, distinct = not family_of(part).repeats_by_chance(), 1.0
        if part.weight_type == "frequency":
            part, places = merged_repeats(part)
        if measured:
            # Measurements do not repeat by chance, so copies of a row teach no more than it.
            distinct = min(len(part.y) / part.counts.sum(), 1.0)
            part = replace(part, worth=min(distinct, row_worth(replace(data, sample=part))))
        return cls(part, rows[order], places, len(sample.y) / len(rows), distinct)

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows stand for the given `rows` of the whole sample."""
        found = np.zeros(len(self.sample.y), bool)
        if len(rows):
            found[self.places[np.isin(self.rows, rows)]] = True
        return found


def subsample_rows(sample: Sample, also: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a stratified subsample, and the number of rows that each of its rows stands for.

    A rare class, or rare counts above zero, are kept nearly whole.
    """
    n = len(sample.y)
    if n <= most:
        return np.arange(n), np.ones(n)
    if not (family_of(sample).repeats_by_chance() and _is_lopsided(sample.y)):
        rows = np.union1d(spread_rows(sample, most), also)
        return rows, np.ones(len(rows))
    lowest, shares = sample.y == sample.y.min(), np.zeros(n)
    order = spread_rows(sample, n)
    for stratum in (order[lowest[order]], order[~lowest[order]]):
        size = min(max(most // 2, most - (n - len(stratum))), len(stratum))
        if size:
            shares[evenly(stratum, size)] = len(stratum) / size
    shares[also] = shares[shares > 0].min()
    rows = np.flatnonzero(shares)
    return rows, shares[rows] / shares[rows].min()


def _is_lopsided(y: np.ndarray) -> bool:
    """Whether the response has two values, or most of it has the lowest.

    Among counts, a few zeros are not worth weights that would make each other row pass for many.
    """
    lowest = y == y.min()
    return bool(lowest.mean() > 0.5 or np.ptp(y[~lowest]) == 0)
