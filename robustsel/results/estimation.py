"""Estimates the effects of a linear fit's terms, and how far to trust them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..design.spec import DesignSpec
from ..evidence.signals import Evidence
from ..evidence.weigh import weigh_terms
from ..exceptions import InputError, _unknown
from ..families import FAMILIES
from ..formula.columns import Label
from ..inference.effects import double_selection
from ..inference.estimates import Estimates
from ..inference.refits import Refit, halves, warn_unconverged
from ..inference.splitting import aggregate, one_split
from ..inference.unpenalised import of_fit
from ..linear.fit import LinearFit
from ..solvers.standardize import standardize_sample
from ..solvers.weighted import WeightedLoss

_ESTIMATES = ["coef", "lwr", "upr", "pvalue", "se"]


@dataclass(frozen=True)
class Estimator:
    spec: DesignSpec
    sample: Sample
    options: Any
    fit: LinearFit
    quantile: float | None  # that the method fits, or None for a mean
    df_resid: float

    def effect(self, term: Label, level: float) -> pd.DataFrame:
        spec = self.spec
        if term not in spec.terms and term not in spec.labels:
            raise _unknown("term", term, spec.terms)
        t = spec.terms.index(term) if term in spec.terms else spec.term_of[spec.labels.index(term)]
        columns = np.flatnonzero(spec.term_of == t)
        found = (self.fixed if self.options.is_fixed else self._effects(columns)).of(columns)
        if not found.known.any():
            raise InputError(
                f"The effect of {term!r} cannot be estimated: it is constant, or other terms "
                "determine it, or it rests on a single row or group."
            )
        frame = pd.DataFrame(found.table(level), [spec.labels[j] for j in columns], _ESTIMATES)
        return frame[["coef", "se", "lwr", "upr", "pvalue"]].assign(
            term_pvalue=found.joint_pvalue()
        )

    def inference(self, level: float, splits: int, refit: Refit) -> pd.DataFrame:
        sample, options, spec = self.sample, self.options, self.spec
        if self.options.is_fixed:
            return pd.DataFrame(self.fixed.table(level), spec.param_labels, _ESTIMATES)
        self._refuse_other_quantiles()
        split = partial(one_split, sample, refit)
        found = options.executor.map(split, halves(sample, splits, options.seed), "splits")
        warn_unconverged(estimates.converged for estimates in found)
        values = aggregate(found, len(spec.labels), level)
        if self.forced is not None:
            values[1 + self.forced.columns] = self.forced.table(level)
        return pd.DataFrame(values[not spec.intercept :], spec.param_labels, _ESTIMATES)

    @cached_property
    def fixed(self) -> Estimates:
        """Those of the fit itself, if it selected nothing."""
        if self.df_resid < 1:
            raise InputError("With lam=0, standard errors need more rows than columns.")
        return of_fit(self.sample, self.fit, self.quantile)

    @cached_property
    def forced(self) -> Estimates | None:
        """The effects of the unpenalised columns, if the others are penalised."""
        columns = np.flatnonzero((self.options.penalty_factor == 0) & self.sample.varying)
        return self._effects(columns).of(columns) if len(columns) else None

    @cached_property
    def evidence(self) -> Evidence:
        """On the rows that the fit trusts: all of them, if its method is not robust."""
        if self.quantile not in (None, 0.5):
            raise InputError(
                "evidence() is about the centre of the data, so it needs quantile=0.5."
            )
        fit, family = self.fit, FAMILIES[self.sample.family]
        v, sensitivity = fit.weights, fit.sensitivity
        if fit.noise is None and self.options.method != "lasso":
            v, sensitivity = ~fit.outliers * 1.0, 1.0
        data, dispersion = standardize_sample(self.sample, standardize=True, robust=True), 1.0
        if fit.deviance:
            family = family.overdispersed(fit.deviance.alpha, family.exposure(self.sample))
            eta = self.sample.predictor(fit.intercept, fit.coef)
            dispersion = family.dispersion(self.sample, eta, v, len(fit.selected) + 1)
        loss = WeightedLoss(data, family, v, dispersion, sensitivity)
        return weigh_terms(loss, self.options.penalty_factor).evidence

    def _effects(self, columns: np.ndarray) -> Estimates:
        self._refuse_other_quantiles()
        found = double_selection(self.sample, columns, self.options.penalty_factor == 0)
        warn_unconverged([found.converged])
        return found

    def _refuse_other_quantiles(self) -> None:
        if self.quantile not in (None, 0.5):
            raise InputError(
                "After a selection, effect() and inference() refit the centre of the data, so they "
                "need quantile=0.5. For another quantile, fit with lam=0."
            )
