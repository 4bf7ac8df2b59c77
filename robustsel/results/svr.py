"""The result of an SVR."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..design.frames import Label
from ..exceptions import InputError, _unknown
from ..report import kernel_plots
from ..report.canvas import Axes, Figure
from ..report.summary import Table, listing
from ..svr.tuning import MAX_TUNING_ROWS, KernelFit
from .base import Result

K = TypeVar("K", bound=KernelFit)


class SVRResult(Result[K]):
    """A fitted support vector regression."""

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

    def plot_partial_dependence(
        self, terms: Sequence[Label] | None = None, ax: Any = None
    ) -> Figure:
        """Draw the mean prediction as one term varies and the others stay as they are.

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
        return kernel_plots.plot_dependence(curves, spec.response, ax)

    def _dependence(self, term: Label) -> pd.Series | None:
        spec, sample = self._spec, self._rows.sample
        if term not in spec.terms:
            raise _unknown("term", term, spec.terms)
        columns = np.flatnonzero(spec.term_of == spec.terms.index(term))
        if (coded := spec.levels(term)) is not None:
            index, values = pd.Index(coded[0], object), coded[1]
        elif len(columns) == 1:
            low, high = np.quantile(sample.X[:, columns], [0.02, 0.98], axis=0)
            values = np.linspace(low, high, 21)
            index = pd.Index(values[:, 0])
        else:
            return None
        rows = np.random.default_rng(0).permutation(len(sample.y))[:80]
        X = np.repeat(sample.X[None, rows], len(values), axis=0)
        X[:, :, columns] = values[:, None]
        predicted = self._fit.predict(X.reshape(-1, X.shape[2])).reshape(len(values), -1)
        return pd.Series(np.average(predicted, axis=1, weights=sample.w[rows]), index, name=term)

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        fit, options = self._fit, self._options
        kernel = fit.tuned.params.kernel
        shape = f", degree {kernel.degree}, coef0 {kernel.coef0:g}" if kernel.kind == "poly" else ""
        facts: dict[str, Any] = {
            "Kernel": (
                f"{kernel.kind}{shape}, on {'scaled' if options.standardize else 'raw'} x and y"
            )
        }
        for name, value in self.hyperparameters.items():
            tuned = self.tuning[name].nunique() > 1
            how = "tuned" if tuned else "default" if getattr(options, name) is None else "as given"
            if name != "gamma" or kernel.kind != "linear":
                facts[name] = f"{value:.4g} ({how})"
        facts["Inputs"] = listing(self.selected, 6 if most else None) or "none"
        facts["Support vectors"] = f"{len(fit.predictor.support):,}"
        validated, notes = self._validated()
        return facts | validated, [], notes

    def _validated(self) -> tuple[dict[str, Any], list[str]]:
        rmse, cv = self._fit.tuned.rmse, self._options.cv
        if rmse is None:
            return {}, []
        rows = f", on {MAX_TUNING_ROWS:,} of the rows" if self.nobs > MAX_TUNING_ROWS else ""
        folds = cv if isinstance(cv, int) else len(cv)
        facts = {
            "Validated RMSE": f"{rmse:.4g} ({'hold-out' if folds == 1 else f'{folds} folds'}{rows})"
        }
        return facts, [
            "The validated error is a little optimistic: the same rows chose the settings."
        ]
