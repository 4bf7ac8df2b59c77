"""Finds cells beyond a wide gap in their column, such as a code of 999."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.matrix import outside
from .detached import bounded, detached_rows
from .settings import SETTINGS

_TAIL_ROWS = 20  # the most from which the weight of a column's tail is estimated
_NO_TAIL = 1e3  # the rate for a group that is known to be no tail
_ORDINARY_SHARES = np.linspace(0.04, 0.96, 7)


@dataclass(frozen=True)
class Isolation:
    """Each column's two tails, taken as Pareto. Arrays of (2, columns) have the lower first."""

    middle: np.ndarray  # (columns,)
    edge: np.ndarray  # (2, columns), the distance from the middle of the last ordinary value
    limit: np.ndarray  # (2, columns), that from which a cell is isolated
    rate: np.ndarray  # (2, columns), the fall of a genuine gap's log chance with its log ratio
    is_code: np.ndarray  # (2, columns), the isolated values are few. Many are a population
    chances: float  # the logarithm of the number of tails in which a gap could have appeared
    ordinary: np.ndarray  # (7, columns), a spread of each column's ordinary values

    @classmethod
    def of(cls, X: np.ndarray, scale_up: float, responses: np.ndarray | None = None) -> "Isolation":
        """Learn the tails from `X`, each of whose rows stands for `scale_up` rows of the table.

        Given the `responses`, it also isolates any detached group, whose cells then count as codes.
        """
        ordered, (n, p) = np.sort(X, axis=0), X.shape
        middle = (ordered[n // 2] + ordered[(n - 1) // 2]) / 2
        most = int(SETTINGS.isolated_share * n)
        # (2, n / 2, columns): each side's distances from the middle, the furthest first.
        tails = np.empty((2, p, n // 2 + 1)).swapaxes(1, 2)  # each column's values stay together
        tails[0], tails[1] = middle - ordered[: n // 2 + 1], ordered[::-1][: n // 2 + 1] - middle
        opposite = tails[::-1, most]  # the other side's share of the range, short of its own codes
        beyond = _rows_beyond_a_gap(tails[:, : most + 1], opposite, (ordered != middle).sum(axis=0))
        is_new = np.diff(tails[:, : most + 1], axis=1) != 0
        values = (is_new & (np.arange(most)[:, None] < beyond[:, None])).sum(axis=1)
        detached = 0 if responses is None else detached_rows(X, responses, tails, opposite)
        beyond = np.maximum(beyond, detached)
        is_detached = detached == np.maximum(beyond, 1)

        edge = np.take_along_axis(tails, beyond[:, None], axis=1)[:, 0]
        reach = edge + edge[::-1]
        limit = edge + SETTINGS.isolation_gap * np.where(
            edge + opposite > 0, edge + opposite, reach
        )
        limit[reach == 0] = np.inf
        rate = _tail_index(tails, beyond, opposite, reach)
        first = np.take_along_axis(tails, beyond[:, None] - 1, axis=1)[:, 0]
        limit[is_detached], rate[is_detached] = ((edge + first) / 2)[is_detached], _NO_TAIL
        places = beyond[0] + np.outer(_ORDINARY_SHARES, n - 1 - beyond.sum(axis=0))
        ordinary = ordered[places.astype(int), np.arange(p)]
        edge = np.where(edge > 0, edge, reach)
        is_code = (values <= SETTINGS.code_values) | is_detached
        return cls(
            middle, edge, limit, rate, is_code, float(np.log(max(p, 1) * scale_up)), ordinary
        )

    def holding_levels(self, X: np.ndarray, cells: np.ndarray, y: np.ndarray) -> "Isolation":
        """Take in each value of these `cells` that is shared by rows with responses of their own.

        Such a value is a level of its column, as 360 months is among shorter loans. Rows with a
        wrong value have responses that are like the others, or that reverse the column's trend.
        """
        edge, least, z = self.edge.copy(), SETTINGS.level_score, bounded(y)
        for j in np.flatnonzero(cells.sum(axis=0) >= SETTINGS.sharing_rows):
            x, own = X[:, j] - self.middle[j], cells[:, j]
            gaps, which, rows = np.unique(x[own], return_inverse=True, return_counts=True)
            if len(gaps) > SETTINGS.code_values:
                continue  # among so many, some would pass by chance
            moves = np.bincount(which, z[own]) / np.sqrt(rows * (1 - rows / len(z)))
            trend = bounded(x[~own]) @ bounded(y[~own]) / np.sum(~own) ** 0.5
            is_level = (np.abs(moves) > least) & (np.sign(moves * gaps) * trend > -least)
            gaps = gaps[is_level & (rows >= SETTINGS.sharing_rows)]
            edge[:, j] = np.maximum(edge[:, j], [-gaps.min(initial=0), gaps.max(initial=0)])
        limit = np.where(edge > self.edge, (1 + SETTINGS.isolation_gap) * edge, self.limit)
        return replace(self, edge=edge, limit=limit)

    def cells(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), whether each cell is isolated."""
        return (self.middle - self.limit[0] > X) | (self.middle + self.limit[1] < X)

    def places(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the isolated cells."""
        return outside(X, self.middle - self.limit[0], self.middle + self.limit[1])

    def surprise(self, X: np.ndarray) -> np.ndarray:
        """(rows,), minus the log probability that a genuine tail has each row's widest gap."""
        (rows, columns), found = self.places(X), np.full(len(X), -np.inf)
        if not len(rows):
            return found
        gaps = X[rows, columns] - self.middle[columns]
        tails = (gaps > 0).astype(int), columns
        surprise = self.rate[tails] * np.log(np.abs(gaps) / self.edge[tails])
        np.maximum.at(found, rows, np.where(self.is_code[tails], surprise, -np.inf))
        return found - self.chances


def _rows_beyond_a_gap(tails: np.ndarray, opposite: np.ndarray, untied: np.ndarray) -> np.ndarray:
    """(2, columns), the number of rows beyond the innermost wide gap of each tail.

    `untied` counts each column's rows that differ from its middle value.
    """
    counts = np.arange(1, tails.shape[1])[:, None]
    ranges = tails[:, 1:] + opposite[:, None]
    wide = (ranges > 0) & (tails[:, :-1] - tails[:, 1:] > SETTINGS.isolation_gap * ranges)
    # Among mostly tied values, the few that differ are the column, and no errors in it.
    wide &= 3 * counts <= untied
    return np.max(wide * counts, axis=1, initial=0)


def _tail_index(
    tails: np.ndarray, beyond: np.ndarray, opposite: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """(2, columns), Hill's (1975) estimate from the values just inside any gap."""
    last = tails.shape[1] - 1
    count = max(min(_TAIL_ROWS, 2 * last // 5), 1)
    places = np.minimum(beyond[:, None] + np.arange(count + 1)[:, None], last)
    inside = np.maximum(np.take_along_axis(tails, places, axis=1) + opposite[:, None] / 2, 0)
    logs = np.log(inside + 0.01 * reach[:, None] + 1e-300)
    return 1 / np.maximum((logs[:, :-1] - logs[:, -1:]).mean(axis=1), 0.1)
