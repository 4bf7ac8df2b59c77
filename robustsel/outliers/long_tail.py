"""A true long tail, as of health costs: it thins out steadily, where errors form a heap."""

from dataclasses import dataclass

import numpy as np

from ..core.scales import quantile
from .settings import SETTINGS
from .settle import Settled

_OCTAVE = np.log(2)
_SLOWEST = 0.6  # the most rows in an octave, for each in the one below, that a finite mean allows


@dataclass(frozen=True)
class LongTail:
    # The log excesses between which no response is an error.
    start: float
    end: float

    @classmethod
    def find(cls, settled: Settled, scale_up: float) -> "LongTail | None":
        """Among the rejected rows. Each row stands for `scale_up` of the whole sample.

        It climbs by octaves, for as long as each holds no more rows than those below predict.
        """
        if (excess := settled.noise.log_excess(settled.held)) is None:
            return None
        w, rejected = settled.block.counts * settled.allowed, settled.scores.inlier_log_odds < 0
        middle = float(quantile(excess, w, 0.6))
        high = w * (rejected & (excess > middle))
        # A heap of errors far above the rest says nothing of the tail.
        ladder = np.sort(np.r_[excess[~rejected].max(initial=middle), excess[high > 0]])
        high *= excess <= ladder[np.argmax(np.diff(ladder, append=np.inf) > 3 * _OCTAVE)]
        if high.sum() < SETTINGS.tail_rows:
            return None
        first = end = float(quantile(excess, high, 0.25))

        def rows_from(start: float) -> float:
            return float(w @ ((start <= excess) & (excess < start + _OCTAVE)))

        last = rows_from(end - _OCTAVE)
        before = np.sqrt(rows_from(end - 3 * _OCTAVE) * last)  # steadier than its own count
        while before > 0:
            expected, found = last * min(last / before, _SLOWEST), rows_from(end)
            too_many = found > 1.5 * expected + 2.5 * np.sqrt(expected)
            if too_many or expected * scale_up < 0.25:
                break
            # Where rows are few, what was expected says more of the decay than what was found.
            before, last, end = last, (found + expected) / 2, end + _OCTAVE
        # One octave shows no tail: its rows may be the nearest of a heap of errors.
        nearby = high @ (excess < end + 3 * _OCTAVE)
        if end < first + 1.5 * _OCTAVE or high @ (excess < end) < nearby / 2:
            return None
        return cls(middle, end)

    def holds(self, excess: np.ndarray) -> np.ndarray:
        return (self.start < excess) & (excess < self.end)
