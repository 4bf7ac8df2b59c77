"""Where a column's values can end: at a floor below, and after a long tail above."""

import numpy as np

_FEW = 0.1  # the largest share of a column that can lie below its floor
_NEXT_ROWS = 20  # above a gap, whose spacing says how wide a gap may be
_LEAST_RATIO, _RARE = 2.5, 5.0  # a gap in the logarithm must pass this ratio, and so many spacings
_TAIL_CELLS = 5
# A long tail has so many values in an octave, for each in the one below.
_FASTEST, _SLOWEST = 0.1, 0.6


def floors(X: np.ndarray) -> np.ndarray:
    """(columns,), below which a value of an amount has the wrong sign, or is in another unit.

    No scale shows those, since a skewed column's short side ends near zero anyway.
    """
    found = np.full(X.shape[1], -np.inf)
    for j in np.flatnonzero((X < 0).sum(axis=0) <= _FEW * len(X)):
        values = np.sort(X[np.isfinite(X[:, j]), j])
        if len(values) > _NEXT_ROWS and values[int(_FEW * len(values))] >= 0:
            found[j] = _sign_floor(values)
            rest = values[values >= found[j]]
            # Where zero is a value like any other, so is one near it.
            if rest[0] > 0 and (floor := _unit_floor(rest)) > (0 if found[j] > 0 else rest[0]):
                found[j] = floor
    return found


def _sign_floor(values: np.ndarray) -> float:
    """Negative values, or a few zeros, that lie well apart from the others."""
    found = -np.inf
    for rest, margins in ((values[values >= 0], 1.5), (values[values > 0], 3.0)):
        if len(rest) < (1 - _FEW) * len(values) or rest[0] == rest[-1]:
            break
        steps = np.diff(np.unique(rest)[:4]).mean()
        floor = min(rest[0] - margins * max(rest[len(rest) // 20] - rest[0], steps), 1e-300)
        if values[: len(values) - len(rest)].max(initial=floor - 1) < floor:
            found = max(found, floor)
    return found


def _unit_floor(values: np.ndarray) -> float:
    """The highest gap in the logarithm that is far wider than the spacing above it."""
    logs = np.log(values)
    if len(logs) < 2 * _NEXT_ROWS:
        return -np.inf
    starts = np.arange(int(_FEW * len(logs)) + 1)
    above = logs[starts[:, None] + np.arange(_NEXT_ROWS + 1)]
    spacing = (above[:, -1:] - above[:, :-1]).mean(axis=1)
    # Small whole numbers are tied, and their gaps are wide by nature.
    distinct = np.unique(logs)
    step = np.diff(distinct, append=np.inf)[distinct.searchsorted(logs[starts])]
    needed = np.maximum(np.log(_LEAST_RATIO), np.maximum(_RARE * spacing, 3 * step))
    needed = np.maximum(needed, (logs[int(0.98 * len(logs))] - logs[starts]) / 3)
    wide = np.diff(logs[: len(starts)], prepend=-np.inf) > needed
    last = np.flatnonzero(wide).max(initial=0)
    return float(np.exp(logs[last] - needed[last])) if wide[last] else -np.inf


def tail_end(distances: np.ndarray, first: float) -> float:
    """How far from the middle a tail goes on thinning steadily, from the `first` cell in doubt.

    Errors lie beyond a gap, or in a heap. 0 if there is no such tail.
    """

    def octave(start: float) -> int:
        return int(np.count_nonzero((start <= distances) & (distances < 2 * start)))

    end, last, beyond = first, octave(first / 2), np.count_nonzero(distances >= first)
    if not _TAIL_CELLS <= beyond <= 1.3 * last or last < _FASTEST * octave(first / 4):
        return 0.0
    while 0 < (found := octave(end)) <= _SLOWEST * last + last**0.5 + 1:
        end, last = 2 * end, found
    return end if end > first else 0.0
