"""Estimates the effects of a linear fit's terms, and how far to trust them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..design.averages import Contrasts, contrasts_of, own_slopes
from ..design.design import Rows
from ..design.spec import DesignSpec
from ..evidence.signals import Evidence
from ..evidence.weigh import weigh_terms
from ..exceptions import InputError, _warn
from ..families import family_of, loss_of
from ..formula.columns import Label
from ..inference.effects import (
    ROWS_FOR_ONE_TABLE,
    ROWS_TO_KEEP_ALL,
    DoubleSelection,
    double_selection,
    has_rows_for_all,
)
from ..inference.estimates import Estimates
from ..inference.flags import far_responses, flags_follow
from ..inference.refits import Refit, halves, warn_unconverged
from ..inference.splitting import aggregate, one_split
from ..inference.unpenalised import Method, Unpenalised, plain_solver
from ..linear.fit import LinearFit
from ..linear.tuning import standings
from ..outliers.isolated import Isolation
from ..outliers.settings import SETTINGS
from ..report.frames import ReportFrame
from ..report.summary import listing
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample, standardize_sample
from ..solvers.weighted import WeightedLoss
from .suspects import off_band, with_off_band

_ESTIMATES = ["coef", "lwr", "upr", "pvalue", "se"]
_IN_A_REPORT = ["coef", "se", "lwr", "upr", "pvalue"]
_MOST_TERMS = 1_000

Wanted = tuple[Label, Contrasts]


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

    def effect(self, terms: list[Label], level: float) -> ReportFrame:
        wanted = [(term, self._contrasts(term, rebased=False)) for term in terms]
        controls = [self._controlled(contrasts.columns) for _, contrasts in wanted]
        tables = self._tables(wanted, controls, self.method, level)
        for term, table in zip(terms, tables):
            if table["coef"].isna().all():
                raise InputError(
                    f"The effect of {term!r} cannot be estimated: it is constant, or other terms "
                    "determine it, or it rests on a single row or group."
                )
        return self._report(tables)

    def all_effects(self, level: float) -> ReportFrame:
        """The terms share one set of row weights, and one refit if the rows allow that."""
        sample, terms = self.sample, [self.spec.terms[t] for t in np.unique(self.spec.term_of)]
        if not 0 < len(terms) <= _MOST_TERMS:
            raise InputError(
                f"effect() makes a table of 1 to {_MOST_TERMS:,} terms, and the formula has "
                f"{len(terms):,}. Name some, as in effect(['a', 'b'])."
            )
        if not self.options.is_fixed:
            self._refuse_other_quantiles()
        wanted = [(term, self._in_any_form(term)) for term in terms]
        plenty = self.options.is_fixed or has_rows_for_all(sample, ROWS_TO_KEEP_ALL)
        controls = [np.arange(len(self.spec.labels))] * len(terms)
        if not (plenty or has_rows_for_all(sample, ROWS_FOR_ONE_TABLE)):
            tracked = self.options.executor.track(wanted, "controls")
            controls = [self._search.columns(contrasts.columns) for _, contrasts in tracked]
        method = self.method if plenty else self._without_codes
        return self._report(self._tables(wanted, controls, method, level))

    @cached_property
    def unshrunk(self) -> np.ndarray | None:
        """The intercept and the selected slopes without a penalty, under the fit's row weights."""
        columns, sample = self.fit.selected, self.sample
        if not len(columns) < min(sample.counts.sum() - 2, _MOST_TERMS):
            return None
        return self._under_own_weights.slopes(sample, columns)

    def inference(self, level: float, splits: int, refit: Refit) -> pd.DataFrame:
        sample, options, spec = self.sample, self.options, self.spec
        if self.options.is_fixed:
            values = self.fixed.table(level)
            # Whitening or absorbing leaves the intercept without an estimate.
            values = values[max(len(values) - len(spec.param_labels), 0) :]
            labels = spec.param_labels[len(spec.param_labels) - len(values) :]
            return ReportFrame(values, labels, _ESTIMATES)
        self._refuse_other_quantiles()
        split = partial(one_split, sample, refit, self.method)
        found = options.executor.map(split, halves(sample, splits, options.seed), "splits")
        warn_unconverged(estimates.converged for estimates in found)
        values = aggregate(found, len(spec.labels), level)
        if self.forced is not None:
            values[1 + self.forced.columns] = self.forced.table(level)
        return ReportFrame(values[not spec.shows_intercept :], spec.param_labels, _ESTIMATES)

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
            family = loss_of(self.sample, v, fit.deviance.alpha)
            eta = self.sample.predictor(fit.intercept, fit.coef)
            dispersion = family.dispersion(self.sample, eta, v, len(fit.selected) + 1)
        loss = WeightedLoss(data, family, v, dispersion, sensitivity)
        return weigh_terms(loss, self.options.factor).evidence.drawn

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

    def _in_any_form(self, term: Label) -> Contrasts:
        """Its own slopes, if it has no one average effect."""
        try:
            return self._contrasts(term, rebased=False)
        except InputError:
            return own_slopes(self.spec, term)

    @property
    def _under_own_weights(self) -> Method:
        return self.method.under(self.fit)

    @property
    def _without_codes(self) -> Method:
        """The fit keeps a row with a code in a column that it left out. That would pin a slope."""
        if not self._selects_robustly() or self.fit.outlier_model is None:
            return self._under_own_weights
        X = np.delete(self.sample.X, self.fit.selected, axis=1)
        sound = Isolation.of(X, 1).surprise(X) <= SETTINGS.code_surprise
        return self.method.under(replace(self.fit, weights=self.fit.weights * sound))

    @property
    def _for_selection(self) -> Method:
        """Controls are chosen by least squares or likelihood, so a quantile's outliers must go."""
        if self.method.quantile is None:
            return self._under_own_weights
        return self.method.on_all_rows.under(replace(self.fit, weights=~self.fit.outliers * 1.0))

    @cached_property
    def _search(self) -> DoubleSelection:
        data, factor = standardize_sample(self.sample, True, True), 1.0 - self._forced_columns
        return DoubleSelection.of(self._for_selection.solve(data, factor), factor)

    @property
    def _forced_columns(self) -> np.ndarray:
        forced: np.ndarray = self.options.factor == 0
        if (box := self.options.box) is not None:
            forced = forced | (box[0] > 0) | (box[1] < 0)
        return forced

    def _report(self, tables: list[pd.DataFrame]) -> ReportFrame:
        table = pd.concat(tables)
        if len(lost := table.index[table["coef"].isna()]):
            _warn(f"Too few rows or groups settle {listing(list(lost))}, which has no estimate.")
        if len(widened := table[table.pop("widened")]):
            _warn(
                f"Which rows are flagged depends on {listing(list(widened.index))}, so they may be "
                f"its effect and no errors. The estimate is {widened['coef'].iloc[0]:.3g} without "
                f"them, and {widened['coef_all'].iloc[0]:.3g} with them. The interval holds both."
            )
        if not family_of(self.spec).least_squares:
            with np.errstate(over="ignore"):
                table[["ratio", "ratio_lwr", "ratio_upr"]] = np.exp(table[["coef", "lwr", "upr"]])
        return ReportFrame(table)

    def _flags_follow(
        self, fit: Unpenalised, contrasts: np.ndarray, lines: np.ndarray
    ) -> np.ndarray:
        far = self._off_band(self.rows.sample, self.fit.outliers)
        return flags_follow(self.sample, fit, contrasts, lines, self.fit.selected, far)

    def _off_band(self, sample: Sample, flagged: np.ndarray) -> np.ndarray:
        found = off_band(self.fit.outlier_model, self.spec.labels, sample, flagged)
        return with_off_band(np.zeros(len(flagged), bool), found)

    def _controlled(self, wanted: np.ndarray) -> np.ndarray:
        """The `wanted` columns, with the controls that they need."""
        if self.options.is_fixed:
            return np.arange(len(self.spec.labels))
        self._refuse_other_quantiles()
        return double_selection(self.sample, wanted, self._forced_columns, self._selects_robustly())

    def _selects_robustly(self) -> bool:
        return bool(self.options.method != "lasso")

    def _refits(self, columns: np.ndarray, method: Method) -> list[Unpenalised]:
        """The method's fit; then one on all rows, if that is another."""
        fits = [self._own if self.options.is_fixed else method.refit(self.sample, columns)]
        if fits[0].weights.min() < 1 or fits[0].scores.jackknife and self.options.method != "lasso":
            fits.append(self.method.on_all_rows.refit(self.sample, columns))
        warn_unconverged([fits[0].converged])
        return fits

    def _tables(
        self, wanted: list[Wanted], controls: list[np.ndarray], method: Method, level: float
    ) -> list[pd.DataFrame]:
        """One for each term. Those that have the same `controls` share a refit."""
        sharing: dict[bytes, list[int]] = {}
        for k, columns in enumerate(controls):
            sharing.setdefault(columns.tobytes(), []).append(k)
        found: dict[int, pd.DataFrame] = {}
        for places in self.options.executor.track(list(sharing.values()), "refits"):
            fits = self._refits(controls[places[0]], method)
            found |= dict(
                zip(places, self._from_one_refit([wanted[k] for k in places], fits, level))
            )
        return [found[k] for k in range(len(wanted))]

    def _from_one_refit(
        self, wanted: list[Wanted], fits: list[Unpenalised], level: float, rebase: bool = True
    ) -> list[pd.DataFrame]:
        weights = np.vstack([contrasts.weights for _, contrasts in wanted])
        labels = [label for _, contrasts in wanted for label in contrasts.labels]
        sizes = np.array([len(contrasts.labels) for _, contrasts in wanted])
        places = np.split(np.arange(len(labels)), sizes.cumsum()[:-1])
        found, lines = fits[0].estimates(weights), sizes.repeat(sizes)
        lost = [len(at) > 1 and not found.known[at].any() for at in places]
        if rebase and any(lost):  # the reference level may be rare
            wanted = [
                (t, self._contrasts(t, True) if new else c) for (t, c), new in zip(wanted, lost)
            ]
            return self._from_one_refit(wanted, fits, level, rebase=False)
        whole = found if len(fits) == 1 else fits[1].estimates(weights)
        own, other = found.table(level), whole.table(level)
        widened = np.abs(own[:, 0] - other[:, 0]) > own[:, 4]
        # A wrong class can only be seen where the term is sure of the other, so it always follows.
        if self.spec.classes is None and not family_of(self.spec).has_baseline:
            if widened.any():
                widened[widened] = self._flags_follow(fits[0], weights[widened], lines[widened])
            if not widened.any():
                self._warn_of_spared_rows(fits[0], Contrasts(labels, weights), own, lines)
        else:
            widened[:] = False
        own[widened] = _holding_both(own[widened], other[widened])
        joint = [
            np.fmax.reduce(
                [e.of(at).joint_pvalue() for e in (found, whole)[: 1 + widened[at].any()]]
            )
            for at in places
        ]
        columns = {name: own[:, _ESTIMATES.index(name)] for name in _IN_A_REPORT}
        columns |= {"term_pvalue": np.repeat(joint, sizes), "coef_all": other[:, 0]}
        table = pd.DataFrame(columns | {"widened": widened}, labels)
        return [table.iloc[at[0] : at[-1] + 1] if len(at) else table[:0] for at in places]

    def _warn_of_spared_rows(
        self, fit: Unpenalised, contrasts: Contrasts, table: np.ndarray, lines: np.ndarray
    ) -> None:
        """Errors in one arm of a trial look like its effect, which the outlier model keeps."""
        model = self.fit.outlier_model if self._selects_robustly() else None
        if not model or model.noise.verdicts is None or self.fit.deviance:
            return
        far = far_responses(self.sample, fit)
        if not self._flags_follow(replace(fit, weights=~far * 1.0), contrasts.weights, lines).any():
            return
        rest = self.sample.take(np.flatnonzero(~far & (fit.weights > 0)))
        other = self.method.on_all_rows.refit(rest, fit.columns).estimates(contrasts.weights)
        coef, se, without = table[:, 0], table[:, 4], other.table(0.95)[:, 0]
        for k in np.flatnonzero(np.abs(coef - without) > 3 * se)[:1]:
            _warn(
                f"{far.sum():,} rows with far responses are not flagged, and which rows they are "
                f"depends on {contrasts.labels[k]}. They are taken for its effect. If they are "
                f"errors, the estimate is {without[k]:.3g} and not {coef[k]:.3g}."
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
        return standings(plain_solver(data, factor), factor).evidence.drawn

    @cached_property
    def _own(self) -> Unpenalised:
        return self.method.refit(self.sample, np.arange(len(self.spec.labels)))

    @property
    def _under_own_weights(self) -> Method:
        return self.method

    def _selects_robustly(self) -> bool:
        return False


def _solver(model: Any, options: Any, data: StandardizedSample, factor: np.ndarray) -> PathSolver:
    solver: PathSolver = model._solver(data, replace(options, penalty_factor=factor), SERIAL.track)
    return solver


def _holding_both(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Rows of `Estimates.table`, whose intervals and p-values hold the `other` answer too."""
    pvalue = np.where(own[:, 0] * other[:, 0] < 0, 1, np.maximum(own[:, 3], other[:, 3]))
    ends = np.minimum(own[:, 1], other[:, 1]), np.maximum(own[:, 2], other[:, 2])
    return np.column_stack([own[:, 0], *ends, pvalue, own[:, 4]])
