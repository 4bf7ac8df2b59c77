"""Several methods on one design and the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.folds import make_folds
from ..design.design import Design
from ..inference.refits import out_of_fold
from ..results.comparison import Comparison
from ..robust.scales import tau_scale
from .base import Model
from .options import Options


@dataclass(frozen=True)
class CompareOptions(Options):
    method = "compare"

    cv: Any = 5


def compare_on(
    design: Design, entries: Mapping[str, tuple[type[Model], dict[str, Any]]], shared: Options
) -> Comparison:
    """`entries` gives each label its model and options; `shared` gives the folds."""
    sample, executor = design.sample, shared.executor
    folds = make_folds(shared.cv, sample.units, shared.seed)
    # All options are checked before any of the slow work.
    settings = {
        name: model._Options.split(given)[1].resolve(design)
        for name, (model, given) in entries.items()
    }
    results, errors = {}, {}
    for name, options in settings.items():
        if not isinstance(shared.cv, int) and "cv" not in entries[name][1]:
            options = replace(options, cv=shared.cv)
        model = entries[name][0]
        results[name] = model._solve(design, options)
        refit = partial(model._refit, options, None)
        rows, predicted, w = out_of_fold(sample, refit, folds, executor.map)
        resid = sample.y[rows] - predicted
        errors[name] = tau_scale(resid, w, 0), float(np.sqrt(np.average(resid**2, weights=w)))
    return Comparison(results, errors, len(folds))
