"""The result of a linear method."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..design.design import Overview
from ..exceptions import InputError
from ..report import path_plots, row_plots
from ..report.canvas import Axes, Figure
from ..report.summary import Table, listing, table
from ..robust.self_paced import self_paced
from .estimation import Estimation
from .notes import on_forced_slopes, on_linear_fit

_CHECKED_EFFECTS = 100  # each takes a path of its own, and a summary must not wait for more


class LinearResult(Estimation):
    """A fitted linear model, with its path and its row weights."""

    _linear = True

    @property
    def params(self) -> pd.Series:
        """The intercept and every column's slope, in the data's units."""
        values = np.r_[self._fit.intercept, self._fit.coef][not self._spec.intercept :]
        return pd.Series(values, self._spec.param_labels, name="coef")

    @property
    def lam(self) -> float:
        """The strength of the penalty."""
        return float(self._fit.lam)

    @property
    def path(self) -> pd.DataFrame:
        """`params` at each lambda that was fitted, one row each, largest first."""
        path = self._fit.path
        values = np.zeros((len(path.lams), 1 + len(self._spec.labels)))
        values[:, 0], values[:, 1 + path.columns] = path.intercepts, path.slopes
        return pd.DataFrame(
            values[:, not self._spec.intercept :], self._lams(), self._spec.param_labels
        )

    @property
    def tuning(self) -> pd.DataFrame:
        """At each lambda: the number ``selected``, ``bic``, and any ``aicc``, ``cv``, ``cv_se``."""
        path = self._fit.path
        columns = {"selected": np.count_nonzero(path.slopes, axis=1), "bic": path.bic}
        validated = {} if path.cv is None else {"cv": path.cv, "cv_se": path.cv_se}
        validated |= {} if path.aicc is None else {"aicc": path.aicc}
        return pd.DataFrame(columns | validated, self._lams())

    def plot_path(self, ax: Axes = None) -> Axes:
        """Draw the coefficients against lambda, on the scale on which they are penalised.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        path = self._fit.path
        labels = [self._spec.labels[j] for j in path.columns]
        frame = pd.DataFrame(path.slopes * path.unit, self._lams(), labels)
        return path_plots.plot_path(frame, self.lam, self._options.standardize, ax)

    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the criterion (BIC, AICc or the cross-validated loss) against lambda.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return path_plots.plot_tuning(self.tuning, self.lam, ax)

    def plot_weights(self, ax: Any = None) -> Axes | Figure:
        """Draw each row's weight and, for AWLASSO, how the weights moved as the threshold rose.

        Parameters
        ----------
        ax : Axes, optional
            Two of them for AWLASSO.

        Returns
        -------
        Figure for AWLASSO, otherwise Axes
        """
        stages = self._fit.stages
        raw = stages is not None and (stages.scales == 1).all()
        threshold = f"Residual at which the weight reaches 0{'' if raw else ', in scales'}"
        return row_plots.plot_weights(self._standing(), self._weight_history(), threshold, ax)

    def _weight_history(self) -> pd.DataFrame | None:
        """Weights by threshold, for up to 200 rows spread over the largest residuals."""
        stages, sample = self._fit.stages, self._rows.sample
        if stages is None:
            return None
        size = np.abs(self.resid.to_numpy())
        rows = np.argsort(-size)[: max(200, np.count_nonzero(size > 1.5 * self.scale))]
        rows = rows[:: -(-len(rows) // 200)]
        resid = (
            sample.y[rows, None]
            - stages.intercepts
            - sample.X[np.ix_(rows, stages.columns)] @ stages.slopes.T
        )
        weights = self_paced(resid / stages.scales, stages.k, stages.gamma).T
        history = pd.DataFrame(weights, 1 / stages.k)
        if self._fit.noise is not None:
            history.loc[np.inf] = self._fit.weights[rows]
        return history

    def _own_findings(self, sample: Sample) -> list[str]:
        return [*super()._findings(sample), *on_linear_fit(self._spec, sample, self._fit)]

    def _findings(self, sample: Sample) -> list[str]:
        notes = self._own_findings(sample)
        if (box := self._options.box) is not None:
            slopes = self._fit.coef
            held = np.flatnonzero(np.isclose(box, slopes, 1e-9, 0).any(axis=0) & (slopes != 0))
            notes += [f"At a bound: {listing([self._spec.labels[j] for j in held])}."] * bool(
                len(held)
            )
        with suppress(InputError):  # where effects cannot be estimated, there is nothing to compare
            few = np.sum(self._options.penalty_factor == 0) <= _CHECKED_EFFECTS
            if few and not self._is_fixed and self._forced is not None:
                notes += on_forced_slopes(self._spec, self._fit, self._forced)
        return notes

    def _overview_without_rows(self) -> Overview:
        overview = super()._overview_without_rows()
        if self._kept_rows is None:
            return overview
        return replace(overview, kept=self._kept_and_bic[0], bic=self.bic)

    def _beside_slopes(self, slopes: np.ndarray) -> dict[str, Any]:
        return {}

    def _lams(self) -> pd.Index:
        return pd.Index(self._fit.path.lams, name="lam")

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        fit, spec = self._fit, self._spec
        effects = np.zeros(len(fit.coef))
        effects[fit.path.columns] = fit.coef[fit.path.columns] * fit.path.unit
        order = fit.selected[np.argsort(-np.abs(effects[fit.selected]), kind="stable")]
        lead = int(spec.intercept)
        columns = {
            "column": [spec.intercept_label] * lead + [spec.labels[j] for j in order],
            "coef": [fit.intercept] * lead + list(fit.coef[order]),
        }
        columns |= self._beside_slopes(np.r_[[np.nan] * lead, fit.coef[order]])
        if self._options.standardize:
            columns["standardised"] = [np.nan] * lead + list(effects[order])
        notes = ["For intervals and p-values, call inference(), or effect() for one term."]
        if fit.exact:
            notes.insert(
                0, "At least half the rows lie exactly on the fit, so any other row is flagged."
            )
        return (
            self._model._facts(self._options, fit),
            [table("Selected coefficients, largest first", columns, most and most + lead)],
            notes,
        )
