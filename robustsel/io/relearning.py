"""Before format 4, a file with rows left out its outlier model, so those rows must teach it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..additive.fit import fit_additive, searched_rows
from ..core.parallel import SERIAL
from ..linear.awlasso import absorbed_weights, robust_solver
from ..outliers.self_paced import SCALED
from ..solvers.standardize import standardize_sample
from ..storage.within import Absorber
from ..svr.row_weights import kernel_weights
from .schema import SavedModel


def completion(saved: SavedModel) -> Callable[[], Any] | None:
    """Gives the whole fit. It takes as long as fitting did, so it waits until it is needed."""
    options = saved.options
    by_default = saved.method == "awlasso" and options["schedule"] == "scaled"
    by_default &= not getattr(saved.fit, "class_models", ())
    has_model = by_default or saved.method == "gam" or options.get("robust")
    return partial(_whole_fit, saved) if has_model and not saved.fit.outlier_model else None


def _whole_fit(saved: SavedModel) -> Any:
    assert saved.rows
    sample, options, fit, progress = saved.rows.sample, saved.options, saved.fit, SERIAL.track
    if saved.method == "gam":
        part = sample.take(searched_rows(sample))
        found = fit_additive(part, options["curved"], options["hidden"], progress)
        return replace(fit, outlier_model=found.outlier_model, evidence=found.evidence)
    if saved.method != "awlasso":
        learned = kernel_weights(sample, options["seed"], progress)[0]
        return replace(fit, outlier_model=learned.model)
    factor, schedule = options["penalty_factor"], SCALED.as_given(options)
    if sample.absorbed is None:
        data = standardize_sample(sample, standardize=True, robust=True)
        solver: Any = robust_solver(data, factor, schedule, progress)
        learned = solver.learned
    else:
        learned = absorbed_weights(Absorber(sample), factor, schedule, progress)
    return replace(fit, outlier_model=learned.model)
