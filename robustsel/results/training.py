"""A result's training rows, and what it learns from them. Each storage answers in its own way."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from warnings import catch_warnings

import numpy as np

from ..core.folds import make_folds
from ..design.checker import Checker, Ranges
from ..design.combinations import AliasedLevels, find_aliased_levels
from ..design.design import Rows
from ..design.frames import Table
from ..design.new_rows import predict_rows
from ..design.spec import DesignSpec
from ..exceptions import InputError
from ..inference.estimates import Estimates
from ..inference.prediction import Calibration
from ..inference.refits import Refit, out_of_fold
from ..report.summary import listing
from .checking import learn_checker, learn_ranges
from .diagnostics import RowReport
from .estimation import Estimator
from .notes import on_forced_slopes, on_outliers, on_row_numbers
from .scoring import HeldOut
from .sparse import dense_part, predict_wide
from .state import ResultState
from .suspects import off_band

NOT_SAVED = "This needs the training rows, and the model was saved with data=False."
_CHECKED_EFFECTS = 100  # each takes a path of its own, and a summary must not wait for more


@dataclass(frozen=True)
class Digest:
    """What predictions and checks need to know of the training rows. None of them is in it."""

    ranges: Ranges | None = None
    aliased: tuple[AliasedLevels, ...] = ()
    checker: Checker | None = None
    calibration: Calibration | None = None
    fixed: Estimates | None = None  # of a linear fit that selected nothing


class Training(ABC):
    """Its `ranges`, `aliased` and `checker` are about the columns of `dense_part`."""

    advice = "For a table to report, with intervals and p-values, call effect()."
    in_memory: "InMemory | None" = None

    def __init__(self, state: ResultState):
        self.state = state

    @property
    @abstractmethod
    def whole(self) -> "InMemory":
        """Every row, or an InputError that says why they are not at hand."""

    @property
    @abstractmethod
    def ranges(self) -> Ranges | None: ...

    @property
    @abstractmethod
    def aliased(self) -> tuple[AliasedLevels, ...]: ...

    @property
    @abstractmethod
    def checker(self) -> Checker | None: ...

    @property
    @abstractmethod
    def calibration(self) -> Calibration | None: ...

    @property
    def estimator(self) -> Estimator:
        return self.whole.estimator

    @property
    def fixed(self) -> Estimates:
        """The estimates behind the confidence intervals of fitted values."""
        return self.estimator.fixed

    @property
    def unshrunk(self) -> np.ndarray | None:
        """A linear fit's intercept and selected slopes, refitted without a penalty."""
        return self.estimator.unshrunk

    def findings(self) -> list[str]:
        """Notes on what looks wrong."""
        return []

    @cached_property
    def dense(self) -> tuple[DesignSpec, Any]:
        return dense_part(self.state.spec, self.state.fit, self.state.overview.used)[:2]

    def predict(self, new: Table, unseen: str) -> Any:
        """On the link's scale."""
        (spec, fit), state = self.dense, self.state
        if (wide := predict_wide(state.spec, state.fit, fit, new, unseen)) is not None:
            return wide
        linear = state.model._is_linear
        found = predict_rows(spec, new, fit.selected, fit.predict, unseen, linear, self.aliased)
        if self.ranges:
            self.ranges.warn(new)
        return found

    def fixed_estimates(self) -> Estimates:
        """`fixed`, if confidence intervals for fitted values would be valid."""
        state, fit = self.state, self.dense[1]
        if state.spec.absorbed:
            raise InputError("With absorbed factors, use interval='prediction'.")
        if not state.options.is_fixed or len(fit.selected) < len(state.fit.selected):
            raise InputError(
                "interval='confidence' needs a linear method with lam=0, since it cannot allow for "
                "selection or shrinkage. Use interval='prediction'."
            )
        return self.fixed

    def margin(self, new: Table | None, level: float, unseen: str) -> np.ndarray:
        """Half the width of each row's confidence interval."""
        margin, (spec, fit) = partial(self.fixed_estimates().margin, level=level), self.dense
        if new is None:
            return margin(self.whole.narrow.rows.sample.X)
        with catch_warnings(action="ignore"):  # the prediction itself has given them
            own = replace(spec, offsets=[], blocks=[]), new, fit.selected, margin
            return predict_rows(*own, unseen, True, self.aliased).to_numpy()


class NoRows(Training):
    """A model that was saved without its rows, or that is sent to Dask's workers."""

    def __init__(self, state: ResultState, digest: Digest):
        super().__init__(state)
        self.digest = digest

    @property
    def whole(self) -> "InMemory":
        raise InputError(NOT_SAVED)

    ranges = property(lambda self: self.digest.ranges)
    aliased = property(lambda self: self.digest.aliased)
    checker = property(lambda self: self.digest.checker)
    calibration = property(lambda self: self.digest.calibration)
    unshrunk = property(lambda self: self.state.overview.unshrunk)

    @property
    def fixed(self) -> Estimates:
        return self.digest.fixed or super().fixed


