"""Several methods on one design and the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.folds import make_folds
from ..core.sample import Sample
from ..core.scales import tau_scale
from ..design.design import Design
from ..families import loss_of
from ..inference.refits import out_of_fold
from ..results.comparison import Comparison
from .base import Model
from .options import Options


@dataclass(frozen=True)
class CompareOptions(Options):
    method = "compare"
    takes_families = takes_curves = True

    cv: Any = 5


def compare_on(
    design: Design, entries: Mapping[str, tuple[type[Model], dict[str, Any]]], shared: Options
) -> Comparison:
    """`entries` gives each label its model and options; `shared` gives the folds."""
    sample, executor = design.sample, shared.executor
    folds = make_folds(shared.cv, sample, shared.seed)
    # All options are checked before any of the slow work.
    settings = {
        name: model._Options.split(given)[1].resolve(design)
        for name, (model, given) in entries.items()
    }
    results, held_out = {}, {}
    for name, options in settings.items():
        if not isinstance(shared.cv, int) and "cv" not in entries[name][1]:
            options = replace(options, cv=shared.cv)
        model = entries[name][0]
        results[name] = model._solve(design, options)
        refit = partial(model._refit, options, None)
        held_out[name] = out_of_fold(sample, refit, folds, executor.map)
    rows, _, w = held_out[name]
    errors = _errors(
        sample.columns(slice(0)).take(rows), {name: found[1] for name, found in held_out.items()}, w
    )
    return Comparison(results, errors, len(folds))


def _errors(
    sample: Sample, predicted: dict[str, np.ndarray], w: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Each method's robust error and root mean square: for a family, of deviance residuals."""
    family = loss_of(sample, w / sample.w)
    if not family.least_squares:
        etas = {k: sample.plus_offset(eta) for k, eta in predicted.items()}
        sizes = {k: family.deviance(sample.y, eta) ** 0.5 for k, eta in etas.items()}
        # Most classes are predicted well, so a scale of its own would reward overconfidence.
        least = family.least_dispersion(sample) ** 0.5
        cap = 2 * max(min(tau_scale(size, w, 0) for size in sizes.values()), least)
        robust = {k: _rms(np.minimum(size, cap), w) for k, size in sizes.items()}
    else:
        sizes = {k: sample.y - values for k, values in predicted.items()}
        robust = {k: tau_scale(resid, w, 0) for k, resid in sizes.items()}
    return {k: (robust[k], _rms(size, w)) for k, size in sizes.items()}


def _rms(values: np.ndarray, w: np.ndarray) -> float:
    return float(np.sqrt(np.average(values**2, weights=w)))
