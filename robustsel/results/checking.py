"""Learns what sound rows look like from a fit's training rows, and judges new rows by that."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..cells.limits import Limits
from ..core.scales import OUTLIER_CUTOFF, quantile
from ..design.checker import Checker, Ranges
from ..design.design import Rows
from ..design.frames import Table
from ..design.spec import DesignSpec
from ..exceptions import InputError
from ..families import family_of
from ..families.law import Law
from ..outliers.classes import weigh_by_each_class
from ..outliers.model import OutlierModel
from ..outliers.quantile_residuals import outcomes
from .cells import all_inputs, numbers_behind
from .diagnostics import RowReport, standing
from .fit import Fit
from .sparse import dense_part, widened
from .state import ResultState
from .suspects import OffBand, Suspects, kept_ranges, off_band


def learn_ranges(spec: DesignSpec, rows: Rows, fit: Fit) -> Ranges:
    labels, values = numbers_behind(spec, rows, fit.selected)
    return Ranges(labels, Limits.of(values[~fit.outliers] if not fit.outliers.all() else values))


def learn_checker(report: RowReport, law: Law | None, ranges: Ranges) -> Checker:
    spec, sample = report.spec, report.rows.sample
    inputs = all_inputs(spec, report.rows)
    commonest = {t: int(np.bincount(codes.clip(0)).argmax()) for t, codes in sample.codes.items()}
    return Checker(
        law, report.distances.metric, inputs.cell_model()[0], ranges, inputs.labels,
        inputs.roles, inputs.levels, quantile(sample.X, sample.w), commonest, sample.weight_type,
        sample.weight_unit, kept_ranges(inputs, report.fit.outliers),
    )  # fmt: skip


def check_rows(
    state: ResultState, checker: Checker, model: OutlierModel | None, frame: Table
) -> pd.DataFrame:
    spec, fit, dense = dense_part(state.spec, state.fit, state.overview.used)
    if len(fit.selected) < len(state.fit.selected):
        raise InputError(
            f"check() copies the selected columns, and {len(state.fit.selected):,} of "
            f"{state.overview.used:,} rows are too many. Fit with a larger lam."
        )
    new, family = checker.read(spec, frame, fit.selected), family_of(spec)
    sample = new.sample
    eta = sample.plus_offset(fit.predict(sample.X))
    invalid = family.impossible(sample.y) | np.isinf(sample.y)
    known = new.known & ~invalid
    y = np.where(known, sample.y, state.family.typical(eta.clip(-100, 100)))
    if checker.law is None:
        std_resid = (y - eta) / fit.scale
        if sample.weight_type == "precision":
            std_resid *= np.sqrt(sample.w)
        sample = replace(sample, y=y - sample.predictor(0, None), offset=None)
    else:
        sample = replace(sample, y=y)
        std_resid = checker.law.scores(outcomes(sample, eta))

    found, outside = None, OffBand()
    if models := getattr(fit, "class_models", ()):
        found = weigh_by_each_class(models, sample, known)
    elif model:
        if model.drift and spec.keys:
            groups, time = spec.keys.timeline(frame)
            sample = replace(sample, groups=groups, time=time)
        whole = (
            widened(sample, dense, state.spec, frame, model.view) if state.spec.sparse else sample
        )
        found = model.weigh(whole, known)
        outside = off_band(model, state.spec.labels, whole, found.outliers)
    if found:
        weights, flagged, scores = found.v * found.precision, found.outliers, found.score
    else:
        flagged, scores = known & (np.abs(std_resid) > OUTLIER_CUTOFF), None
        weights = 1.0 - flagged * state.model._rejects_flagged_rows
    # A response can bear an impossible value out. Without one, nothing does.
    impossible = checker.ranges.beyond(frame)
    wrong = invalid | impossible.any(axis=1) & ~(known & (np.abs(std_resid) <= OUTLIER_CUTOFF))
    weights[wrong], flagged[wrong] = 0.0, True
    if scores is not None:
        scores[wrong] = np.maximum(scores[wrong], 0)
        scores[invalid] = np.inf

    std_resid[~known] = np.nan
    labels = np.array([*checker.labels, None], object)
    cells = new.inputs.judged_by(checker.cells)
    rows, columns = np.nonzero(impossible)
    places = np.array([checker.labels.index(c) for c in checker.ranges.labels], int)
    at = np.r_[rows, cells.rows], np.r_[places[columns], cells.columns]
    miss = family.to_link_scale(y, family.exposure(sample)) - eta
    suspects = Suspects(spec, fit, sample.X, checker.typical, new.inputs, miss, std_resid, outside)
    blamed = suspects.blamed(at, flagged, checker.kept, unclear=False)
    if "response" in checker.roles:
        blamed[invalid] = checker.roles.index("response")
    suspect = np.where(blamed < 0, new.unseen, labels[blamed])

    leverage = np.sqrt(checker.metric.squared(sample.X))
    far = (leverage > checker.metric.cutoff) | impossible.any(axis=1)
    far |= suspects.odd_in_x(blamed, flagged)
    table = standing(frame.index, weights, std_resid, leverage, flagged, far, scores)
    return table.assign(suspect=pd.Series(suspect, dtype=object).array, flagged=flagged)
