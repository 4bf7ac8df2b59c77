"""The records of the outlier model, and of what else `check` needs in a file without rows.

A family and its law are saved by name, so a new one needs no record.
"""

from typing import Any

import numpy as np

from ..additive.row_weights import CurveFeatures
from ..cells.causes import Habits
from ..cells.limits import Limits
from ..cells.marginals import Marginals
from ..cells.model import CellModel
from ..core.skew import Straightener
from ..design.checker import Checker, Ranges
from ..families import FAMILIES, Family
from ..families.law import Law
from ..outliers.alike import Bump
from ..outliers.bad_leverage import Leverage, LeverageCluster, WrongCells
from ..outliers.bands import Band
from ..outliers.bends import Bends
from ..outliers.distances import Metric
from ..outliers.drift import Drift
from ..outliers.far_rows import Box, Ellipsoid, FarRows
from ..outliers.features import FeatureMap
from ..outliers.few_values import FewValues
from ..outliers.glm_pilot import GLMPilot
from ..outliers.isolated import Isolation
from ..outliers.learning_rows import Recoding
from ..outliers.levers import Levers
from ..outliers.mistakes import Mistakes
from ..outliers.model import OutlierModel
from ..outliers.residual_noise import ResidualNoise
from ..outliers.residual_shape import Shape
from ..outliers.response_noise import Mixture
from ..outliers.reversal import Reversal
from ..outliers.ridge import RidgePilot
from ..outliers.self_paced import Schedule
from ..outliers.units import Units
from ..outliers.view import SmallEffects, UsualValues, View
from ..svr.evidence import Process
from ..svr.row_weights import KernelFeatures, KernelPilot
from .records import Added, Record, UnknownFieldError

Array, Number = np.ndarray, float | int
_PILOT, _NOISE = ("ridge_pilot", "glm_pilot", "kernel_pilot"), ("residual_noise", "mixture")
_KNOWN = dict(few_values="few_values", verdicts=Added(Array, None))


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise UnknownFieldError(f"the family {name!r}")
    return FAMILIES[name]


def _law(name: str, theta: np.ndarray) -> Law:
    laws = {law.name: law for family in FAMILIES.values() for law in family.laws}
    if name not in laws:
        raise UnknownFieldError(f"the law {name!r}")
    return laws[name](theta)


def _mistakes(centre: Any, divisor: Any, transform: Any, spread: Any, **fields: Any) -> Mistakes:
    units = Units(centre, divisor, np.zeros(len(centre), int) if transform is None else transform)
    return Mistakes(units=units, spread=spread or float(divisor[-1]), **fields)


def _glm_pilot(family: str, **fields: Any) -> GLMPilot:
    return GLMPilot(family_named(family), **fields)


