"""Sentences on what looks wrong with a fit to classes, counts or amounts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..design.spec import DesignSpec
from ..families import FAMILIES
from ..linear.fit import LinearFit
from .notes import on_curves


def on_family_fit(
    spec: DesignSpec, sample: Sample, fit: LinearFit, eta: np.ndarray
) -> Iterator[str]:
    family, kept = FAMILIES[sample.family], fit.weights > 0
    wrong_side = ((eta > 0) != (sample.y == 1))[kept].any()
    if (
        fit.deviance
        and fit.deviance.separated
        or spec.classes
        and not wrong_side
        and fit.coef.any()
    ):
        yield (
            f"The response is separated: some columns predict {spec.response!r} without fail in "
            "some rows, so the likelihood has no maximum. The slopes are held finite, and their "
            "sizes mean little. Check for a column that gives the answer away, or a small level."
        )
        return
    # One step of IRLS is least squares on these, so a curve there is a curve in the fit.
    information = np.clip(family.information(eta), 1e-3 * np.median(family.information(eta)), None)
    working = np.clip(family.derivatives(sample.y, eta)[1] / information, -1e3, 1e3)
    line = replace(sample, y=working, w=sample.w * information / information.mean())
    yield from on_curves(spec, replace(line, weight_type="precision"), fit)
