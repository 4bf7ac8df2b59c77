"""Cached tests of many variables against one response."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..exceptions import InputError
from . import exact
from .low_rank import Side, conditional, features, marginal
from .outcome import NO_EVIDENCE, Outcome
from .regression import Conditioners
from .variables import Variable, together

RESPONSE = -1  # its number among the variables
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
                "weights, of weight_type='frequency'; use 'low_rank'."
            )
        if self.exact:
            y, *variables = (v.repeated(w.astype(int)) for v in (y, *variables))
        self.count, self.variables, self.w = len(variables), [*variables, y], w
        self.outcomes: dict[tuple[int, int, frozenset[int]], Outcome] = {}
        self._features: dict[int, np.ndarray] = {}
        self._parts: OrderedDict[Hashable, Any] = OrderedDict()

    def __call__(self, x: int, given: Sequence[int] = (), other: int = RESPONSE) -> Outcome:
        """Test the variable `x` against the response, or an `other` one."""
        key, variables = (min(x, other), max(x, other), frozenset(given)), self.variables
        if not (variables[x].dimensions and variables[other].dimensions):
            return NO_EVIDENCE
        if key not in self.outcomes:
            z = tuple(sorted(j for j in given if variables[j].dimensions))
            if self.exact:
                others = [variables[j] for j in z]
                test = self._kept((other, z), lambda: exact.Exact(variables[other], others))
                self.outcomes[key] = test.test(variables[x])
            elif z:
                self.outcomes[key] = conditional(self._side(x, z), self._side(other, z), self.w)
            else:
                self.outcomes[key] = marginal(self._smooth(x), self._smooth(other), self.w)
        return self.outcomes[key]

    def _smooth(self, x: int) -> np.ndarray:
        if x not in self._features:
            self._features[x] = features(self.variables[x], self.w)
        return self._features[x]

    def _side(self, x: int, z: tuple[int, ...]) -> Side:
        def given() -> Conditioners:
            return Conditioners(together([self.variables[j] for j in z], len(self.w))[0], self.w)

        return self._kept(
            (x, z),
            lambda: Side.of(self.variables[x], self._smooth(x), self._kept(("given", z), given)),
        )

    def _kept(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._parts:
            while sum(size for _, size in self._parts.values()) > _CACHE_BYTES:
                self._parts.popitem(last=False)
            part = make()
            self._parts[key] = part, _bytes(part)
        self._parts.move_to_end(key)
        return self._parts[key][0]


def _bytes(part: Any) -> int:
    if isinstance(part, np.ndarray):
        return part.nbytes
    return sum(map(_bytes, getattr(part, "__dict__", {}).values()))