# fmt: off
RECORDS = {
    "checker": Record(Checker, dict(
        law="law", metric="metric",
        cells="cell_model", ranges="ranges", labels=list, roles=list, levels=dict, typical=Array,
        commonest=dict, weight_type=str, weight_unit=Number, kept=Added("limits", None))),
    "ranges": Record(Ranges, dict(labels=list, limits="limits")),
    "limits": Record(Limits, dict(low=Array, high=Array)),
    "metric": Record(Metric, dict(
        straightener="straightener", columns=Array, centre=Array, size=Array,
        whitening=Array | None, factor=Number, cutoff=Number)),
    "cell_model": Record(CellModel, dict(
        marginals="marginals", habits="habits", joint="joint", judged=Array, sd=Array, beside=Array,
        alone=Array, rates=Array, swap_rate=Number, any_size=Added(Number, 0.4),
        row_df=Added(Number, np.inf), codes=Added(Array, None))),
    "marginals": Record(Marginals, dict(
        middle=Array, width=Array, skew=Array, common=Array, varied=Array,
        logged=Added(Array, None))),
    "habits": Record(Habits, dict(step=Array, low=Array, high=Array, floor=Array)),

    "outlier_model": Record(OutlierModel, dict(
        view="view", recode="recoding", features=("features", "curve_features", "kernel_features"),
        pilot=_PILOT, noise=_NOISE, leverage="leverage", tied=tuple | None,
        gross=Number, drift=Added("drift", None), mistakes=Added("mistakes", None))),
    "mistakes": Record(Mistakes, dict(
        model="cell_model", read=Array, centre=Array, divisor=Array, counted=Array,
        transform=Added(Array, None), spread=Added(Number, None)),
        attributes={name: f"units.{name}" for name in ("centre", "divisor", "transform")},
        make=_mistakes),
    "drift": Record(Drift, dict(
        line="effects", correlation=Number, limit=Number, reach=Number, variance=Number)),
    "view": Record(View, dict(
        centre=Array, divisor=Array, offset=Number, columns=Added(Array, None),
        dummies=Added(list, []), effects=Added("effects", None), absorbed=Added(list, []),
        usual=Added("usual_values", None))),
    "usual_values": Record(UsualValues, dict(factor=int, columns=Array, values=Array)),
    "effects": Record(SmallEffects, dict(
        constant=Number, columns=Array, slopes=Array, levels=list)),
    "kernel_features": Record(KernelFeatures, dict(
        coordinates="coordinates", log_weight=Number, noise_slopes=Array)),
    "curve_features": Record(CurveFeatures, dict(
        axes=["axis"], members=list, loadings=list, centre=Array, log_weight=Number,
        noise_slopes=Array)),
    "recoding": Record(Recoding, dict(contrasts=dict, divisor=Array, bends=Added("bends", None))),
    "bends": Record(Bends, dict(leaders=Array, replaced=Array, slopes=Array, constants=Array)),
    "features": Record(FeatureMap, dict(
        chosen=Array, others=Array, curves="straightener", centre=Array, sd=Array,
        log_weight=Number, noise_slopes=Array, span=Array | None)),
    "straightener": Record(Straightener, dict(columns=Array, end=Array, width=Array)),

    "ridge_pilot": Record(RidgePilot, dict(free=int, coef=Array, root=Array)),
    "glm_pilot": Record(GLMPilot, dict(
        family=str, free=int, coef=Array, covariance=Array, ridge=Number, alpha=Number,
        dispersion=Number, steps=int), {"family": "family.name"}, _glm_pilot),
    "kernel_pilot": Record(KernelPilot, dict(
        process="process", inputs=Array, most_leverage=Number, precision=Array, y=Array)),
    "process": Record(Process, dict(kernel="matern", noise=Number, level=Number)),

    "residual_noise": Record(ResidualNoise, dict(
        schedule="schedule", span=Number, resolution=Number, shape="shape",
        straightener="straightener", knots=Array, leverage=Number, least_odds=Number,
        error_size=tuple, **_KNOWN)),
    "few_values": Record(FewValues, dict(values=Array, step=Number, origin=Number)),
    "schedule": Record(Schedule, dict(
        gamma=Number, mu=Number, k0=Number, k_end=Number, fixed_limit=Number | None,
        fixed_ramp=bool)),
    "shape": Record(Shape, dict(
        theta=Array, unit=Number, limits=Array, floor=Number, traits=tuple)),
    "mixture": Record(Mixture, dict(
        law="law", least_odds=Number, odds=Number, lone=bool, alike=["bump"], **_KNOWN)),
    "bump": Record(Bump, dict(middle=Number, spread=Number, share=Number)),
    "law": Record(Law, dict(name=str, theta=Array), make=_law),

    "leverage": Record(Leverage, dict(
        wrong_cells="wrong_cells", cluster="cluster", information=Array,
        total=Added(Number, np.nan), levers=Added("levers", None), patterns=Added(Array, None),
        exposure_limit=Added(Number, np.inf), reversal=Added("reversal", None))),
    "reversal": Record(Reversal, dict(direction=Array, origin=Number, middle=Number, side=Number)),
    "levers": Record(Levers, dict(
        coef=Array, predicted=Number, observed=Number, reach=Number, move=Number, odds=Number)),
    "wrong_cells": Record(WrongCells, dict(
        isolation="isolation", far_rows="far_rows", features="features", pilot=_PILOT,
        noise=_NOISE, codes_only=Added(bool, False), bands=Added(["band"], []))),
    "band": Record(Band, dict(column=int, slopes=Array, constant=Number, width=Number)),
    "cluster": Record(LeverageCluster, dict(
        pilot=_PILOT, noise=_NOISE, predicted=Number, observed=Number, reach=Number, sides=tuple,
        has_remote=bool)),
    "isolation": Record(Isolation, dict(
        middle=Array, edge=Array, limit=Array, rate=Array, is_code=Array, chances=Number,
        ordinary=Array)),
    "far_rows": Record(FarRows, dict(
        far="box", remote="box", jointly="ellipsoid", straightener="straightener")),
    "box": Record(Box, dict(columns=Array, centre=Array, reach=Array)),
    "ellipsoid": Record(Ellipsoid, dict(columns=Array, centre=Array, whitening=Array)),
}
# fmt: on
