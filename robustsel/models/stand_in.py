"""The user's penalty and criterion, on a least squares problem that stands in for the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..linear.awlasso import PlainSquares
from ..linear.fit import LinearFit
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample
from .linear import LinearModel


class StandIn(LinearModel):
    @classmethod
    def _solver(cls, data: StandardizedSample, options: Any, progress: Progress) -> PathSolver:
        return PlainSquares(data)

    @classmethod
    def _scales_robustly(cls, options: Any) -> bool:
        return False


def fit_stand_in(sample: Sample, options: Any, information: float) -> LinearFit:
    """A family's loss is the stand-in's times its mean `information`, and so is its lambda."""
    if options.lam is not None:
        options = replace(options, lam=options.lam / information)
    fit = StandIn._fit(sample, options)
    if options.box is not None:
        fit = replace(fit, coef=fit.coef.clip(*options.box) * (fit.coef != 0))
    if options.penalty is None:  # the evidence's lambda has no unit
        return fit
    path = replace(fit.path, lams=np.multiply(fit.path.lams, information))
    return replace(fit, lam=fit.lam * information, path=path)
