"""Cells beyond a wide gap in their column, as a missing-value code is. The response has no say."""

from dataclasses import dataclass

import numpy as np

from .settings import SETTINGS

_TAIL_ROWS = 20  # the most from which the weight of a column's tail is estimated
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
    def of(cls, X: np.ndarray, scale_up: float) -> "Isolation":
        """From `X`, each of whose rows stands for `scale_up` of the whole sample."""
        ordered, (n, p) = np.sort(X, axis=0), X.shape
        middle = (ordered[n // 2] + ordered[(n - 1) // 2]) / 2
        most = int(SETTINGS.isolated_share * n)
        tails = np.array([middle - ordered, ordered[::-1] - middle])[:, : n // 2 + 1]
        # The far side counts towards the range, but its own codes must not.
        opposite = tails[::-1, most]
        beyond = np.zeros((2, p), int)
        if most:
            inner = tails[:, 1 : most + 1]
            wide = tails[:, :most] - inner > SETTINGS.isolation_gap * (inner + opposite[:, None])
            # Among mostly tied values, the few that differ are the column, and no errors in it.
            untied = (ordered != middle).sum(axis=0)
            wide &= 3 * np.arange(1, most + 1)[:, None] <= untied
            wide &= inner + opposite[:, None] > 0
            beyond = np.where(wide.any(axis=1), most - wide[:, ::-1].argmax(axis=1), 0)

        # Hill's (1975) estimate of the tail's index, from the values just inside the gap.
        count = max(min(_TAIL_ROWS, n // 5), 1)
        places = np.minimum(beyond[:, None] + np.arange(count + 1)[:, None], n // 2)
        inside = np.take_along_axis(tails, places, axis=1) + opposite[:, None] / 2
        edge = np.take_along_axis(tails, beyond[:, None], axis=1)[:, 0]
        reach = edge + edge[::-1]
        logs = np.log(np.maximum(inside, 0) + 0.01 * reach[:, None] + 1e-300)
        index = 1 / np.maximum((logs[:, :-1] - logs[:, -1:]).mean(axis=1), 0.1)
        limit = edge + SETTINGS.isolation_gap * (edge + opposite)
        edge = np.where(edge > 0, edge, reach)
        limit = np.where(
            limit > 0, limit, np.where(reach > 0, SETTINGS.isolation_gap * reach, np.inf)
        )
        is_new = np.diff(tails[:, : most + 1], axis=1) != 0
        values = (is_new & (np.arange(most)[:, None] < beyond[:, None])).sum(axis=1)
        is_code = values <= SETTINGS.code_values
        chances = np.log(max(p, 1) * scale_up)
        ordinary = ordered[
            (beyond[0] + np.outer(_ORDINARY_SHARES, n - 1 - beyond.sum(axis=0))).astype(int),
            np.arange(p),
        ]
        return cls(middle, edge, limit, index, is_code, float(chances), ordinary)

    def cells(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), whether each cell is isolated."""
        return (self.middle - self.limit[0] > X) | (self.middle + self.limit[1] < X)

    def surprise(self, X: np.ndarray) -> np.ndarray:
        """(rows,), minus the log chance that some genuine tail would have each row's widest gap."""
        rows, columns = np.nonzero(self.cells(X))
        gaps = X[rows, columns] - self.middle[columns]
        tails = (gaps > 0).astype(int), columns
        found = np.full(len(X), -np.inf)
        surprise = self.rate[tails] * np.log(np.abs(gaps) / self.edge[tails])
        np.maximum.at(found, rows, np.where(self.is_code[tails], surprise, -np.inf))
        return found - self.chances
