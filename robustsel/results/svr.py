"""The result of an SVR."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..exceptions import InputError, _unknown
from ..formula.columns import Label
from ..report import kernel_plots, row_plots
from ..report.canvas import Axes, Figure
from ..report.summary import Table, listing, noise_in_words
from ..svr.dependence import local_effects, over_levels
from ..svr.tuning import MAX_LEARNING_ROWS, MAX_TUNING_ROWS, KernelFit
from .base import Result

K = TypeVar("K", bound=KernelFit)


class SVRResult(Result[K]):
    """A fitted support vector regression."""

    _predicts_from_rows = True

    @property
    def hyperparameters(self) -> dict[str, float]:
        """``C``, ``gamma`` and ``epsilon``, in the units in which the options take them."""
        params = self._fit.tuned.params
        return {"C": params.C, "gamma": params.kernel.gamma, "epsilon": params.epsilon}

    @property
    def tuning(self) -> pd.DataFrame:
        """Each ``C``, ``gamma`` and ``epsilon`` tried, with its validated ``loss`` and ``rmse``."""
        return pd.DataFrame(
            self._fit.tuned.surface, columns=["C", "gamma", "epsilon", "loss", "rmse"], copy=True
        )

    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the cross-validated error over C and gamma.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return kernel_plots.plot_surface(self.tuning, self.hyperparameters, ax)

    def plot_weights(self, ax: Axes = None) -> Axes:
        """Draw each row's weight.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return row_plots.plot_weights(self._report.standing(), None, "", ax)

    def plot_partial_dependence(
        self, terms: Sequence[Label] | None = None, ax: Any = None
    ) -> Figure:
        """Draw the mean prediction as one term varies and the others stay as they are.

        A number's curve adds up the changes over short steps, each from the rows that lie there
        (Apley and Zhu 2020), so it asks for no prediction far from the data. A rug marks the rows.

        Parameters
        ----------
        terms : list, optional
            Numeric columns and factors. By default, the six with the widest effect among the
            first twenty that the model uses.
        ax : sequence of Axes, optional
            One for each term.

        Returns
        -------
        Figure
        """
        spec = self._spec
        if terms is None:
            used = [spec.terms[t] for t in np.unique(spec.term_of[self._fit.selected])[:20]]
            found = [curve for curve in map(self._dependence, used) if curve is not None]
            curves = sorted(found, key=lambda curve: curve.min() - curve.max())[:6]
        else:
            curves = []
            for term in [terms] if isinstance(terms, str) else terms:
                if (curve := self._dependence(term)) is None:
                    raise InputError(
                        f"{term!r} is neither one column nor a factor, so it has no curve."
                    )
                curves.append(curve)
        if not curves:
            raise InputError("The model uses no numeric column or factor to plot.")
        rugs = [self._kept_sample.X[:500, spec.columns_of(curve.name)[0]] for curve in curves]
        return kernel_plots.plot_dependence(curves, rugs, spec.response, ax)

    @cached_property
    def _kept_sample(self) -> Sample:
        """Up to 1,000 of the rows that are not flagged, in random order."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~self._fit.outliers))
        return self._rows.sample.take(rows[:1_000])

    def _dependence(self, term: Label) -> pd.Series | None:
        spec, sample, predict = self._spec, self._kept_sample, self._fit.predict
        if term not in spec.terms:
            raise _unknown("term", term, spec.terms)
        columns = spec.columns_of(term)
        if (coded := spec.levels(term)) is not None:
            means = over_levels(predict, sample, columns, coded[1])
            return pd.Series(means, pd.Index(coded[0], object), name=term)
        if len(columns) > 1:
            return None
        grid, means = local_effects(predict, sample, int(columns[0]))
        return pd.Series(means, grid, name=term)

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        fit, options = self._fit, self._options
        kernel = fit.tuned.params.kernel
        shape = f", degree {kernel.degree}, coef0 {kernel.coef0:g}" if kernel.kind == "poly" else ""
        facts: dict[str, Any] = {
            "Kernel": (
                f"{kernel.kind}{shape}, on {'scaled' if options.standardize else 'raw'} x and y"
            )
        }
        if kernel.kind == "matern":
            facts["Kernel"] = "Matern 3/2 plus linear, with learned weights, on scaled x and y"
        for name, value in self.hyperparameters.items() if kernel.kind != "matern" else ():
            tuned = self.tuning[name].nunique() > 1
            how = "tuned" if tuned else "default" if getattr(options, name) is None else "as given"
            if name != "gamma" or kernel.kind != "linear":
                facts[name] = f"{value:.4g} ({how})"
        if fit.noise is not None:
            facts["Noise"] = noise_in_words(fit.noise)
        facts["Inputs"] = listing(self.selected, 6 if most else None) or "none"
        facts["Support vectors"] = f"{len(fit.predictor.support):,}"
        validated, notes = self._validated()
        return facts | validated, [], notes

    def _validated(self) -> tuple[dict[str, Any], list[str]]:
        rmse, cv = self._fit.tuned.rmse, self._options.cv
        if rmse is None:
            return {}, []
        learned = self._fit.tuned.params.kernel.kind == "matern"
        most = MAX_LEARNING_ROWS if learned else MAX_TUNING_ROWS
        kept = self._fit.noise is not None and self._overview.flagged
        rows = f", on {most:,} of the rows" if self.nobs > most else ""
        if kept:
            rows += ", without the flagged ones"
        folds = cv if isinstance(cv, int) else len(cv)
        facts = {
            "Validated RMSE": f"{rmse:.4g} ({'hold-out' if folds == 1 else f'{folds} folds'}{rows})"
        }
        return facts, [
            "The validated error is a little optimistic: the same rows chose the settings."
        ]
