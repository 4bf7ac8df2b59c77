"""The result of attribute-weighted bagging."""

from typing import Any

import numpy as np
import pandas as pd

from ..report import kernel_plots
from ..report.canvas import Axes
from ..report.summary import Table, table
from ..svr.bagging import BaggedFit
from .svr import SVRResult


class BaggedSVRResult(SVRResult[BaggedFit]):
    """A fitted ensemble of support vector regressions."""

    @property
    def feature_weights(self) -> pd.Series:
        """Each term's weight, or each principal component's. They sum to 1."""
        return self._by_attribute(self._fit.attribute_weights).rename("weight")

    @property
    def subset_size(self) -> int:
        """The number of attributes that each member drew, or that the learned kernels keep."""
        return self._fit.size

    def plot_feature_weights(self, ax: Axes = None) -> Axes:
        """Draw the attribute weights.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return kernel_plots.plot_bars(self.feature_weights, "Attribute weight", ax)

    def plot_subset_size(self, ax: Axes = None) -> Axes:
        """Draw the validated error of trial ensembles against their subset size.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        sizes, error = self._fit.by_size.T
        return kernel_plots.plot_error(pd.Series(error, sizes), "Subset size", self.subset_size, ax)

    def plot_ensemble_size(self, ax: Axes = None) -> Axes:
        """Draw the validated error as members are added.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        error = self._fit.by_members
        return kernel_plots.plot_error(
            pd.Series(error, range(1, len(error) + 1)), "Members", None, ax
        )

    def _by_attribute(self, values: np.ndarray) -> pd.Series:
        if self._options.weighting == "pca":
            return pd.Series(values, [f"PC{k + 1}" for k in self._fit.terms], copy=True)
        every = np.zeros(len(self._spec.terms))
        every[self._fit.terms] = values
        return pd.Series(every, self._spec.terms)

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        fit, options = self._fit, self._options
        facts, _, notes = super()._describe(most)
        how = "tuned" if len(fit.by_size) else "as given"
        own = {
            "Members": (
                f"{options.n_estimators}, on {'resampled' if options.bootstrap else 'all'} rows"
            ),
            "Weighting": options.weighting,
            "Subset size": f"{fit.size} of {len(fit.terms)} attributes ({how})",
        }
        if not options.draws:
            shares = ", ".join(f"{member.share:.2f}" for member in fit.predictor.members[:6])
            own["Members"] = f"{options.n_estimators}, with shares of {shares}"
            if options.n_estimators > 6:
                own["Members"] += ", ..."
        if fit.C_factor != 1:
            facts["C"] += f", times {fit.C_factor:g} for the members"
        if fit.out_of_bag is not None:
            facts["Out-of-bag RMSE"] = fit.out_of_bag
        weights = self.feature_weights.sort_values(ascending=False, kind="stable")
        drawn = self._by_attribute(fit.drawn)[weights.index]
        columns = {"attribute": weights.index, "weight": weights, "share of members": drawn}
        if not options.draws:
            columns = {"attribute": weights.index[weights > 0], "weight": weights[weights > 0]}
        return own | facts, [table("Attributes, heaviest first", columns, most)], notes
