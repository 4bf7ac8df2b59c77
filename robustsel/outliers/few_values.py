"""Values that many responses share, as in a rating or at a limit. Errors hardly ever hit one."""

from dataclasses import dataclass, field

import numpy as np

from ..core.scales import quantile
from .settings import SETTINGS

NO_ERROR = 30.0  # how far the log density of errors falls where there are none
_MOST_STEPS = 30  # of a grid, in a small gap between its values
_ON_GRID = 0.02  # in steps. Single precision, or few digits, move a value that far off its grid


@dataclass(frozen=True)
class FewValues:
    values: np.ndarray = field(default_factory=lambda: np.zeros(0))  # rising
    step: float = 0.0  # that the response is rounded to, if it is
    origin: float = 0.0  # a value on that grid

    @classmethod
    def of(cls, y: np.ndarray, w: np.ndarray) -> "FewValues":
        """The values that many rows share and their next neighbours, if those are most rows.

        A code such as 9 or 99 is shared too, but it does not continue the steps between the others.
        Among many values, only the heaps count.
        """
        values, which = np.unique(y, return_inverse=True)
        rows = np.bincount(which, w)
        shared = rows >= max(SETTINGS.sharing_rows, SETTINGS.sharing_share * w.sum())
        if (
            not 2 <= shared.sum() <= SETTINGS.few_values
            or rows @ shared < SETTINGS.scale_share * w.sum()
        ):
            # Two heaps lie on many grids, so their say is limited by the next commonest value's.
            says = np.minimum(rows, SETTINGS.heap_peak * np.sort(rows)[-3:][0])
            origin = values[rows.argmax()]
            return cls(_heaps(values, rows), _rounding_step(values, says, origin), origin)
        step = np.diff(values[shared]).min()
        steps = (values - values[shared][0]) / step
        wanted = shared | (np.abs(steps - steps.round()) < 1e-4) & (np.abs(steps) < 1e6)
        values, rows, shared = values[wanted], rows[wanted], shared[wanted]
        middle = int(np.searchsorted(rows.cumsum(), rows.sum() / 2))
        low = _in_step(-values[::-1], shared[::-1], len(values) - 1 - middle)
        high = _in_step(values, shared, middle)
        return cls(values[len(values) - low : high], step, values[middle])

    def is_off_grid(self, y: np.ndarray) -> np.ndarray:
        if not self.step:
            return np.zeros(len(y), bool)
        return np.asarray(~(_are_whole((y - self.origin) / self.step) | self.holds(y)))

    def holds(self, y: np.ndarray) -> np.ndarray:
        near = 1e-6 * self.step + 1e-12 * np.abs(self.values).max(initial=0)
        first = self.values.searchsorted(y - near)
        return np.asarray(self.values.searchsorted(y + near, "right") > first)


def _are_whole(steps: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(steps - steps.round()) < _ON_GRID) & (np.abs(steps) < 1e9))


def _heaps(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values that hold many `rows`, as zero or a limit can, and that no gap sets apart."""
    heaps = rows >= max(SETTINGS.heap_share * rows.sum(), 2 * SETTINGS.sharing_rows)
    if not heaps.any() or heaps.all():
        return values[:0]
    others, w = values[~heaps], rows[~heaps]
    low, middle, high = (quantile(others, w, share) for share in (0.05, 0.5, 0.8))
    reach = 1.5 * max(middle - low, high - middle)
    return values[heaps & (low - reach <= values) & (values <= high + 2 * reach)]


def _rounding_step(values: np.ndarray, rows: np.ndarray, origin: float) -> float:
    """The step of the coarsest grid through `origin` with most `rows`, or 0. The `values` rise."""
    if len(values) < 4:
        return 0.0
    gaps = np.sort(np.diff(values))
    alike = gaps.searchsorted(gaps * (1 + 1e-3), "right") - np.arange(len(gaps))
    if alike.max() <= 2 and len(values) < 10:  # so few values lie on some grid by chance
        return 0.0
    # Where the values are sparse on their grid, even a common or a small gap is several steps.
    common = gaps[alike.argmax() :][: alike.max()].mean()
    tried = np.outer([common, gaps[len(gaps) // 10]], 1 / np.arange(1, _MOST_STEPS)).ravel()
    # A gap is inexact in single precision, and many steps would add that up.
    tried = np.append(tried, 10 ** np.log10(tried[:: _MOST_STEPS // 2]).round())
    some = slice(None, None, len(values) // 100 + 1)
    on_grid = _are_whole((distances := values[some] - origin) / tried[:, None])
    shares = on_grid @ rows[some] / rows[some].sum()
    # Half of the values on a grid also lie on one that is twice as coarse.
    tried *= shares > max(SETTINGS.scale_share, 0.8 * shares.max())
    if not (step := tried.max()):
        return 0.0
    # The whole span of the values on the grid gives its step more exactly than one gap does.
    span = np.ptp(distances[on_grid[tried.argmax()]])
    return float(span / round(span / step) if span > step / 2 else step)


def _in_step(values: np.ndarray, shared: np.ndarray, start: int) -> int:
    """How many of the rising `values` come before the first leap after `start`.

    Steps between `shared` values may grow steadily, as doses do. Once the values are no longer
    shared, they are a tail, and a shared one beyond that is a heap of errors.
    """
    gaps, common = np.diff(values), np.flatnonzero(shared)
    for k in range(start, len(gaps)):
        if k == 0:
            expected = gaps[1] if len(gaps) > 1 else np.inf
        elif shared[k + 1]:
            growth = gaps[k - 1] / gaps[k - 2] if k > 1 else 1.0
            ratio = values[k] / values[k - 1] if values[k - 1] > 0 and k < 3 else 1.0
            expected = max(gaps[:k].max(), gaps[k - 1] * max(growth, ratio))
        else:  # or one stray value would make room for the next
            last = common[common <= k].max(initial=0)
            expected = gaps[common[0] : max(last, common[0] + 1)].max()
        if gaps[k] > SETTINGS.leap * expected or shared[k + 1] and not shared[start : k + 1].all():
            return k + 1
    return len(values)
