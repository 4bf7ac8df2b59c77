"""Finds wrong values in a column that the other columns predict closely.

The gap between such a column and its prediction can matter: the difference of a gross and a tare
weight, or a firm's change from its usual size. A wrong value that is ordinary in its column makes a
vast gap. A few such rows would flatten the slope in any first fit, so they are sought before it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..cells.batches import explained_share
from ..core.matrix import take_columns
from ..core.sample import Sample
from ..core.scales import MAD_TO_SD, mad, quantile, weighted_mean
from .far_rows import numeric_columns
from .settings import SETTINGS

_PROBED_ROWS, _MOST_CONTEXT, _MOST_COLUMNS = 200, 250, 2_000
# These describe a column with its wrong values still in.
_CLOSE = 0.5  # its R-squared with another one
_SMALL_GAPS = 0.55  # their mean size, over that of its values
_LONG_TAILS = 0.68  # a mean absolute value over the sd. It is 0.8 for a normal distribution
_NARROWEST, _WIDEST = 1e-5, 0.4  # in robust scales of the column
_BULK = 2.5  # in robust scales
_LEAST_SLOPE, _REFITS = 0.2, 3


@dataclass(frozen=True)
class Band:
    """The narrow band in which a column lies, about a line in the other columns."""

    column: int
    slopes: np.ndarray  # (columns,)
    constant: float
    width: float  # the robust scale of the gaps

    @property
    def members(self) -> np.ndarray:
        """The columns in which a wrong value would take a row out of the band."""
        return np.append(np.flatnonzero(np.abs(self.slopes) > _LEAST_SLOPE), self.column)

    def predicted(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(X @ self.slopes + self.constant)

    def distance(self, sample: Sample) -> np.ndarray:
        """(rows,), 1 at the edge of the band. Filled and repaired cells widen it."""
        x, predicted = sample.X[:, self.column], self.predicted(sample.X)
        width = self.width * _widening(x, predicted)
        if sample.doubt is not None:
            width += sample.doubt @ np.abs(self.slopes) + sample.doubt[:, self.column]
        if sample.incomplete is not None:
            width[sample.incomplete] = np.inf
        return np.asarray(np.abs(x - predicted) / (SETTINGS.band_reach * width))


def find_bands(sample: Sample, y: np.ndarray) -> list[Band]:
    """The bands whose outside rows are probably wrong. The columns must be robustly scaled.

    `y` is the response on the link's scale.
    """
    context, w = _context(sample.X), sample.counts
    if not (lines := _Lines.robust(take_columns(sample.X, context), w)):
        return []
    slopes, resid, scores = lines.effects(_pulled_in(y - quantile(y, w), w, 4))
    is_narrow = (lines.widths > _NARROWEST) & (lines.widths < _WIDEST)
    candidates = np.flatnonzero(is_narrow & (scores > SETTINGS.band_score))
    found, taken = [], np.zeros(len(y), bool)
    for k in candidates[np.argsort(-scores[candidates], kind="stable")]:
        band = lines.band(k, context, sample.X.shape[1])
        far = band.distance(sample) > 1
        # Every column in one relation has a band, with much the same rows outside it.
        is_new = w @ (far & ~taken) > w @ far / 2
        part = slopes[k] * (lines.gaps[:, k] - lines.middles[k])
        if is_new and _hide_an_effect(far, part, resid + part, w) and lines.are_at_random(far, k):
            found.append(band)
            taken |= far
    return found


@dataclass(frozen=True)
class _Lines:
    """A regression of each of the `own` columns on all the others, under the weights `u`."""

    X: np.ndarray
    w: np.ndarray  # the rows' counts
    u: np.ndarray
    own: np.ndarray
    centre: np.ndarray
    precision: np.ndarray  # the inverse of the centred Gram matrix
    gaps: np.ndarray  # (rows, own), the residuals

    @classmethod
    def of(cls, X: np.ndarray, w: np.ndarray, u: np.ndarray, own: np.ndarray) -> "_Lines":
        Z = X - (centre := u @ X / u.sum())
        gram = (Z.T * u) @ Z
        precision = np.linalg.inv(gram + np.diag(1e-11 * gram.diagonal() + 1e-30))
        gaps = Z @ (precision[:, own] / precision.diagonal()[own])
        return cls(X, w, u, own, centre, precision, gaps)

    @classmethod
    def robust(cls, X: np.ndarray, w: np.ndarray) -> "_Lines | None":
        """Refit the columns whose gaps are small but long-tailed, with less weight on the tails."""
        if X.shape[1] < 2 or not len(numeric := numeric_columns(X)):
            return None
        values = np.abs(take_columns(X, numeric))
        base = w * (4 / values.max(axis=1, initial=4)) ** 4  # no extreme row may steer a line
        lines = cls.of(X, w, base, numeric)
        gaps, shares = np.abs(lines.gaps), w / w.sum()
        sds = np.sqrt(shares @ gaps**2)
        is_small = w @ np.minimum(gaps, 4) < _SMALL_GAPS * (w @ np.minimum(values, 4))
        chosen = is_small & (sds > _NARROWEST) & (shares @ gaps < _LONG_TAILS * sds)
        if not chosen.any():
            return None
        own = numeric[chosen]
        lines = replace(lines, own=own, gaps=lines.gaps[:, chosen])
        for _ in range(_REFITS):
            sizes = lines.sizes / np.where(lines.widths > _NARROWEST, lines.widths, np.inf)
            lines = cls.of(X, w, base / (1 + np.minimum(sizes.max(axis=1) / 3, 1e3) ** 4), own)
        return lines

    @cached_property
    def middles(self) -> np.ndarray:
        return quantile(self.gaps, self.w)

    @cached_property
    def sizes(self) -> np.ndarray:
        values = take_columns(self.X, self.own)
        return np.asarray(np.abs(self.gaps - self.middles) / _widening(values, values - self.gaps))

    @cached_property
    def widths(self) -> np.ndarray:
        return MAD_TO_SD * quantile(self.sizes, self.w)

    def effects(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Regress `y` on all columns. Returns the `own` slopes, the residuals and the t-ratios."""
        u, Z, y = self.u, self.X - self.centre, y - weighted_mean(y, self.u)
        slopes = self.precision @ ((u * y) @ Z)
        resid, spare = y - Z @ slopes, max(u.sum() - len(slopes), 0)
        ratios = np.sqrt(spare * (u @ self.gaps**2) / (u @ resid**2 + 1e-100))
        return slopes[self.own], resid, np.abs(slopes[self.own]) * ratios

    def band(self, k: int, places: np.ndarray, columns: int) -> Band:
        """That of `own[k]`, in a table of so many `columns`, in which X has these `places`."""
        j = self.own[k]
        slopes = -self.precision[j] / self.precision[j, j]
        constant, slopes[j] = self.middles[k] - self.centre @ slopes, 0
        slopes = np.bincount(places, slopes, columns)
        return Band(int(places[j]), slopes, float(constant), float(self.widths[k]))

    def are_at_random(self, far: np.ndarray, k: int) -> bool:
        """Whether no column but `own[k]` tells the `far` rows apart, as some would a true group."""
        n, p = self.X.shape
        by_chance = (5 + 3 * (2 * p) ** 0.5) / n  # three sds of an adjusted R-squared, and a margin
        told = explained_share(far, np.delete(self.X, self.own[k], axis=1))
        return bool(told < max(SETTINGS.band_told, by_chance))


