"""What a result holds, apart from its training rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ..design.design import Overview
from ..design.spec import DesignSpec
from ..families import Family, family_of
from .fit import Fit
from .scoring import Scoring, scoring_of

F = TypeVar("F", bound=Fit)

# The fields of a fit that have a value for each row.
_BY_ROW = ("weights", "row_weights", "outliers", "scores")


@dataclass(frozen=True)
class ResultState(Generic[F]):
    model: Any  # the method's class, which refits
    spec: DesignSpec
    options: Any
    fit: F
    overview: Overview
    learned: dict[str, np.ndarray] = field(default_factory=dict)  # see `Family.learn`

    @cached_property
    def family(self) -> Family:
        return replace(family_of(self.spec), learned=self.spec.learned | self.learned)

    @cached_property
    def scoring(self) -> Scoring:
        return scoring_of(self.family, self.spec, self.fit)

    def without_rows(self) -> Self:
        fit: Any = self.fit
        empty = {k: v[:0] for k, v in vars(fit).items() if k in _BY_ROW and v is not None}
        return replace(self, fit=replace(fit, **empty))
