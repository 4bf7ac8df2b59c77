"""What the linear methods share: their penalty, and the choice of lambda."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

import numpy as np

from ..core.folds import make_folds
from ..core.parallel import Executor, Progress
from ..core.sample import Sample
from ..design.design import Design
from ..design.spec import DesignSpec
from ..exceptions import InputError, _number, _unknown
from ..linear.fit import LinearFit
from ..linear.tuning import Tuning, tune_lambda
from ..results.linear import LinearResult
from ..solvers.path import PathSolver, adaptive
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample, standardize_sample
from .base import Model
from .keywords import LinearKeywords
from .options import Candidates, Criterion, Options, PenaltyName, Resolved

_PENALTIES = {
    "lasso": "lasso",
    "adaptive": "adaptive lasso",
    "scad": "SCAD",
    "mcp": "MCP",
    "group": "group lasso",
}


@dataclass(frozen=True)
class LinearOptions(Options):
    lam: Candidates = None
    criterion: Criterion | None = "bic"
    rule: Literal["min", "1se"] = "min"
    penalty: PenaltyName | None = "lasso"
    l1_ratio: float = 1.0
    penalty_factor: Mapping[Any, float] | None | Resolved = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion == "auto" and not self.least_squares:
            raise InputError(
                "criterion='auto' needs method='lasso', or 'awlasso' with its default schedule. "
                "Use 'bic' or 'cv'."
            )
        self._number("l1_ratio", 0, 1)
        if self.rule == "1se" and self.criterion != "cv":
            raise InputError("rule='1se' needs criterion='cv', since only it has a standard error.")
        self._numbers("lam", 0)

    @property
    def least_squares(self) -> bool:
        """Whether the path is least squares under fixed row weights."""
        return False

    @property
    def lams(self) -> float | np.ndarray | None:
        """`lam`, once it has been checked."""
        return self.lam if self.lam is None or isinstance(self.lam, float) else np.asarray(self.lam)

    @property
    def factor(self) -> np.ndarray:
        """Each column's multiple of lambda."""
        assert isinstance(self.penalty_factor, np.ndarray)
        return self.penalty_factor

    @property
    def box(self) -> np.ndarray | None:
        """A row of each column's least slope and one of its greatest, if any is bounded."""
        return None

    @property
    def is_fixed(self) -> bool:
        """Whether nothing is selected, shrunk or bounded."""
        free = isinstance(self.lam, float) and self.lam == 0 or not self.factor.any()
        return free and self.box is None

    def resolve(self, design: Design) -> Self:
        spec, given = design.spec, {} if self.penalty_factor is None else self.penalty_factor
        if not hasattr(given, "items"):
            raise InputError("penalty_factor must map terms to numbers, as in {'age': 0}.")
        factor = np.ones(len(spec.labels))
        for name, value in given.items():
            value = _number(f"penalty_factor of {name!r}", value, 0)
            if name not in spec.terms and name not in spec.labels:
                raise _unknown("penalty_factor term", name, spec.terms)
            if name not in spec.terms and self.penalty == "group":
                raise InputError(
                    f"With penalty='group', penalty_factor names whole terms, not {name!r}."
                )
            factor[spec.columns_of(name)] = value
        return replace(super().resolve(design), penalty_factor=factor)

    def among(self, columns: np.ndarray) -> Self:
        """For a fit of only these columns."""
        return replace(self, penalty_factor=self.factor[columns])

    def on_scale(self, sd: np.ndarray) -> Self:
        """For a fit of columns that have already been divided by `sd`."""
        return replace(self, standardize=False)

    def as_given(self, spec: DesignSpec) -> dict[str, Any]:
        names = [spec.terms[t] for t in spec.term_of] if self.penalty == "group" else spec.labels
        factors = {name: f for name, f in zip(names, self.factor.tolist()) if f != 1}
        return super().as_given(spec) | {"penalty_factor": factors}


Opt = TypeVar("Opt", bound=LinearOptions)


class LinearModel(Model[Opt, LinearResult]):
    """The base class of the linear models, which differ in their `_solver`."""

    _Result = LinearResult
    _is_linear = True

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[LinearKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[LinearKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[LinearKeywords]) -> LinearResult: ...

    @classmethod
    def _solver(cls, data: StandardizedSample, options: Opt, progress: Progress) -> PathSolver:
        raise NotImplementedError

    @classmethod
    def _scales_robustly(cls, options: Opt) -> bool:
        return True

    @classmethod
    def _quantile(cls, options: Opt) -> float | None:
        """The quantile that the method fits, or None for weighted least squares."""
        return None

    @classmethod
    def _fit(cls, sample: Sample, options: Opt) -> LinearFit:
        by_folds = options.criterion == "cv"
        folds = make_folds(options.cv, sample, options.seed) if by_folds else None
        by_evidence = options.criterion == "auto"
        tuning = Tuning(options.lams, folds, options.rule, by_evidence, options.penalty is not None)
        return tune_lambda(sample, partial(cls._prepare, options), tuning, options.executor)

    @classmethod
    def _refit_tuned(cls, sample: Sample, options: Opt, fit: LinearFit) -> LinearFit:
        if options.criterion == "cv":
            options = replace(options, lam=fit.lam, criterion="bic", rule="min")
        return cls._fit(sample, options)

    @classmethod
    def _prepare(
        cls, options: Opt, sample: Sample, executor: Executor, overwrite_x: bool
    ) -> tuple[PathSolver, Penalty]:
        robust = cls._scales_robustly(options)
        data = standardize_sample(sample, options.standardize, robust, overwrite_x)
        solver = cls._solver(data, options, executor.track)
        groups = sample.term_of if options.penalty == "group" else None
        bounds = None if options.box is None else options.box * data.divisor
        kind, factor = options.penalty or "mcp", options.factor
        penalty = Penalty(kind, factor, options.l1_ratio, groups, bounds=bounds)
        penalty = penalty.less_constants(sample.varying)
        return solver, adaptive(solver, penalty) if options.penalty == "adaptive" else penalty

    @classmethod
    def _facts(cls, options: Opt, fit: LinearFit) -> dict[str, Any]:
        """The summary's lines on the settings."""
        among = f"among {len(fit.path.lams)} values"
        kind = fit.penalty or options.penalty
        if kind is None:
            how = "lower values let in more terms"
            if fit.lam < 1:
                how = "below 1, since many small effects add up"
            return {
                "Penalty": "set by each term's evidence",
                "Lambda": f"{fit.lam:.3g} (the evidence that a term needs; {how})",
            }
        penalty = _PENALTIES[kind]
        if options.l1_ratio < 1:
            penalty = (
                f"{penalty} with ridge, l1_ratio {options.l1_ratio:g}"
                if options.l1_ratio
                else "ridge"
            )
        if isinstance(options.lam, float):
            how = "as given"
        elif fit.path.excess is not None:
            how = f"best by the evidence {among}"
        elif options.criterion != "cv":
            how = f"lowest {'BIC' if fit.path.aicc is None else 'AICc'} {among}"
        else:
            count = options.cv if isinstance(options.cv, int) else len(options.cv)
            rule = "lowest loss" if options.rule == "min" else "one-standard-error rule"
            how = f"{count}-fold cross-validation, {rule}, {among}"
        return {"Penalty": penalty, "Lambda": f"{fit.lam:.4g} (the penalty's strength; {how})"}