def _hide_an_effect(far: np.ndarray, part: np.ndarray, rest: np.ndarray, w: np.ndarray) -> bool:
    """Whether the `far` rows fail to follow the gaps' `part` in the fit, and so would flatten it.

    `rest` is what the other columns leave of the response. Genuine rows would follow at least about
    as far as those at the edge of the band do.
    """
    inside = w * ~far
    rest, edge = _pulled_in(rest, inside, 3), _BULK * weighted_mean(part**2, inside) ** 0.5
    own, whole = (
        u @ (part * rest) / np.sqrt(u @ part**2 * (u @ rest**2) + 1e-300) for u in (inside, w)
    )
    pull, count = w * far * np.minimum(np.abs(part), 10 * edge), w @ far
    move = weighted_mean(np.sign(part) * rest, pull) * count / (count + SETTINGS.prior_rows / 2)
    return bool(whole < SETTINGS.band_hidden * own and move < SETTINGS.band_followed * edge)


def _pulled_in(values: np.ndarray, w: np.ndarray, scales: float) -> np.ndarray:
    """Responses may have errors too, so each counts for no more than so many robust scales."""
    reach = scales * mad(values, w) or np.inf
    return values.clip(-reach, reach)


def _widening(x: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A band is wider at large values, where the gaps often fan out."""
    return np.asarray(np.sqrt(1 + np.minimum(x**2, predicted**2) / _BULK**2))


def _context(X: np.ndarray) -> np.ndarray:
    """All columns, or in a wide table those that are closest to some other column."""
    n, p = X.shape
    if p <= (most := min(n // 4, _MOST_CONTEXT)):
        return np.arange(p)
    if p > _MOST_COLUMNS:
        return np.arange(0)
    Z = np.tanh(X[:: n // _PROBED_ROWS + 1])
    Z -= Z.mean(axis=0)
    Z /= np.sqrt(np.einsum("ij,ij->j", Z, Z)) + 1e-300
    links = Z.T @ Z
    np.fill_diagonal(links, 0)
    closest = np.square(links, out=links).max(axis=1)
    return np.flatnonzero(closest > max(_CLOSE, np.sort(closest)[-most - 1] + 1e-9))
