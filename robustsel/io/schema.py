"""Format 5, field by field. fields.md says what each field means.

The names here are the format, and the classes only lend their constructors. When an attribute is
renamed, map the old name to it in `attributes`. A new field is `Added`, with the value that older
files imply.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from ..additive.basis import Axis
from ..additive.model import AdditiveFit, Part
from ..causal.roles import Role
from ..causal.search import Separation
from ..causal.selectors import CausalFit, Selection
from ..cells.causes import BadCells
from ..cells.imputation import Imputer
from ..cells.joint import JointNormal
from ..core.sample import Sample
from ..design.checker import Checker
from ..design.combinations import AliasedLevels
from ..design.design import Overview, Rows
from ..design.inputs import Inputs
from ..design.row_keys import RowKeys
from ..design.spec import Blocks, DesignSpec, Product
from ..evidence.signals import Evidence
from ..families.deviance import Deviance
from ..formula.factors import Factor
from ..formula.reading import Reading
from ..formula.transforms import Transform
from ..inference.prediction import Calibration
from ..linear.fit import LinearFit, Path, Stages
from ..svr.bagging import BaggedFit
from ..svr.kernel_matrix import Kernel
from ..svr.matern import Matern
from ..svr.predictor import Member, SVRPredictor
from ..svr.problem import Coordinates, SVRParams
from ..svr.tuning import KernelFit, Tuned
from . import outlier_records
from .records import Added, Record, UnknownFieldError
from .values import Arrays, decode, encode, index_from, index_parts


@dataclass(frozen=True)
class SavedModel:
    method: str
    options: dict[str, Any]
    spec: DesignSpec
    overview: Overview
    fit: Any
    learned: dict[str, np.ndarray]
    calibration: Calibration | None = None
    rows: Rows | None = None
    aliased: Sequence[AliasedLevels] = ()
    checker: Checker | None = None


Array, Number, Label = np.ndarray, float | int, str | int
_OUTLIERS = Added("outlier_model", None)
_KERNEL_FIT = dict(
    machine="machine", tuned="tuned", selected=Array, scale=Number, r_squared=Number,
    converged=bool, outliers=Array, row_weights=Added(Array, None), noise=Added(list, None),
    cutoff=Added(Number, 3.0), scores=Added(Array, None), outlier_model=_OUTLIERS,
)  # fmt: skip
_PREDICTOR = {"machine": "predictor"}

# fmt: off
RECORDS = {
    "model": Record(SavedModel, dict(
        method=str, options=dict, design="design", overview="overview", calibration="calibration",
        fit=("linear_fit", "svr_fit", "bagged_fit", "causal_fit", "additive_fit"), rows="rows",
        learned=Added(dict, {}), aliased=Added(["aliased"], []), checker=Added("checker", None)),
        attributes={"design": "spec"}),
    "aliased": Record(AliasedLevels, dict(factors=list, columns=Array, mean=Array, free=Array)),
    "overview": Record(Overview, dict(
        used=int, dropped=int, flagged=int, notes=list, r_squared=Added(Number, None),
        kept=Added(Number, None), bic=Added(Number, None), even_intervals=Added(bool, True),
        cautions=Added(list, []), unshrunk=Added(Array, None), levels=Added(Number, None))),
    "calibration": Record(Calibration, dict(
        centre=Number, distances=Array, counts=Array, shape=Added(Array, None),
        law=Added(Array, None), power=Added(Number, 0.0), unit=Added(Number, 1.0))),
    "rows": Record(Rows, dict(
        sample="sample", index=pd.Index, offset=Added(Array, None), inputs=Added("inputs", None),
        times=Added(Array, None), parts=Added(dict, {}))),
    "inputs": Record(Inputs, dict(labels=list, values=Array, roles=list, repaired="cells",
        levels=Added(dict, {}))),
    "cells": Record(BadCells, dict(
        rows=Array, columns=Array, values=Array, expected=Array, doubt=Array, size=Array,
        cause=Array, corrected=Array)),
    "sample": Record(Sample, dict(
        X=Array | csc_array, y=Array, w=Array, term_of=Array, intercept=bool,
        weight_type=Added(str, "frequency"), weight_unit=Added(Number, 1.0),
        doubt=Added(Array, None), blank=Added(Array, None), groups=Added(Array, None),
        worth=Added(Number, 1.0), family=Added(str, "gaussian"), offset=Added(Array, None),
        repeats=Added(Array, None), time=Added(Array, None),
        learned=Added(dict, {}), absorbed=Added(Array, None), crossed=Added(Array, None))),

    "design": Record(DesignSpec, dict(
        formula=str, response=Label, intercept=bool, labels=list, terms=list, term_of=Array,
        direct=Array, sources=list, factors=["factor"], products=["product"],
        positional=list | None, offsets=Added(["factor"], []), imputer=Added("imputer", None),
        family=Added(str, "gaussian"), classes=Added(list, None), keys=Added("keys", None),
        outcome=Added("factor", None), sparse=Added(bool, False), blocks=Added(["blocks"], []),
        learned=Added(dict, {}), strata=Added("factor", None))),
    "blocks": Record(Blocks, dict(first=int, second=int, of_first=Array, of_second=Array)),
    "keys": Record(RowKeys, dict(columns=dict, dated=bool, longest=Number,
        step=Added(Number, None))),
    "imputer": Record(Imputer, dict(
        middle=Array, unit=Array, low=Array, high=Array, joint="joint")),
    "joint": Record(JointNormal, dict(centre=Array, sd=Array, loadings=Array, noise=Number)),
    "factor": Record(Factor, dict(
        label=Label, code=str, inputs=dict, captured=dict, transforms=["transform"],
        levels=list | None, width=int, reading=Added("reading", None), shares=Added(Array, None),
        blank_is_level=Added(bool, False), orders=Added(dict, {}), effects=Added(Array, None))),
    "reading": Record(Reading, dict(needs=list, shifted=list, makes_blanks=bool, shifts=bool)),
    "transform": Record(Transform, dict(kind=str, state=dict)),
    "product": Record(Product, dict(start=int, factors=list, contrasts=list)),

    "linear_fit": Record(LinearFit, dict(
        intercept=Number | Array, coef=Array, lam=Number, scale=Number, cutoff=Number,
        r_squared=Number, converged=bool, exact=bool, path="path", stages="stages",
        weights=Array, outliers=Array, penalty=Added(str, None), noise=Added(list, None),
        rival=Added(int, 0), sensitivity=Added(Number, 1.0), deviance=Added("deviance", None),
        scores=Added(Array, None), evidence=Added("evidence", None), memory=Added(Number, None),
        outlier_model=_OUTLIERS, ceiling=Added(Number, np.inf),
        class_models=Added(["outlier_model"], []))),
    "deviance": Record(Deviance, dict(
        value=Number, null=Number, dispersion=Number, alpha=Number, separated=bool)),
    "evidence": Record(Evidence, dict(
        probability=Array, rank=Array, linked=Array, draws=Array, pairs=Array,
        sceptical=Added(Array, None))),
    "path": Record(Path, dict(
        lams=Array, columns=Array, intercepts=Array, slopes=Array, unit=Array, bic=Array,
        cv=Array | None, cv_se=Array | None, aicc=Added(Array, None),
        excess=Added(Array, None))),
    "stages": Record(Stages, dict(
        k=Array, gamma=Number, scales=Array, columns=Array, intercepts=Array, slopes=Array)),

    "additive_fit": Record(AdditiveFit, dict(
        intercept=Number, parts=["part"], scale=Number, cutoff=Number, r_squared=Number,
        converged=bool, weights=Array, outliers=Array, scores=Array | None, noise=list,
        deviance="deviance", straight=bool, evidence="evidence", outlier_model=_OUTLIERS)),
    "part": Record(Part, dict(
        shape=str, axes=["axis"], mean=Array, coef=Array, root=Array, edf=Number, size=Number)),
    "axis": Record(Axis, dict(
        term=int, columns=Array, low=Array, high=Array, centre=Array, unit=Array, knots=Array,
        places=Array, cosines=int)),

    "svr_fit": Record(KernelFit, _KERNEL_FIT, _PREDICTOR),
    "machine": Record(SVRPredictor, dict(
        coordinates="coordinates", support=Array, members=["member"])),
    "coordinates": Record(Coordinates, dict(
        columns=Array, centre=Array, divisor=Array, rotation=Array | None, offset=Number,
        y_scale=Number)),
    "member": Record(Member, dict(
        kernel="kernel", inputs=Array, support=Array, dual=Array, bias=Number, share=Number,
        learned=Added("matern", None))),
    "matern": Record(Matern, dict(weights=Array, height=Number, slopes=Array, knots=Array | None)),
    "kernel": Record(Kernel, dict(kind=str, gamma=Number, degree=int, coef0=Number)),
    "tuned": Record(Tuned, dict(
        setting="setting", surface=Array, rmse=Number | None, scale=Number | None, converged=bool),
        attributes={"setting": "params"}),
    "setting": Record(SVRParams, dict(kernel="kernel", C=Number, epsilon=Number)),
    "bagged_fit": Record(BaggedFit, _KERNEL_FIT | dict(
        terms=Array, attribute_weights=Array, drawn=Array, size=int, C_factor=Number,
        by_size=Array, by_members=Array, out_of_bag=Number | None), _PREDICTOR),

    "causal_fit": Record(CausalFit, _KERNEL_FIT | dict(selection="selection"), _PREDICTOR),
    "selection": Record(Selection, dict(
        selector=str, kept=list, alpha=Number | None, tests=int, dropped=["separation"],
        max_sets=int | None, over_budget=list, scores=list, validated=bool,
        search=Added(str, "paper"), roles=Added(["role"], []))),
    "role": Record(Role, dict(
        variable=int, role=str, other=int, given=list, before=Number, after=Number)),
    "separation": Record(Separation, dict(variable=int, given=list, pvalue=Number)),
    **outlier_records.RECORDS,
}
# fmt: on


def write(kind: Any, value: Any, arrays: Arrays, path: str = "model") -> Any:
    """`value`, of the given `kind`, as JSON. Each array is named by the `path` of its field."""
    if isinstance(kind, list):
        return [write(kind[0], item, arrays, f"{path}.{k}") for k, item in enumerate(value)]
    if not isinstance(kind, str | tuple) or value is None:
        return encode(index_parts(value) if kind is pd.Index else value, arrays, path)
    names = [k for k in (kind if isinstance(kind, tuple) else [kind]) if RECORDS[k].holds(value)]
    if not names:
        raise TypeError(f"the format has no place for a {type(value).__name__} as {path}")
    record, document = RECORDS[names[0]], {}
    for name, own in record.fields.items():
        part = attrgetter(record.attributes.get(name, name))(value)
        if not (isinstance(own, Added) and _is_default(part, own.default)):
            document[name] = write(getattr(own, "kind", own), part, arrays, f"{path}.{name}")
    return {names[0]: document} if isinstance(kind, tuple) else document


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(default, dict | list):
        return not value
    return value is None if default is None else bool(np.array_equal(value, default))


def read(kind: Any, document: Any, arrays: Arrays) -> Any:
    """The value of the given `kind` that the JSON `document` stands for."""
    if isinstance(kind, list):
        return [read(kind[0], item, arrays) for item in document]
    if isinstance(kind, tuple):
        if not document:
            return None
        ((name, document),) = document.items()
        return read(kind[kind.index(name)], document, arrays)
    if not isinstance(kind, str):
        value = decode(document, arrays)
        value = index_from(value) if kind is pd.Index else value
        if not isinstance(value, kind):
            raise TypeError(f"a {type(value).__name__} stands for a {kind}")
        return value
    if document is None:
        return None
    record, parts = RECORDS[kind], {}
    if unknown := document.keys() - record.fields.keys():
        raise UnknownFieldError(f"{kind}.{min(unknown)}")
    for name, own in record.fields.items():
        implied = isinstance(own, Added) and name not in document
        part = own.default if implied else read(getattr(own, "kind", own), document[name], arrays)
        parts[name if record.make else record.attributes.get(name, name)] = part
    return (record.make or record.build)(**parts)
