"""Estimates the effects of a linear fit's terms, and how far to trust them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..design.averages import Contrasts, contrasts_of
from ..design.design import Rows
from ..design.spec import DesignSpec
from ..evidence.signals import Evidence
from ..evidence.weigh import weigh_terms
from ..exceptions import InputError, _warn
from ..families import family_of
from ..formula.columns import Label
from ..inference.effects import double_selection
from ..inference.estimates import Estimates
from ..inference.flags import far_responses, flags_follow
from ..inference.refits import Refit, halves, warn_unconverged
from ..inference.splitting import aggregate, one_split
from ..inference.unpenalised import Method, Unpenalised, plain_solver
from ..linear.fit import LinearFit
from ..report.summary import listing
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample, standardize_sample
from ..solvers.weighted import WeightedLoss

_ESTIMATES = ["coef", "lwr", "upr", "pvalue", "se"]


class Effects(pd.DataFrame):
    """A frame whose labels stay text in LaTeX."""

    @property
    def _constructor(self) -> type["Effects"]:
        return Effects

    def to_latex(self, *args: Any, **options: Any) -> Any:
        return super().to_latex(*args, **{"escape": True} | options)


@dataclass(frozen=True)
class Estimator:
    model: Any  # the class
    spec: DesignSpec
    rows: Rows
    options: Any
    fit: LinearFit

    @cached_property
    def sample(self) -> Sample:
        return self.rows.sample

    @cached_property
    def method(self) -> Method:
        solve = partial(_solver, self.model, self.options)
        return Method(solve, self.model._quantile(self.options), self.options.box)

    def effect(self, terms: list[Label], level: float) -> Effects:
        wanted = [self._contrasts(term, rebased=False) for term in terms]
        refits: dict[bytes, list[Unpenalised]] = {}
        tables = []
        for term, contrasts in zip(terms, wanted):
            columns = self._controlled(contrasts.columns)
            if columns.tobytes() not in refits:
                refits[columns.tobytes()] = self._refits(columns)
            fits = refits[columns.tobytes()]
            found = fits[0].estimates(contrasts.weights)
            if not found.known.any() and len(found.known) > 1:  # the reference level may be rare
                contrasts = self._contrasts(term, rebased=True)
                found = fits[0].estimates(contrasts.weights)
            tables.append(self._effect(term, contrasts, found, fits, level))
        return Effects(pd.concat(tables))

    def inference(self, level: float, splits: int, refit: Refit) -> pd.DataFrame:
        sample, options, spec = self.sample, self.options, self.spec
        if self.options.is_fixed:
            values = self.fixed.table(level)
            # Whitening or absorbing leaves the intercept without an estimate.
            labels = spec.param_labels[len(spec.param_labels) - len(values) :]
            return Effects(values, labels, _ESTIMATES)
        self._refuse_other_quantiles()
        split = partial(one_split, sample, refit, self.method)
        found = options.executor.map(split, halves(sample, splits, options.seed), "splits")
        warn_unconverged(estimates.converged for estimates in found)
        values = aggregate(found, len(spec.labels), level)
        if self.forced is not None:
            values[1 + self.forced.columns] = self.forced.table(level)
        return Effects(values[not spec.intercept :], spec.param_labels, _ESTIMATES)

    @cached_property
    def fixed(self) -> Estimates:
        """Those of the fit itself, if it selected nothing."""
        return self._own.estimates()

    @cached_property
    def forced(self) -> Estimates | None:
        """The effects of the unpenalised columns, if the others are penalised."""
        columns = np.flatnonzero((self.options.factor == 0) & self.sample.varying)
        if not len(columns):
            return None
        found = self.method.refit(self.sample, self._controlled(columns))
        warn_unconverged([found.converged])
        return found.estimates().of(columns)

    @cached_property
    def evidence(self) -> Evidence:
        """On the rows that the fit trusts: all of them, if its method is not robust."""
        if self.method.quantile not in (None, 0.5):
            raise InputError(
                "evidence() is about the centre of the data, so it needs quantile=0.5."
            )
        fit, family = self.fit, family_of(self.sample)
        v, sensitivity = fit.weights, fit.sensitivity
        if fit.noise is None and self.options.method != "lasso":
            v, sensitivity = ~fit.outliers * 1.0, 1.0
        data, dispersion = standardize_sample(self.sample, standardize=True, robust=True), 1.0
        if fit.deviance:
            family = family.overdispersed(fit.deviance.alpha, family.exposure(self.sample))
            eta = self.sample.predictor(fit.intercept, fit.coef)
            dispersion = family.dispersion(self.sample, eta, v, len(fit.selected) + 1)
        loss = WeightedLoss(data, family, v, dispersion, sensitivity)
        return weigh_terms(loss, self.options.factor).evidence

    @cached_property
    def _own(self) -> Unpenalised:
        if (
            self.sample.counts @ (self.fit.weights > 0)
            < len(self.fit.selected) + self.spec.intercept + 1
        ):
            raise InputError("With lam=0, standard errors need more rows than columns.")
        return self.method.of_fit(self.sample, self.fit)

    def _contrasts(self, term: Label, rebased: bool) -> Contrasts:
        w = self.sample.w * (self.fit.weights > 0)
        return contrasts_of(self.spec, self.rows, term, w, rebased)

    def _flags_follow(self, fit: Unpenalised, contrasts: np.ndarray) -> np.ndarray:
        return flags_follow(self.sample, fit, contrasts)

    def _controlled(self, wanted: np.ndarray) -> np.ndarray:
        """The `wanted` columns, with the controls that they need."""
        if self.options.is_fixed:
            return np.arange(len(self.spec.labels))
        self._refuse_other_quantiles()
        forced = self.options.factor == 0
        if (box := self.options.box) is not None:
            forced = forced | (box[0] > 0) | (box[1] < 0)
        return double_selection(self.sample, wanted, forced, self._selects_robustly())

    def _selects_robustly(self) -> bool:
        return bool(self.options.method != "lasso")

    def _refits(self, columns: np.ndarray) -> list[Unpenalised]:
        """The method's fit; then one on all rows, if that is another."""
        fits = [self._own if self.options.is_fixed else self.method.refit(self.sample, columns)]
        if fits[0].weights.min() < 1 or fits[0].scores.jackknife and self.options.method != "lasso":
            fits.append(self.method.on_all_rows.refit(self.sample, columns))
        warn_unconverged([fits[0].converged])
        return fits

    def _effect(
        self,
        term: Label,
        contrasts: Contrasts,
        found: Estimates,
        fits: list[Unpenalised],
        level: float,
    ) -> pd.DataFrame:
        if not found.known.any():
            raise InputError(
                f"The effect of {term!r} cannot be estimated: it is constant, or other terms "
                "determine it, or it rests on a single row or group."
            )
        if not found.known.all():
            lost = [label for label, known in zip(contrasts.labels, found.known) if not known]
            _warn(f"Too few rows or groups settle {listing(lost)}, which has no estimate.")
        whole = found if len(fits) == 1 else fits[1].estimates(contrasts.weights)
        table, other = (
            pd.DataFrame(e.table(level), contrasts.labels, _ESTIMATES) for e in (found, whole)
        )
        table["term_pvalue"], table["coef_all"] = found.joint_pvalue(), other["coef"]
        doubtful = ((table["coef"] - other["coef"]).abs() > table["se"]).to_numpy()
        # A wrong class can only be seen where the term is sure of the other, so it always follows.
        if doubtful.any() and self.spec.classes is None:
            doubtful = doubtful & self._flags_follow(fits[0], contrasts.weights)
            if doubtful.any():
                _widen(table, other, doubtful)
                table["term_pvalue"] = np.fmax(table["term_pvalue"], whole.joint_pvalue())
        if not doubtful.any():
            self._warn_of_spared_rows(fits[0], contrasts, table)
        return table[["coef", "se", "lwr", "upr", "pvalue", "term_pvalue", "coef_all"]]

    def _warn_of_spared_rows(
        self, fit: Unpenalised, contrasts: Contrasts, table: pd.DataFrame
    ) -> None:
        """Errors in one arm of a trial look like its effect, which the outlier model keeps."""
        model = self.fit.outlier_model if self._selects_robustly() else None
        if not model or model.noise.verdicts is None or self.fit.deviance:
            return
        far = far_responses(self.sample, fit)
        if not self._flags_follow(replace(fit, weights=~far * 1.0), contrasts.weights).any():
            return
        rest = self.sample.take(np.flatnonzero(~far & (fit.weights > 0)))
        other = self.method.on_all_rows.refit(rest, fit.columns).estimates(contrasts.weights)
        without = other.table(0.95)[:, 0]
        for k in np.flatnonzero((table["coef"] - without).abs() > 3 * table["se"])[:1]:
            _warn(
                f"{far.sum():,} rows with far responses are not flagged, and which rows they are "
                f"depends on {table.index[k]}. They are taken for its effect. If they are errors, "
                f"the estimate is {without[k]:.3g} and not {table['coef'].iloc[k]:.3g}."
            )

    def _refuse_other_quantiles(self) -> None:
        if self.method.quantile not in (None, 0.5):
            raise InputError(
                "After a selection, effect() and inference() choose their controls at the centre "
                "of the data, so they need quantile=0.5. For another quantile, fit with lam=0."
            )


