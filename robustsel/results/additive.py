"""The result of an additive model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal
from warnings import catch_warnings

import numpy as np
import pandas as pd

from ..additive.fit import ROWS_FOR_CURVES
from ..additive.model import AdditiveFit
from ..design.new_rows import new_table, predict_rows
from ..exceptions import InputError, _number, _unknown
from ..formula.columns import Label, unused_name
from ..report import row_plots, term_plots
from ..report.canvas import Axes, Figure
from ..report.evidence_plot import plot_evidence
from ..report.summary import Table, noise_in_words, table
from .base import Result
from .term_panels import panel_of
from .terms import evidence_table

_MOST_PANELS = 12


class AdditiveResult(Result[AdditiveFit]):
    """A fitted additive model: lines, curves, factors and pairs."""

    @property
    def selected(self) -> list[Label]:
        """The formula's terms that the model uses, alone or in a pair."""
        return [self._spec.terms[t] for t in np.unique(self._spec.term_of[self._fit.selected])]

    @property
    def terms(self) -> pd.DataFrame:
        """Each part's ``shape``, degrees of freedom ``edf``, and ``size``: its sd over the rows."""
        parts, labels = self._fit.parts, list[Label]()
        for part in parts:
            names = [self._spec.terms[axis.term] for axis in part.axes]
            pair = unused_name(":".join(map(str, names)), self._spec.terms)
            labels.append(names[0] if len(names) == 1 else pair)
        columns = {name: [getattr(p, name) for p in parts] for name in ("shape", "edf", "size")}
        return pd.DataFrame(columns, pd.Index(labels, object, name="term"))

    @property
    def tuning(self) -> pd.DataFrame:
        """The ``edf`` that the evidence gave each of `terms`."""
        return self.terms[["edf"]]

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.9,
        *,
        unseen: Literal["raise", "nan", "mean"] = "raise",
        which: Literal["mean", "linear", "class", "terms"] = "mean",
    ) -> Any:
        """Predict the response, or each term's part in it.

        Parameters
        ----------
        new, interval, level, unseen
            As for any result.
        which : {"mean", "linear", "class", "terms"}
            "terms" gives a frame of the ``Intercept``, with any offset, and each of `terms`. They
            add up to the prediction on the link's scale.

        Returns
        -------
        Series or DataFrame
        """
        if which != "terms":
            return super().predict(new, interval, level, unseen=unseen, which=which)
        if interval is not None:
            raise InputError("which='terms' has no interval. plot_terms() draws each one's band.")
        new = None if new is None else new_table(self._spec, new)
        total, spec = super().predict(new, unseen=unseen, which="linear"), self._spec
        found = {}
        for label, part in zip(self.terms.index, self._fit.parts):
            if new is None:
                found[label] = part.values(self._rows.sample.X)
                continue
            with catch_warnings(action="ignore"):  # the total has given them
                own = replace(spec, offsets=[], blocks=[]), new, self._fit.selected, part.values
                found[label] = predict_rows(*own, unseen, False).to_numpy()
        parts = pd.DataFrame(found, total.index, self.terms.index.rename(None), float)
        rest = total.to_numpy() - parts.sum(axis=1).to_numpy()
        constant = rest if spec.offsets else np.where(np.isnan(rest), np.nan, self._fit.intercept)
        parts.insert(0, spec.intercept_label, constant)
        return parts

    def evidence(self, level: float = 0.9) -> pd.DataFrame:
        """Give the probability that each term matters in any form, and name its stand-ins.

        Parameters
        ----------
        level : float, default 0.9
            At least one term of each signal matters with this probability.

        Returns
        -------
        DataFrame
            ``probability``, ``selected`` and ``signal``, as for a linear method.
        """
        level = _number("level", level, 0, 1, "()")
        evidence = self._fit.evidence or self._whole_fit.evidence
        assert evidence
        return evidence_table(self._spec, self._fit.selected, evidence.drawn, level)

    def plot_evidence(self, level: float = 0.9, ax: Axes = None) -> Axes:
        """Draw the likeliest terms' probabilities, with stand-ins side by side.

        Parameters
        ----------
        level : float, default 0.9
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_evidence(self.evidence(level), level, ax)

    def plot_terms(self, terms: Sequence[Label] | None = None, ax: Any = None) -> Figure:
        """Draw each part, largest first, with the rows' partial residuals and a 95% band.

        The band takes the chosen terms as given.

        Parameters
        ----------
        terms : list, optional
            Labels of `terms`. By default, the largest twelve.
        ax : sequence of Axes, optional
            One for each.

        Returns
        -------
        Figure
        """
        parts = dict(zip(self.terms.index, self._fit.parts))
        wanted = [terms] if isinstance(terms, str) else terms
        wanted = list(parts)[:_MOST_PANELS] if wanted is None else wanted
        for label in wanted:
            if label not in parts:
                raise _unknown("term", label, parts)
        rows = resid = None
        if whole := self._training.in_memory:
            rows, sample = whole.rows, whole.rows.sample
            resid = self._family.to_link_scale(sample.y, self._family.exposure(sample)) - whole.eta
        found = [
            panel_of(label, parts[label], self._spec, rows, resid, self._fit.outliers)
            for label in wanted
        ]
        hidden = len(parts) - len(wanted) if terms is None else 0
        return term_plots.plot_terms(found, self._link_scale, hidden, ax)

    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the degrees of freedom of each part.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return term_plots.plot_freedom(self.terms["edf"][: 2 * _MOST_PANELS], ax)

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

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        terms, fit = self.terms, self._fit
        columns = {"term": terms.index, **dict(terms.round({"edf": 1}).items())}
        facts: dict[str, Any] = {"Intercept": fit.intercept} if self._spec.shows_intercept else {}
        if fit.noise or not fit.deviance:
            facts["Noise"] = noise_in_words(fit.noise)
        notes = ["A size is the sd of a part over the rows. plot_terms() draws the parts."]
        if fit.straight:
            notes.insert(0, f"With under {ROWS_FOR_CURVES} rows a column, every term is a line.")
        return facts, [table("Terms, largest first", columns, most)], notes