class InMemory(Training):
    """Dense or sparse columns."""

    def __init__(self, state: ResultState, rows: Rows, calibration: Calibration | None = None):
        super().__init__(state)
        self.rows, self.known_calibration, self.in_memory = rows, calibration, self

    @property
    def whole(self) -> "InMemory":
        return self

    @cached_property
    def narrow(self) -> "InMemory":
        """The same fit on the columns of `dense_part`."""
        state = self.state
        if not state.spec.sparse:
            return self
        spec, fit, columns = dense_part(state.spec, state.fit, state.overview.used)
        options = state.options.among(columns)
        rows = replace(self.rows, sample=self.rows.sample.columns(columns).dense())
        return InMemory(replace(state, spec=spec, fit=fit, options=options), rows)

    @cached_property
    def fitted(self) -> np.ndarray:
        """Without any offset."""
        return self.state.fit.predict(self.rows.sample.X)

    @property
    def eta(self) -> np.ndarray:
        """The linear predictor of the sample's own response."""
        return self.rows.sample.plus_offset(self.fitted)

    @property
    def linear(self) -> np.ndarray:
        """With any offset, whether the sample holds that or it was taken off the response."""
        return self.eta if self.rows.offset is None else self.fitted + self.rows.offset

    @property
    def response(self) -> np.ndarray:
        rows = self.rows
        return rows.sample.y if rows.offset is None else rows.sample.y + rows.offset

    @property
    def predictions(self) -> np.ndarray:
        return self.state.family.predict(self.linear)

    @property
    def resid(self) -> np.ndarray:
        return self.state.family.resid(self.rows.sample.y, self.eta)

    @property
    def explained(self) -> float:
        """The share of the variation in all rows."""
        return self.state.scoring.explained(self.rows.sample, self.eta)

    @cached_property
    def report(self) -> RowReport:
        narrow, sample, state = self.narrow, self.rows.sample, self.state
        std_resid = state.scoring.std_resid(sample, self.eta, state.options.seed)
        own = narrow.state.spec, narrow.rows, narrow.state.fit
        outside = off_band(state.fit.outlier_model, state.spec.labels, sample, state.fit.outliers)
        return RowReport(*own, state.family.mean(self.linear), std_resid, outside)

    @cached_property
    def ranges(self) -> Ranges:
        narrow = self.narrow
        return learn_ranges(narrow.state.spec, narrow.rows, narrow.state.fit)

    @cached_property
    def aliased(self) -> tuple[AliasedLevels, ...]:
        state, X = self.narrow.state, self.narrow.rows.sample.X
        if not state.model._is_linear:
            return ()
        return tuple(find_aliased_levels(state.spec, X, state.fit.selected))

    @cached_property
    def checker(self) -> Checker:
        law = self.state.scoring.law(self.rows.sample, self.eta)
        return learn_checker(self.report, law, self.ranges)

    @property
    def calibration(self) -> Calibration | None:
        state = self.state
        if self.known_calibration is None and not (state.spec.classes or state.family.has_baseline):
            even = state.overview.even_intervals
            self.known_calibration = state.scoring.calibration(self.rows, self.held_out, even)
        return self.known_calibration

    @cached_property
    def estimator(self) -> Estimator:
        state = self.state
        return Estimator(state.model, state.spec, self.rows, state.options, state.fit)

    @property
    def fixed(self) -> Estimates:
        return self.narrow.estimator.fixed

    @property
    def refit(self) -> Refit:
        """The method's fit to some rows of the estimator's sample."""
        return partial(self.state.model._refit, self.state.options, self.state.fit)

    @cached_property
    def held_out(self) -> HeldOut:
        sample, options = self.rows.sample, self.state.options
        folds = make_folds(options.cv, sample, options.seed)
        return out_of_fold(sample, self.refit, folds, options.executor.map)

    def findings(self) -> list[str]:
        return [*self.on_fit(), *self.report.on_grave_cells()]

    def on_fit(self) -> list[str]:
        state, sample = self.state, self.rows.sample
        notes = list(on_outliers(state.spec, sample, state.fit, self.response))
        return notes + (on_slopes(self) if state.model._is_linear else [])


def on_slopes(training: InMemory) -> list[str]:
    """Notes on a linear fit."""
    state, narrow = training.state, training.narrow
    spec, fit, options = state.spec, state.fit, state.options
    dense = narrow.state.spec, narrow.rows.sample, narrow.state.fit
    notes = list(on_row_numbers(*dense, state.overview.dropped))
    if len(narrow.state.fit.selected) == len(fit.selected):
        notes += narrow.state.scoring.on_form(narrow.rows.sample, training.eta)
    if (box := options.box) is not None:
        held = np.flatnonzero(np.isclose(box, fit.coef, 1e-9, 0).any(axis=0) & (fit.coef != 0))
        if len(held):
            notes.append(f"At a bound: {listing([spec.labels[j] for j in held])}.")
    with suppress(InputError):  # where effects cannot be estimated, there is nothing to compare
        few = np.sum(options.factor == 0) <= _CHECKED_EFFECTS
        if few and not options.is_fixed and training.estimator.forced is not None:
            notes += on_forced_slopes(spec, fit, training.estimator.forced)
    return notes
