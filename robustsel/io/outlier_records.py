"""The records of what `check` needs, which only a file without its rows holds."""

import numpy as np

from ..additive.row_weights import ByCurves, CurveFeatures
from ..cells.detection import CellJudge, CellModel, Witness
from ..cells.marginals import Marginals
from ..core.skew import Straightener
from ..design.checker import Checker, Ranges
from ..families.binomial import Binomial, Classes, Proportions
from ..families.gamma import Amounts, Gamma
from ..families.poisson import Counts, Poisson
from ..outliers.alike import Bump
from ..outliers.bad_leverage import Leverage, LeverageCluster, WrongCells
from ..outliers.distances import Metric
from ..outliers.far_rows import Box, Ellipsoid, FarRows
from ..outliers.features import FeatureMap
from ..outliers.glm_pilot import GLMPilot
from ..outliers.isolated import Isolation
from ..outliers.judges import ByModel, ByResidual
from ..outliers.learning_rows import Recoding
from ..outliers.limits import Limits
from ..outliers.long_tail import LongTail
from ..outliers.model import OutlierModel
from ..outliers.residual_noise import ResidualNoise
from ..outliers.residual_shape import Shape
from ..outliers.response_noise import Mixture
from ..outliers.ridge import RidgePilot
from ..outliers.self_paced import Schedule
from .records import Record

Array, Number = np.ndarray, float | int
_PILOT, _NOISE = ("ridge_pilot", "glm_pilot"), ("residual_noise", "mixture")
_LAW = ("classes", "proportions", "counts", "amounts")

# fmt: off
RECORDS = {
    "checker": Record(Checker, dict(
        judge=("by_model", "by_curves", "by_residual"), law=_LAW, metric="metric",
        cells="cell_model", ranges="ranges", labels=list, roles=list, levels=dict, typical=Array,
        commonest=dict, weight_type=str, weight_unit=Number)),
    "ranges": Record(Ranges, dict(labels=list, limits="limits")),
    "limits": Record(Limits, dict(low=Array, high=Array)),
    "metric": Record(Metric, dict(
        straightener="straightener", columns=Array, centre=Array, size=Array,
        whitening=Array | None, factor=Number, cutoff=Number)),
    "cell_model": Record(CellModel, dict(
        marginals="marginals", response="marginals", judge="cell_judge", judged=Array, low=Array,
        high=Array, sd=Array, floors=Array, tails=Array)),
    "marginals": Record(Marginals, dict(
        middle=Array, width=Array, skew=Array, common=Array, varied=Array)),
    "cell_judge": Record(CellJudge, dict(
        joint="joint", alone=Array, beside=Array, doubtful=Array, witness="witness")),
    "witness": Record(Witness, dict(scale=Number, intercept=Number, slopes=Array, clear=Array)),

    "by_residual": Record(ByResidual, dict(rejects=bool)),
    "by_model": Record(ByModel, dict(
        model="outlier_model", centre=Array, divisor=Array, offset=Number)),
    "outlier_model": Record(OutlierModel, dict(
        recode="recoding", features=("features", "curve_features"), pilot=_PILOT, noise=_NOISE,
        leverage="leverage", tail="long_tail", tied=tuple | None, gross=Number)),
    "by_curves": Record(ByCurves, dict(line="by_model", model="outlier_model")),
    "curve_features": Record(CurveFeatures, dict(
        axes=["axis"], members=list, loadings=list, centre=Array, log_weight=Number,
        noise_slopes=Array)),
    "recoding": Record(Recoding, dict(contrasts=dict, divisor=Array)),
    "features": Record(FeatureMap, dict(
        chosen=Array, others=Array, curves="straightener", centre=Array, sd=Array,
        log_weight=Number, noise_slopes=Array, span=Array | None)),
    "straightener": Record(Straightener, dict(columns=Array, end=Array, width=Array)),
    "long_tail": Record(LongTail, dict(start=Number, end=Number)),

    "ridge_pilot": Record(RidgePilot, dict(free=int, coef=Array, root=Array)),
    "glm_pilot": Record(GLMPilot, dict(
        family=("binomial", "poisson", "gamma"), free=int, coef=Array, covariance=Array,
        ridge=Number, alpha=Number, dispersion=Number, steps=int)),
    **{family.name: Record(family, dict(extra=Array | None))
       for family in (Binomial, Poisson, Gamma)},

    "residual_noise": Record(ResidualNoise, dict(
        schedule="schedule", span=Number, resolution=Number, shape="shape",
        straightener="straightener", knots=Array, leverage=Number, least_odds=Number,
        error_size=tuple)),
    "schedule": Record(Schedule, dict(
        gamma=Number, mu=Number, k0=Number, k_end=Number, fixed_limit=Number | None,
        fixed_ramp=bool)),
    "shape": Record(Shape, dict(
        theta=Array, unit=Number, limits=Array, floor=Number, traits=tuple)),
    "mixture": Record(Mixture, dict(
        law=_LAW, least_odds=Number, odds=Number, lone=bool, alike=["bump"])),
    "bump": Record(Bump, dict(middle=Number, spread=Number, share=Number)),
    **{name: Record(law, dict(theta=Array))
       for name, law in zip(_LAW, (Classes, Proportions, Counts, Amounts))},

    "leverage": Record(Leverage, dict(
        wrong_cells="wrong_cells", cluster="cluster", information=Array)),
    "wrong_cells": Record(WrongCells, dict(
        isolation="isolation", far_rows="far_rows", features="features", pilot=_PILOT,
        noise=_NOISE)),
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
