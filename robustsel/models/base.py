"""A model: a method bound to its data, ready to be fitted."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

import numpy as np
from scipy import sparse

from ..core.sample import Sample
from ..design.arrays import design_from_arrays
from ..design.build import build_design
from ..design.design import Design, Rows
from ..exceptions import ConvergenceWarning, InputError, _warn
from ..families import family_of
from ..formula.columns import Label
from ..formula.functions import caller_namespace
from ..outliers.subsets import spread_rows
from ..results.absorbed import in_memory
from ..results.base import Result
from ..results.cautions import cautions_on
from ..results.state import ResultState
from ..results.training import InMemory
from .keywords import Keywords
from .options import Options, refuse_data_options

_PILOT_ROWS = 2_000

Opt = TypeVar("Opt", bound=Options)
R = TypeVar("R", bound=Result)


class Model(Generic[Opt, R]):
    """The base class of all models.

    Parameters
    ----------
    y : array or Series
        The response.
    X : array or DataFrame
        The predictors, without an intercept column. An array's columns are named x1, x2, ...
    **options
        See `robustsel.fit`.
    """

    _title: ClassVar[str]
    _Options: type[Opt]
    _Result: ClassVar[Any]
    _is_linear: ClassVar[bool] = False
    _rejects_flagged_rows: ClassVar[bool] = False  # though it has no outlier model

    def __init__(self, y: Any, X: Any, **options: Unpack[Keywords]):
        self._given: dict[str, Any] = dict(options)
        of_data = self._Options.split(options)[0]
        self._design = design_from_arrays(y, X, of_data, self._Options.takes_large)

    @classmethod
    def from_formula(cls, formula: str, data: Any, **options: Unpack[Keywords]) -> Self:
        """Build the model from an R-style formula.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ ."``. A formula is code: do not take one from an untrusted source.
        data : DataFrame or dict
            A pandas, polars, Arrow or Dask frame, or a dict of columns. It is never changed.
        **options
            See `robustsel.fit`.

        Returns
        -------
        Model
        """
        return cls._from_formula(formula, data, caller_namespace(), options)

    @classmethod
    def _from_formula(
        cls, formula: str, data: Any, caller: Mapping[str, Any], options: Mapping[str, Any]
    ) -> Self:
        of_data = cls._Options.split(options)[0]
        design = build_design(formula, data, caller, of_data, cls._Options.takes_large)
        return cls._holding(design, options)

    @classmethod
    def _holding(cls, design: Design, options: Mapping[str, Any]) -> Self:
        model = cls.__new__(cls)
        model._given, model._design = dict(options), design
        return model

    @property
    def formula(self) -> str:
        """The formula, which is ``y ~ .`` for a model built from arrays."""
        return self._design.spec.formula

    @property
    def endog(self) -> np.ndarray:
        """A copy of the response, on the rows used. Classes and ratings count from 0."""
        if family_of(self._design.spec).reads == "times":
            raise InputError("Surv() has no one response. Read the time and the event in the data.")
        rows = self._rows
        return rows.sample.y + (0 if rows.offset is None else rows.offset)

    @property
    def exog(self) -> Any:
        """A copy of the design matrix, on the rows used. Any intercept is its first column."""
        sample, lead = self._rows.sample, int(self._design.spec.shows_intercept)
        if sample.is_sparse:
            return sparse.hstack([np.ones((len(sample.y), lead)), sample.X], "csc")
        return np.c_[np.ones((len(sample.y), lead)), sample.X]

    @property
    def _rows(self) -> Rows:
        if self._design.partitioned:
            raise InputError("The rows of a Dask frame stay in their partitions: read them there.")
        return self._design.rows

    @property
    def endog_names(self) -> Label:
        """The label of the response."""
        return self._design.spec.response

    @property
    def exog_names(self) -> list[Label]:
        """The labels of the columns of `exog`."""
        return self._design.spec.param_labels

    def fit(self, **options: Unpack[Keywords]) -> R:
        """Fit the model.

        Parameters
        ----------
        **options
            These override the options that the model was built with. ``sample_weight``,
            ``weight_type``, ``groups``, ``time``, ``missing``, ``repair``, ``max_cells``,
            ``family`` and ``power`` shape the data, so only the constructor takes them.

        Returns
        -------
        Result
        """
        refuse_data_options(options, "when you build the model, not to its fit()")
        settings = self._Options.split({**self._given, **options})[1].resolve(self._design)
        result = self._solve(self._design, settings)
        result.model = self
        return result

    @classmethod
    def _solve(cls, design: Design, settings: Opt) -> R:
        if family_of(design.spec).needs_pilot:
            design = cls._after_pilot(design, settings)
        result = cls._result(design, settings)
        if not result.converged:
            _warn(
                f"{cls._title} stopped at an iteration cap, or its rows did not settle, so the "
                "fit may be inexact.",
                ConvergenceWarning,
            )
        return result

    @classmethod
    def _after_pilot(cls, design: Design, options: Opt) -> Design:
        """With what the family learns from a first fit, to some of the rows if they are many."""
        sample = design.sample
        rows = spread_rows(sample, max(_PILOT_ROWS, 5 * sample.X.shape[1]))
        pilot, part = cls._refit(options, None, sample, rows), sample.take(rows)
        eta, kept = part.plus_offset(pilot.predict(part.X)), np.flatnonzero(~pilot.outliers)
        learned = sample.learned | family_of(sample).from_pilot(part.take(kept), eta[kept])
        spec, sample = replace(design.spec, learned=learned), replace(sample, learned=learned)
        return replace(design, spec=spec, rows=replace(design.rows, sample=sample))

    @classmethod
    def _result(cls, design: Design, options: Opt) -> R:
        result: R = cls._Result(cls._trained(design, options, cls._fit(design.sample, options)))
        return result

    @classmethod
    def _trained(
        cls, design: Design, options: Opt, fit: Any, levels: float | None = None
    ) -> InMemory:
        sample, cautions = design.sample, cautions_on(design, fit)
        for note in cautions:
            _warn(note)
        overview = replace(design.overview(int(fit.outliers.sum()), cautions), levels=levels)
        family, eta = family_of(sample), fit.predict(sample.X)
        if family.has_baseline:
            intercept = family.anchor(eta - fit.intercept, sample.w * fit.weights)
            fit, eta = replace(fit, intercept=intercept), eta - fit.intercept + intercept
        learned = family.learn(sample, sample.plus_offset(eta), fit.weights)
        state = ResultState(cls, design.spec, options, fit, overview, learned)
        return in_memory(state, design.rows)

    @classmethod
    def _fit(cls, sample: Sample, options: Opt) -> Any:
        """Fit the method to arrays, tuning and all."""
        raise NotImplementedError

    @classmethod
    def _refit_tuned(cls, sample: Sample, options: Opt, fit: Any) -> Any:
        """As `_fit`, but taking from `fit` whatever cross-validation chose there."""
        raise NotImplementedError

    @classmethod
    def _refit(cls, options: Opt, fit: Any, sample: Sample, rows: np.ndarray) -> Any:
        """Fit to `rows` of `sample`: tuned as `fit` was, or afresh if that is None."""
        part, options = sample.take(rows), options.within(rows, len(sample.y))
        return cls._fit(part, options) if fit is None else cls._refit_tuned(part, options, fit)

    def __repr__(self) -> str:
        n, p = self._design.sample.X.shape
        rows = "a Dask frame" if self._design.partitioned else f"{n} rows"
        return f"<{type(self).__name__} model: {rows}, {p} columns>"
