"""The training rows of a fit to several classes, and the effects of its terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..design.averages import Contrasts
from ..evidence.classes import weigh_classes
from ..evidence.signals import Evidence
from ..exceptions import InputError
from ..formula.columns import Label
from ..inference.classes import class_scores
from ..inference.effects import ROWS_TO_KEEP_ALL, DoubleSelection, has_rows_for_all
from ..inference.refits import Refit, warn_unconverged
from ..inference.unpenalised import Method, Unpenalised
from ..report.frames import ReportFrame
from ..solvers.standardize import standardize_sample
from .estimation import Estimator, Wanted
from .training import InMemory

_MOST_REFITTED = 1_000  # slopes, for the summary


@dataclass(frozen=True)
class ClassEstimator(Estimator):
    """A term has an effect on the log odds of each class against the first."""

    forced = None

    @cached_property
    def unshrunk(self) -> np.ndarray | None:
        """(1 + selected, classes - 1)."""
        columns, others = self.fit.selected, len(self.fit.coef) - 1
        if not len(columns) * others < min(self.sample.counts.sum() - 2, _MOST_REFITTED):
            return None
        found = class_scores(self.sample.columns(columns), self.fit.weights, 1.0)
        assert found.at
        known = found.estimates().known if found.at.separated else True
        return np.where(known, found.coef.ravel(), np.nan).reshape(-1, others)

    @cached_property
    def evidence(self) -> Evidence:
        data = standardize_sample(self.sample, standardize=True, robust=True)
        return weigh_classes(data, self.fit.weights, self.options.factor).evidence.drawn

    def inference(self, level: float, splits: int, refit: Refit) -> pd.DataFrame:
        if not self.options.is_fixed:
            raise InputError(
                "With family='multinomial', inference() needs lam=0. After a selection, use "
                "effect(), whose term_pvalue tests a term for all classes at once."
            )
        fit = self._refits(np.arange(len(self.spec.labels)), self.method)[0]
        index = _by_class(self._paired(self.spec.param_labels))
        table = fit.scores.estimates().table(level)
        return ReportFrame(table, index, ["coef", "lwr", "upr", "pvalue", "se"])

    def _paired(self, labels: list[Label]) -> list[Any]:
        return [(label, own) for label in labels for own in (self.spec.classes or [])[1:]]

    def _from_one_refit(
        self, wanted: list[Wanted], fits: list[Unpenalised], level: float, rebase: bool = True
    ) -> list[pd.DataFrame]:
        others = len(self.fit.coef) - 1
        wanted = [
            (term, Contrasts(self._paired(own.labels), own.weights.repeat(others, axis=0)))
            for term, own in wanted
        ]
        return super()._from_one_refit(wanted, fits, level, rebase)

    def _report(self, tables: list[pd.DataFrame]) -> ReportFrame:
        table = super()._report(tables)
        return ReportFrame(table.set_axis(_by_class(list(table.index))))

    def _refits(self, columns: np.ndarray, method: Method) -> list[Unpenalised]:
        part, weights, fits = self.sample.columns(columns), self.fit.weights, []
        each = [(weights, self.fit.sensitivity), (np.ones(len(weights)), 1.0)]
        for v, sensitivity in each[: 1 + (weights.min() < 1)]:
            scores = class_scores(part, v, sensitivity)
            assert scores.at
            warn_unconverged([scores.at.converged])
            fits.append(Unpenalised(columns, scores, v, np.empty(0)))
        return fits

    def _controlled(self, wanted: np.ndarray) -> np.ndarray:
        if self.options.is_fixed or has_rows_for_all(self.sample, ROWS_TO_KEEP_ALL):
            return np.arange(len(self.spec.labels))
        return self._search.columns(wanted)

    @cached_property
    def _search(self) -> DoubleSelection:
        """The fit's own selection gives the controls that predict the response."""
        sample, v = self.sample, self.fit.weights
        data = standardize_sample(replace(sample, family="gaussian"), True, True)
        ranks = np.where(self.fit.coef.any(axis=0), 0, np.inf)
        room = 0.35 * (v @ sample.counts) / len(self.fit.coef)
        return DoubleSelection(data, v, 1.0 - self._forced_columns, ranks, room)


def _by_class(pairs: list[Any]) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(pairs, names=["term", "class"])


class WithClasses(InMemory):
    @cached_property
    def estimator(self) -> ClassEstimator:
        state = self.state
        return ClassEstimator(state.model, state.spec, self.rows, state.options, state.fit)
