"""What the result of every method offers: its notes, summary and plots, and saving."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..design.design import Design, Overview
from ..exceptions import InputError, _number
from ..formula.columns import Label
from ..io import archive
from ..io.schema import SavedModel
from ..report import row_plots
from ..report.calibration_plot import plot_calibration
from ..report.canvas import Axes, Figure, short
from ..report.cell_plot import plot_cells
from ..report.summary import Summary, Table
from .cautions import flagged_total
from .cells import all_inputs
from .diagnostics import RowReport
from .predicting import Predicting
from .state import F

_NAIVE = ("bse", "pvalues", "tvalues", "conf_int", "cov_params")
_LINEAR = (
    "That needs a linear method, such as 'awlasso'; for a curve, put ns(x, df=3) in its formula. "
    "To see what this fit found, use terms and plot_terms() after 'gam', and "
    "plot_partial_dependence() after the SVR methods."
)
# What only some methods have, and what to use instead.
_ELSEWHERE = {
    **dict.fromkeys(("params", "effect", "inference", "stability", "plot_coefficients"), _LINEAR),
    **dict.fromkeys(("lam", "path", "plot_path"), "It has no penalty path: see tuning."),
    **dict.fromkeys(("df_model", "df_resid", "bic"), "To compare fits, use robustsel.compare()."),
    **dict.fromkeys(
        ("evidence", "plot_evidence"),
        "Use 'gam' or a linear method for that, or the feature_weights of 'bagged_svr'.",
    ),
    **dict.fromkeys(
        ("terms", "plot_terms", "plot_partial_dependence"),
        "A linear method has params and plot_coefficients(), 'gam' has terms and plot_terms(), "
        "and the SVR methods have plot_partial_dependence().",
    ),
    **dict.fromkeys(
        ("feature_weights", "plot_feature_weights", "plot_subset_size", "plot_ensemble_size"),
        "That needs 'bagged_svr'. For the terms that matter, see selected.",
    ),
    **dict.fromkeys(("selection", "plot_selection"), "That needs 'causal'. See selected."),
    "hyperparameters": "That needs an SVR method. See tuning.",
}


class Result(Predicting[F], ABC):
    """A fitted model. `robustsel.fit` and ``Model.fit`` make these."""

    _predicts_from_rows = False

    @property
    def selected(self) -> list[Label]:
        """The labels of the columns that the model uses, in the design's order."""
        return [self._spec.labels[j] for j in self._fit.selected]

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._overview.used

    @property
    def scale(self) -> float:
        """A robust estimate of the residuals' standard deviation."""
        return float(self._fit.scale)

    @property
    def converged(self) -> bool:
        """Whether every solver met its tolerance."""
        return bool(self._fit.converged)

    @property
    def fittedvalues(self) -> Any:
        """What `predict` gives for each row used."""
        return self._labelled(self._training.whole.predictions, self._rows.index)

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value, for each row used.

        After ``Surv`` it is the martingale residual. For a rating it is the chance of a lower
        level, less that of a higher one. For several classes it is the chance of any other class.
        """
        return self._by_row(self._training.whole.resid, "resid")

    @property
    def weights(self) -> pd.Series:
        """The weight in [0, 1] that the method gave each row, apart from any sample_weight."""
        return self._by_row(self._fit.weights, "weight")

    @property
    def outliers(self) -> pd.Index:
        """The labels of the rows not to trust."""
        return self._rows.index[self._fit.outliers]

    @property
    def rsquared(self) -> float:
        """The share of the variance that is explained, on the rows that the fit keeps."""
        return float(self._fit.r_squared)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What looks wrong with the data or the fit, and what to try. The gravest come first."""
        return (*self._overview.cautions, *self._overview.notes, *self._training.findings())

    @cached_property
    def model(self) -> Any:
        """The model that was fitted, with ``formula``, ``endog``, ``exog`` and ``exog_names``."""
        rows = self._rows
        used, notes = np.ones(len(rows.index), bool), self._overview.notes
        design = Design(self._spec, rows, used, notes)
        return self._model._holding(design, self._options.as_given(self._spec))

    @property
    def cells(self) -> pd.DataFrame:
        """The values that look wrong, worst first.

        Each has its ``row``, ``column``, ``value``, the ``expected`` one, and a ``score``: how many
        sds it is from that. The ``cause`` is "decimal", "unit", "sign", "swap", "code", "total" or
        "other". ``corrected`` is the value before that mistake, if one is likelier than all others.
        """
        return self._report.cells.reset_index(drop=True)

    def diagnostics(self) -> pd.DataFrame:
        """Describe each row used.

        Returns
        -------
        DataFrame
            ``weight``; ``std_resid``, the residual over `scale`, or with a family the quantile
            residual; ``leverage``, a robust distance in x; ``kind``: regular, vertical outlier,
            good leverage or bad leverage; and ``suspect``, the column that made the row an outlier,
            or else that of its worst entry in `cells`. Where the outlier model judged the rows,
            ``score`` is the log odds that the row is an error, and those above 0 are flagged.
        """
        return self._report.with_suspects()

    def plot_cells(self, ax: Axes = None) -> Axes:
        """Draw a map of the cells that are wrong or blank, coloured by their cause.

        A large table shows its worst rows and columns.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        inputs = all_inputs(self._report.spec, self._report.rows)
        blank = pd.DataFrame(np.isnan(inputs.values), self._rows.index, inputs.labels)
        return plot_cells(self._report.cells, blank, ax)

    def plot_diagnostics(self, ax: Any = None) -> Figure:
        """Draw the outlier map, residuals against fitted values, and a normal Q-Q plot.

        Parameters
        ----------
        ax : sequence of three Axes, optional
            With a time, there is a fourth panel: the residuals against that.

        Returns
        -------
        Figure
        """
        cutoffs = self._fit.cutoff, self._report.distances.metric.cutoff
        return row_plots.plot_diagnostics(
            self._report.standing(),
            self._training.whole.linear.reshape(self.nobs, -1).max(axis=1),  # of any classes
            *cutoffs,
            self._state.scoring.axis_names,
            self._rows.times,
            ax,
        )

    def plot_calibration(self, ax: Axes = None) -> Axes:
        """Draw the observed mean against this fit's prediction, in bins of the rows not flagged.

        Where the flagged rows hold much of the total, the means with them are drawn too.
        For classes, it shows whether the probabilities can be taken at their word. These are the
        training rows, so a fit with many columns for its rows looks better than it is.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        whole = self._training.whole
        sample, y, flagged = whole.rows.sample, whole.response, self._fit.outliers
        both, label = bool(flagged_total(sample, flagged, y)), self._spec.response
        values = self._family.calibration(y, whole.linear)
        # A row of ratings or classes has a probability for each of them.
        w, flagged = (own.repeat(values[0].size // len(y)) for own in (sample.w, flagged))
        key, predicted, observed = map(np.ravel, values)
        quantity = self._family.calibrated.format(short(label))
        return plot_calibration(key, predicted, observed, w, flagged, both, quantity, ax)

    def save(self, path: str | PathLike, *, data: bool = True) -> None:
        """Write the model to one file, which `robustsel.load` opens in this or any later release.

        Parameters
        ----------
        path : str or path
            Used as it is; ``.npz`` is the usual ending. An existing file is replaced atomically
            and keeps its permissions. A symbolic link is followed.
        data : bool, default True
            Whether to include the training rows. Without them the model still predicts, with
            intervals, and has its summary. Factor levels, the columns' ranges and quantiles, and
            the sorted held-out residuals remain. The kernel methods need their rows.
        """
        if not data and self._predicts_from_rows:
            raise InputError(
                f"{self._model._title} cannot be saved with data=False: it predicts from its "
                "support vectors, which are training rows, and its coefficients give their "
                "responses back. Save it with its data, or fit a linear method."
            )
        state, training = replace(self._state, fit=self._fit_to_save()), self._training
        if data and training.in_memory:
            rows = training.in_memory.rows
            own = dict[str, Any](rows=rows, calibration=training.in_memory.known_calibration)
        else:
            state = replace(state.without_rows(), overview=self._overview_without_rows())
            own = dict(calibration=training.calibration, checker=training.checker)
            own["aliased"] = list(training.aliased)
        method, options = self._options.method, vars(self._options)
        saved = method, options, self._spec, state.overview, state.fit, state.learned
        archive.write(path, SavedModel(*saved, **own))

    @abstractmethod
    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the criterion that chose the tuning values."""

    def summary(self, max_rows: int | None = 15) -> Summary:
        """Report the fit on one screen.

        Parameters
        ----------
        max_rows : int or None, default 15
            The most slopes to show, and about twice the most outliers. None shows all of both.

        Returns
        -------
        Summary
            Prints as text; also has ``as_text()``, ``as_html()`` and ``as_latex()``.
        """
        most = None if max_rows is None else _number("max_rows", max_rows, 1, whole=True)
        overview = self._overview
        own, tables, notes = self._describe(most)
        if overview.flagged and self._training.in_memory:
            tables.append(self._report.worst_rows(most and (most + 1) // 2))
        if any(t.shortened for t in tables):
            notes.insert(0, "summary(max_rows=None) shows every row of these tables.")
        facts = {
            "Formula": self._spec.formula,
            "Columns": f"{len(self._fit.selected):,} selected of {len(self._spec.labels):,}",
            "Rows": (
                f"{overview.used:,} used, {overview.dropped:,} dropped, {overview.flagged:,} "
                "flagged as outliers"
            ),
            **self._headlines(),
        }
        details = {**own, **self._state.scoring.quality()}
        if self.converged:
            details["Converged"] = "yes"
        else:
            facts["Converged"] = "NO: a solver stopped at its cap, or some rows did not settle"
        notes = [*self.notes[len(overview.cautions) :], *notes]
        title, whole = self._model._title, most is None
        return Summary(title, facts, tables, notes, whole, details, overview.cautions)

    def __repr__(self) -> str:
        formula = self._spec.formula
        return (
            f"<{self._model._title} {formula if len(formula) <= 40 else formula[:37] + '...'!r}: "
            f"{len(self._fit.selected)} of {len(self._spec.labels)} columns, "
            f"{self._overview.flagged} of {self.nobs} rows flagged"
            f"{'' if self.converged else ', not converged'}>"
        )

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name in _NAIVE:
                raise AttributeError(
                    f"A result has no {name}, since the usual one would ignore that the data chose "
                    "the columns. A linear method's inference() allows for that."
                )
            if name in _ELSEWHERE and not hasattr(type(self), name):
                raise AttributeError(f"{self._model._title} has no {name}. {_ELSEWHERE[name]}")
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        # The model holds the options as they were given, and a generator of folds cannot pickle.
        return {k: v for k, v in vars(self).items() if k != "model"}

    @abstractmethod
    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        """The method's own facts, tables and notes for the summary."""

    @property
    def _report(self) -> RowReport:
        return self._training.whole.report

    @property
    def _link_scale(self) -> Label:
        label: Label = self._family.on_link_scale(self._spec.response)
        return label

    def _fit_to_save(self) -> F:
        fit: Any = self._whole_fit
        evidence = getattr(fit, "evidence", None)
        return replace(fit, evidence=evidence.drawn) if evidence else self._whole_fit

    def _headlines(self) -> dict[str, Any]:
        levels = [f"{f.label} ({len(f.levels or ()):,} levels)" for f in self._spec.absorbed]
        explained = self._explained() + (", within the levels" if levels else "")
        absorbed = {"Absorbed": ", ".join(levels)} if levels else {}
        return absorbed | self._state.scoring.headlines(explained)

    def _overview_without_rows(self) -> Overview:
        notes = list(self.notes[len(self._overview.cautions) :])
        return replace(self._overview, notes=notes, r_squared=self._overall_r_squared())

    def _overall_r_squared(self) -> float | None:
        if (whole := self._training.in_memory) is None:
            return self._overview.r_squared
        return whole.explained

    def _explained(self) -> str:
        shares = {"the kept rows": self._fit.r_squared, "all rows": self._overall_r_squared()}
        return ", ".join(
            f"{'undefined' if np.isnan(share) else round(share, 3) + 0.0} on {rows}"
            for rows, share in shares.items()
            if share is not None
        )