@dataclass(frozen=True)
class StandInEstimator(Estimator):
    """Its `sample` is a least squares problem that already holds the row weights."""

    @cached_property
    def evidence(self) -> Evidence:
        data, factor = standardize_sample(self.sample, True, False), self.options.factor
        return weigh_terms(plain_solver(data, factor).weighted_loss, factor).evidence

    @cached_property
    def _own(self) -> Unpenalised:
        return self.method.refit(self.sample, np.arange(len(self.spec.labels)))

    def _selects_robustly(self) -> bool:
        return False


def _solver(model: Any, options: Any, data: StandardizedSample, factor: np.ndarray) -> PathSolver:
    solver: PathSolver = model._solver(data, replace(options, penalty_factor=factor), SERIAL.track)
    return solver


def _widen(table: pd.DataFrame, other: pd.DataFrame, rows: np.ndarray) -> None:
    """To hold the `other` table's answer too, in the given `rows`."""
    opposed = table["coef"] * other["coef"] < 0
    table.loc[rows, "lwr"] = np.minimum(table["lwr"], other["lwr"])[rows]
    table.loc[rows, "upr"] = np.maximum(table["upr"], other["upr"])[rows]
    table.loc[rows, "pvalue"] = np.maximum(table["pvalue"], other["pvalue"]).mask(opposed, 1)[rows]
    first = table[rows].iloc[0]
    _warn(
        f"Which rows are flagged depends on {listing(list(table.index[rows]))}, so they may be its "
        f"effect and no errors. The estimate is {first['coef']:.3g} without them, and "
        f"{first['coef_all']:.3g} with them. The interval holds both."
    )
