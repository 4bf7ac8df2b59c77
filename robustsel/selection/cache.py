"""Cached tests of many variables against one response."""

from collections import OrderedDict

import numpy as np

from ..exceptions import InputError
from . import exact
from .low_rank import LowRank, features
from .outcome import NO_EVIDENCE, Outcome
from .variables import Variable

APPROXIMATIONS = ("auto", "exact", "low_rank")
# Given a few terms, the low-rank test has more power, except on so few rows that it is timid.
_AUTO_EXACT_ROWS = 50
_CACHE_BYTES = 200e6


class CITestCache:
    """Most of a test's cost lies in its conditioning set, so recent sets are kept."""

    def __init__(self, y: Variable, variables: list[Variable], w: np.ndarray, approximation: str):
        whole, total = bool((w == w.round()).all()), w.sum()
        small = whole and total < _AUTO_EXACT_ROWS
        self.exact = approximation == "exact" or (approximation == "auto" and small)
        if self.exact and not (whole and total <= exact.MAX_ROWS):
            raise InputError(
                f"approximation='exact' takes at most {exact.MAX_ROWS:,} rows, and only whole "
                "weights; use 'low_rank'."
            )
        if self.exact:
            y, *variables = (v.repeated(w.astype(int)) for v in (y, *variables))
        self.y, self.variables, self.w = y, variables, w
        self.outcomes: dict[tuple[int, frozenset[int]], Outcome] = {}
        self._features: dict[int | None, np.ndarray] = {}
        self._sets: OrderedDict[frozenset[int], exact.Exact | LowRank] = OrderedDict()

    def __call__(self, x: int, given: tuple[int, ...] | list[int] = ()) -> Outcome:
        key = x, frozenset(given)
        if not (self.variables[x].dimensions and self.y.dimensions):
            return NO_EVIDENCE
        if key not in self.outcomes:
            test = self._given(key[1])
            self.outcomes[key] = (
                test.test(self._features_of(x))
                if isinstance(test, LowRank)
                else test.test(self.variables[x])
            )
        return self.outcomes[key]

    def _features_of(self, x: int | None) -> np.ndarray:
        if x not in self._features:
            self._features[x] = features(self.y if x is None else self.variables[x], self.w)
        return self._features[x]

    def _given(self, given: frozenset[int]) -> exact.Exact | LowRank:
        if given not in self._sets:
            while sum(test.nbytes for test in self._sets.values()) > _CACHE_BYTES:
                self._sets.popitem(last=False)
            z = [self.variables[j] for j in sorted(given)]
            self._sets[given] = (
                exact.Exact(self.y, z)
                if self.exact
                else LowRank(self._features_of(None), z, self.w)
            )
        self._sets.move_to_end(given)
        return self._sets[given]
