"""The four selectors: their options, and which search each runs."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from ..causal.selectors import Selection, by_information, by_tests, by_validated_information
from ..core.sample import Sample
from ..design.design import Design
from ..exceptions import InputError, _unknown, _warn
from .options import INTERNAL, Options

SELECTORS = {
    "causal": ("alpha", "approximation", "max_sets", "search"),
    "blanket": ("alpha", "approximation"),
    "mrmr": ("n_features",),
    "migs": ("n_features",),
}


@dataclass(frozen=True)
class SelectOptions(Options):
    method = "select"

    cv: Any = 5
    selector: Literal["causal", "blanket", "mrmr", "migs"] = "causal"
    alpha: float | None = None
    approximation: Literal["auto", "exact", "low_rank"] = "auto"
    search: Literal["regrow", "paper"] | None = None
    max_sets: int | None = None
    n_features: int | None = None
    # The terms sorted by name, so that no tie is settled by the order of the columns.
    order: Any = field(default=None, metadata=INTERNAL)

    def __post_init__(self) -> None:
        if not isinstance(self.selector, str) or self.selector not in SELECTORS:
            raise _unknown("selection method", self.selector, SELECTORS)
        super().__post_init__()
        self._number("alpha", 0, 1, ends="()")
        self._number("max_sets", 1, whole=True)
        self._number("n_features", 1, whole=True)
        if self.selector == "causal" and self.search != "paper" and self.max_sets is not None:
            raise InputError("max_sets limits the subsets that search='paper' tries: set that too.")
        for name in ("alpha", "approximation", "search", "max_sets", "n_features"):
            if name not in SELECTORS[self.selector] and getattr(self, name) != getattr(
                SelectOptions, name
            ):
                raise InputError(f"{name} is not an option of the selector {self.selector!r}.")

    def resolve(self, design: Design) -> Self:
        terms = design.spec.terms
        if (self.n_features or 0) > len(terms):
            raise InputError(f"n_features must be at most {len(terms)}, the number of terms.")
        if design.sample.is_dependent and self.selector in ("causal", "blanket"):
            _warn("The independence tests ignore groups and time, so they may keep too many terms.")
        order = sorted(np.unique(design.spec.term_of), key=lambda t: str(terms[t]))
        return replace(super().resolve(design), order=np.array(order, int))


def select_terms(sample: Sample, options: SelectOptions) -> Selection:
    order, selector, executor = options.order, options.selector, options.executor
    if selector in ("causal", "blanket"):
        search, test = options.search or "regrow", options.approximation
        alpha, sets = options.alpha or (0.05 if search == "paper" else 0.01), options.max_sets or 64
        return by_tests(sample, order, selector, search, alpha, test, sets, executor)
    if options.n_features:
        return by_information(sample, order, selector, options.n_features)
    return by_validated_information(sample, order, selector, options.cv, options.seed, executor)
