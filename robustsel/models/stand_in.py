"""The user's penalty and criterion, on a least squares problem that stands in for the data."""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..linear.awlasso import PlainSquares
from ..linear.fit import LinearFit
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample
from .linear import LinearModel, LinearOptions


class StandIn(LinearModel[LinearOptions]):
    @classmethod
    def _solver(
        cls, data: StandardizedSample, options: LinearOptions, progress: Progress
    ) -> PathSolver:
        return PlainSquares(data)

    @classmethod
    def _scales_robustly(cls, options: LinearOptions) -> bool:
        return False


def fit_stand_in(
    sample: Sample, options: LinearOptions, information: float, sd: np.ndarray | None = None
) -> LinearFit:
    """A family's loss is the stand-in's times its mean `information`, and so is its lambda.

    `sd` is that of the columns in the data, if it is not the stand-in's own.
    """
    if options.lams is not None:
        options = replace(options, lam=options.lams / information)
    if sd is not None and options.standardize:
        fit = _on_scale(sample, options, sd)
    else:
        fit = StandIn._fit(sample, options)
    if options.box is not None:
        fit = replace(fit, coef=fit.coef.clip(*options.box) * (fit.coef != 0))
    if options.penalty is None:  # the evidence's lambda has no unit
        return fit
    path = replace(fit.path, lams=np.multiply(fit.path.lams, information))
    return replace(fit, lam=fit.lam * information, path=path)


def _on_scale(sample: Sample, options: LinearOptions, sd: np.ndarray) -> LinearFit:
    options = options.on_scale(sd)
    fit = StandIn._fit(replace(sample, X=sample.X / sd), options)
    path, own = fit.path, sd[fit.path.columns]
    path = replace(path, slopes=path.slopes / own, unit=path.unit * own)
    return replace(fit, coef=fit.coef / sd, path=path)
