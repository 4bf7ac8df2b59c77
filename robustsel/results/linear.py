"""The result of a linear method."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..design.design import Overview
from ..exceptions import InputError, _number, _warn
from ..formula.columns import Label
from ..inference.stability import false_selections, frequencies
from ..linear.fit import LinearFit
from ..outliers.self_paced import self_paced
from ..report import path_plots, row_plots
from ..report.canvas import Axes, Figure
from ..report.coefficient_plot import plot_intervals
from ..report.evidence_plot import plot_evidence
from ..report.summary import Table, listing
from ..solvers.path import columns_in_use
from .base import Result
from .stability import StabilityResult
from .terms import as_reported, evidence_table, term_table

_ON_SLOPES = (
    "The penalised slopes are those of params and predict(). The unshrunk ones refit the selected "
    "terms without a penalty."
)


class LinearResult(Result[LinearFit]):
    """A fitted linear model, with its path and its row weights."""

    @property
    def params(self) -> Any:
        """Any intercept and every column's slope, in the data's units.

        For several classes it is a frame, with the log odds of each class against the first.
        """
        spec, fit = self._spec, self._fit
        values = as_reported(fit.intercept, fit.coef)[not spec.shows_intercept :]
        if self._family.by_class:
            return pd.DataFrame(values, spec.param_labels, (spec.classes or [])[1:])
        return pd.Series(values[:, 0], spec.param_labels, name="coef")

    @property
    def lam(self) -> float:
        """The strength of the penalty."""
        return float(self._fit.lam)

    @property
    def path(self) -> pd.DataFrame:
        """`params` at each lambda that was fitted, one row each, largest first."""
        path, spec, labels = self._fit.path, self._spec, self._spec.param_labels
        found = np.array([as_reported(*point) for point in zip(path.intercepts, path.slopes)])
        values = np.zeros((len(found), 1 + len(spec.labels), found.shape[2]))
        values[:, np.r_[0, 1 + path.columns]] = found
        flat = values[:, not spec.shows_intercept :].reshape(len(found), -1)
        if self._family.by_class:
            labels = pd.MultiIndex.from_product([labels, (spec.classes or [])[1:]])
        return pd.DataFrame(flat, self._lams(), labels)

    @property
    def tuning(self) -> pd.DataFrame:
        """At each lambda: the number ``selected``, ``bic``, any ``excess``, ``cv``, ``cv_se``."""
        path = self._fit.path
        columns: dict[str, Any] = {
            "selected": [columns_in_use(own).sum() for own in path.slopes],
            "bic": path.bic,
        }
        for name in ("excess", "aicc", "cv", "cv_se"):
            if (values := getattr(path, name)) is not None:
                columns[name] = values
        return pd.DataFrame(columns, self._lams())

    @property
    def df_model(self) -> float:
        """The number of selected slopes: for several classes, a column has all but one's."""
        return float(len(self._fit.selected) * self._predictors)

    @property
    def df_resid(self) -> float:
        """The number of rows that the fit keeps, less its slopes, intercept and absorbed levels."""
        return self._kept_and_bic[0] - self._parameters

    @property
    def bic(self) -> float:
        """BIC by the family's likelihood on the kept rows: compare fits that keep the same ones."""
        return self._kept_and_bic[1]

    def effect(self, term: Label | list[Label] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Estimate each term's effect, with the others held fixed: the table to put in a report.

        It controls for the columns that predict the response and for those that predict the term
        (Belloni, Chernozhukov and Hansen 2014), and refits by the same method without a penalty.
        So it holds whether or not the term was selected. Each interval stands on its own, with no
        allowance for testing many. It is no cure for a confounder that is left out.

        Parameters
        ----------
        term : str or list, optional
            A term of the formula, or a column of the data; by default, every term. A column that
            is in several terms, or in a spline, gets its average effect over the rows, on the
            scale of the slopes.
        level : float, default 0.95

        Returns
        -------
        DataFrame
            For each number or level: ``coef``, ``se``, ``lwr``, ``upr``, ``pvalue``, the
            ``term_pvalue`` that tests all its levels together, and ``coef_all``, the estimate with
            no row set aside. Errors allow for any ``groups`` and ``time``. Under a log or logit
            link, also ``ratio``, ``ratio_lwr`` and ``ratio_upr``. Its ``to_html()`` and
            ``to_latex()`` are rounded for print.

        Warns
        -----
        DataWarning
            If being flagged depends on the term. The interval then holds both estimates.
        """
        level, estimator = _number("level", level, 0, 1, "()"), self._training.estimator
        if term is None:
            return estimator.all_effects(level)
        terms = list(term) if isinstance(term, list | tuple | pd.Index | np.ndarray) else [term]
        if not terms:
            raise InputError("effect() got an empty list. For every term, give it no argument.")
        return estimator.effect(terms, level)

    def inference(self, level: float = 0.95, *, splits: int = 50) -> pd.DataFrame:
        """Give confidence intervals and p-values that allow for the selection.

        Each split selects terms on half of the rows, and estimates them without a penalty, by
        the same method, on the other half (Meinshausen, Meier and Bühlmann 2009). Unpenalised terms
        get their `effect`. With ``lam=0`` nothing is selected, so this is the usual table at once.

        Parameters
        ----------
        level : float, default 0.95
            Of each interval on its own.
        splits : int, default 50

        Returns
        -------
        DataFrame
            ``coef``, ``lwr``, ``upr``, ``pvalue`` and ``se``, indexed as `params`. P-values from
            splits are family-wise. A column that most splits leave out has no estimate, infinite
            ends and a p-value of 1.
        """
        level = _number("level", level, 0, 1, "()")
        splits = _number("splits", splits, 1, whole=True)
        whole = self._training.whole
        table = whole.estimator.inference(level, splits, whole.refit)
        if not self._options.is_fixed:
            self._explain_untested(table["pvalue"])
        return table

    def plot_coefficients(self, table: pd.DataFrame | None = None, ax: Axes = None) -> Axes:
        """Draw slopes with their intervals, each for one standard deviation of its column.

        Parameters
        ----------
        table : DataFrame, optional
            From `inference` or `effect`. By default, `inference` is called, or for several classes
            `effect`. A selected slope that has no interval there is drawn hollow.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        if table is None:
            table = self.effect() if self._family.by_class else self.inference()
        sample, selected = self._rows.sample, self.selected
        u = sample.w * self._fit.weights / (sample.w @ self._fit.weights)
        squares = sample.matrix.gram_diagonal(u, sample.matrix.transposed_times(u))
        sd = pd.Series(np.sqrt(squares), self._spec.labels)
        inputs = self._rows.inputs
        for label, values in zip(inputs.labels, inputs.values.T):
            if label in table.index and label not in sd.index:
                sd[label] = np.nanstd(values[u > 0])
        slopes = table[["coef", "lwr", "upr"]].drop(self._spec.intercept_label, errors="ignore")
        params = self.params.loc[selected]
        params = params.stack() if self._family.by_class else params
        slopes = slopes.fillna({"coef": params}).dropna()
        columns = slopes.index.get_level_values(0)
        slopes = slopes.mul(sd.reindex(columns, fill_value=1.0).to_numpy(), axis=0)
        if self._family.by_class:
            slopes.index = [f"{label} ({own})" for label, own in slopes.index]
            selected = list(slopes.index[columns.isin(selected)])
        return plot_intervals(slopes, selected, self._link_scale, ax)

    def stability(self, threshold: float = 0.75, *, pairs: int = 50) -> StabilityResult:
        """Repeat the selection on complementary halves of the rows (Shah and Samworth 2013).

        Parameters
        ----------
        threshold : float, default 0.75
            The frequency, above 0.5, from which a column counts as stable.
        pairs : int, default 50

        Returns
        -------
        StabilityResult
            With ``frequencies``, ``selected``, the ``bound`` on false selections, and ``plot()``.
        """
        threshold = _number("threshold", threshold, 0.5, 1, "(]")
        pairs = _number("pairs", pairs, 1, whole=True)
        whole, options = self._training.whole, self._options
        sample = whole.estimator.sample
        shares = frequencies(sample, whole.refit, pairs, options.seed, options.executor.map)
        bound = false_selections(shares[(options.factor > 0) & sample.varying], threshold)
        return StabilityResult(
            pd.Series(shares, self._spec.labels, name="frequency"), threshold, bound
        )

    def evidence(self, level: float = 0.9) -> pd.DataFrame:
        """Give the probability that each term matters, and say which stand in for each other.

        The terms compete by marginal likelihood, on the rows that the fit trusts. A term matters
        if it adds to a linear model of the others. That is no claim of cause.

        Parameters
        ----------
        level : float, default 0.9
            At least one term of each signal matters with this probability.

        Returns
        -------
        DataFrame
            For each term: its ``probability``; whether it is ``selected``; and its ``signal``, a
            number that it shares with its stand-ins. Other terms have none.

        Examples
        --------
        >>> import robustsel as rs
        >>> found = rs.fit("stack_loss ~ .", rs.datasets.stackloss()).evidence()
        >>> found.index[found["signal"].notna()].tolist()
        ['air_flow', 'water_temp']
        """
        level = _number("level", level, 0, 1, "()")
        evidence = self._fit.evidence or self._training.estimator.evidence
        return evidence_table(self._spec, self._fit.selected, evidence.drawn, level)

    def plot_evidence(self, level: float = 0.9, ax: Axes = None) -> Axes:
        """Draw the likeliest terms' probabilities, with stand-ins side by side.

        Parameters
        ----------
        level : float, default 0.9
            As in `evidence`.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_evidence(self.evidence(level), level, ax)

    def plot_path(self, ax: Axes = None) -> Axes:
        """Draw the coefficients against lambda, on the scale on which they are penalised.

        For several classes, a column's line is the range of its slopes over the classes.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        path = self._fit.path
        labels = [self._spec.labels[j] for j in path.columns]
        slopes = path.slopes if path.slopes.ndim == 2 else np.ptp(path.slopes, axis=1)
        frame = pd.DataFrame(slopes * path.unit, self._lams(), labels)
        return path_plots.plot_path(frame, self.lam, self._options.standardize, ax)

    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the criterion (excess error, BIC or the cross-validated loss) against lambda.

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
        return row_plots.plot_weights(
            self._report.standing(), self._weight_history(), threshold, ax
        )

    @cached_property
    def _kept_and_bic(self) -> tuple[float, float]:
        if self._overview.kept is not None and self._overview.bic is not None:
            return self._overview.kept, self._overview.bic
        whole = self._training.whole
        n = float(whole.rows.sample.counts[self._fit.weights > 0].sum())
        misfit = self._state.scoring.misfit(whole.rows.sample, whole.eta)
        return n, float(misfit + np.log(n) * self._parameters)

    @property
    def _parameters(self) -> float:
        levels = self._overview.levels
        if levels is None:
            levels = sum(len(f.levels or ()) - 1 for f in self._spec.absorbed)
        intercepts = self._spec.shows_intercept * self._predictors
        return self.df_model + intercepts + levels + self._family.baseline_size()

    @property
    def _predictors(self) -> int:
        return max(np.size(self._fit.intercept) - 1, 1)

    def _explain_untested(self, pvalues: pd.Series) -> None:
        spec, evidence = self._spec, self.evidence()
        least = pvalues[spec.labels].groupby(spec.term_of).min()
        likely = evidence["probability"].iloc[least.index[least == 1]].loc[lambda p: p > 0.8]
        if len(likely):
            _warn(
                f"The p-value is 1 for {listing(list(likely.index))}, though evidence() gives a "
                f"probability of {min(likely.min(), 0.99):.2f} or more. Half of the rows are too "
                "few to select and test such a term at a family-wise level. effect() uses all the "
                "rows."
            )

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

    def _overview_without_rows(self) -> Overview:
        overview = replace(super()._overview_without_rows(), unshrunk=self._unshrunk)
        if self._training.in_memory is None:
            return overview
        return replace(overview, kept=self._kept_and_bic[0], bic=self.bic)

    @property
    def _unshrunk(self) -> np.ndarray | None:
        return None if self._options.is_fixed else self._training.unshrunk

    def _lams(self) -> pd.Index:
        return pd.Index(self._fit.path.lams, name="lam")

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        fit, options = self._fit, self._options
        notes = [self._training.advice]
        if fit.exact:
            notes.insert(
                0, "At least half the rows lie exactly on the fit, so any other row is flagged."
            )
        terms = term_table(self._spec, fit, options, self._unshrunk, most)
        if "unshrunk" in terms.header and len(fit.selected):
            notes.insert(-1, _ON_SLOPES)
        facts = self._model._facts(options, fit)
        if fit.memory is not None:
            facts["Time"] = f"neighbours' noise correlates by {fit.memory:.2f}; slopes allow for it"
        return facts, [terms], notes
