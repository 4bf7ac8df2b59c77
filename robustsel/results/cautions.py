"""Sentences on what could change a conclusion. Every fit looks for these, so they are cheap."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..core.scales import commonest, weighted_mean
from ..design.design import Design
from ..design.spec import DesignSpec
from ..families import family_of
from ..linear.fit import LinearFit

MOST_OF_TOTAL = 0.5
_MANY_FLAGGED, _RIVAL_SHARE = 0.2, 0.1
_LOST_TOTAL = 0.05  # beyond the flagged rows' share of the rows


def cautions_on(design: Design, fit: Any) -> list[str]:
    spec, sample, offset = design.spec, design.sample, design.rows.offset
    found = list(_on_outliers(spec, sample, fit, sample.y + (0 if offset is None else offset)))
    if family_of(spec).least_squares:
        found += _on_ties(spec, sample)
    if isinstance(fit, LinearFit):
        found += _on_linear_fit(spec, sample, fit)
    return found


def flagged_total(sample: Sample, outliers: np.ndarray, y: np.ndarray) -> float:
    """Return the flagged rows' share of the total of an amount `y`, or 0 if that is small."""
    y = family_of(sample).amounts(y)
    if y[~outliers].min(initial=0) < 0 or not sample.w @ y > 0:
        return 0.0
    share = float((sample.w * outliers) @ y / (sample.w @ y))
    return share if share > _LOST_TOTAL + weighted_mean(outliers, sample.w) else 0.0


def on_total(spec: DesignSpec, share: float) -> str:
    return (
        f"The flagged rows hold {share:.0%} of the total of {spec.response!r}. If they are "
        "genuine, a fit without them falls short of that total: method='lasso' keeps every row."
    )


def sets_aside(fit: Any) -> bool:
    """Whether its flagged rows have lost most of their weight. Some methods only list them."""
    return bool(fit.outliers.any() and fit.weights[fit.outliers].mean() < 0.5)


def _on_outliers(spec: DesignSpec, sample: Sample, fit: Any, y: np.ndarray) -> Iterator[str]:
    if not fit.outliers.any():
        return
    if (share := weighted_mean(fit.outliers, sample.counts)) > _MANY_FLAGGED:
        yield (
            f"{share:.0%} of the rows are flagged. So many may be a second population or "
            "a missing term rather than errors: see what they share in diagnostics()."
        )
    if sets_aside(fit) and (share := flagged_total(sample, fit.outliers, y)) > MOST_OF_TOTAL:
        yield on_total(spec, share)


def _on_ties(spec: DesignSpec, sample: Sample) -> Iterator[str]:
    if not (sample.y * (1 - sample.y)).any() and np.ptp(sample.y):
        yield (
            f"The response {spec.response!r} is only 0 or 1, but is fitted as if it were "
            "continuous. For classes, pass family='binomial' to 'awlasso' or 'lasso'."
        )
        return
    value, share = commonest(sample.y, sample.counts)
    if 0.5 < share < 1 - 1e-9:
        yield (
            f"The response {spec.response!r} is {value:g} in {share:.0%} of the rows, so no one "
            "line describes it well. Consider modelling whether it takes that value apart from "
            "its size."
        )


def _on_linear_fit(spec: DesignSpec, sample: Sample, fit: LinearFit) -> Iterator[str]:
    if fit.rival > _RIVAL_SHARE * len(sample.y):
        yield (
            f"A second fit is nearly as likely, and judges {fit.rival:,} rows differently. The "
            "data does not settle which rows are the errors."
        )
    if is_separated(spec, sample, fit):
        yield (
            f"The response is separated: some columns predict {spec.response!r} without fail in "
            "some rows, so the likelihood has no maximum. The slopes are held finite, and their "
            "sizes mean little. Check for a column that gives the answer away, or a small level."
        )


def is_separated(spec: DesignSpec, sample: Sample, fit: LinearFit) -> bool:
    if fit.deviance and fit.deviance.separated:
        return True
    kept, eta = fit.weights > 0, sample.predictor(fit.intercept, fit.coef)
    return len(fit.selected) > 0 and family_of(spec).predicts_without_fail(
        sample.y[kept], eta[kept]
    )
