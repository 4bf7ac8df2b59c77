"""What the linear methods share: their penalty, and the choice of lambda."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..design.build import Design
from ..exceptions import InputError, _number, _unknown
from ..results.linear import LinearResult
from ..solvers.path import PathSolver, adaptive
from ..solvers.penalty import Penalty
from ..solvers.sample import Sample
from ..tuning.folds import make_folds
from ..tuning.lam import LinearFit, fit_path
from ..tuning.work import Work
from .base import Model
from .options import Options

_PENALTIES = {
    "lasso": "lasso",
    "adaptive": "adaptive lasso",
    "scad": "SCAD",
    "mcp": "MCP",
    "group": "group lasso",
}


@dataclass(frozen=True)
class LinearOptions(Options):
    lam: Any = None
    criterion: str = "bic"
    rule: str = "min"
    penalty: Any = "lasso"
    l1_ratio: float = 1.0
    penalty_factor: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choice("criterion", ("bic", "cv"))
        self._choice("rule", ("min", "1se"))
        self._choice("penalty", _PENALTIES)
        self._number("l1_ratio", 0, 1)
        if self.rule == "1se" and self.criterion != "cv":
            raise InputError("rule='1se' needs criterion='cv', since BIC has no standard error.")
        self._numbers("lam", 0)

    def on(self, design: Design) -> Self:
        spec, given = design.spec, {} if self.penalty_factor is None else self.penalty_factor
        if not (isinstance(given, Mapping) or hasattr(given, "keys")):
            raise InputError("penalty_factor must map terms to numbers, as in {'age': 0}.")
        factor = np.ones(len(spec.labels))
        for name, value in given.items():
            value = _number(f"penalty_factor of {name!r}", value, 0)
            if name in spec.terms:
                factor[spec.term_of == spec.terms.index(name)] = value
            elif name in spec.labels and self.penalty == "group":
                raise InputError(
                    f"With penalty='group', penalty_factor names whole terms, not {name!r}."
                )
            elif name in spec.labels:
                factor[spec.labels.index(name)] = value
            else:
                raise _unknown("penalty_factor term", name, spec.terms)
        return replace(super().on(design), penalty_factor=factor)

    def solve(self, sample: Sample) -> LinearFit:
        folds = make_folds(self.cv, len(sample.y), self.seed) if self.criterion == "cv" else None
        return fit_path(sample, self.prepare, self.lam, folds, self.rule, self.work)

    def solve_like(self, sample: Sample, fit: LinearFit) -> LinearFit:
        by_bic = self.criterion == "bic"
        return (self if by_bic else replace(self, lam=fit.lam, criterion="bic", rule="min")).solve(
            sample
        )

    def prepare(self, sample: Sample, work: Work) -> tuple[PathSolver, Penalty]:
        solver = self.solver(sample, work)
        groups = sample.groups if self.penalty == "group" else None
        penalty = Penalty(self.penalty, self.penalty_factor, self.l1_ratio, groups)
        return solver, adaptive(solver, penalty) if self.penalty == "adaptive" else penalty

    @abstractmethod
    def solver(self, sample: Sample, work: Work) -> PathSolver:
        """The method, prepared on `sample`."""

    def facts(self, fit: LinearFit) -> dict[str, Any]:
        """The summary's lines on the settings."""
        penalty = _PENALTIES[self.penalty]
        if self.l1_ratio < 1:
            penalty = (
                f"{penalty} with ridge, l1_ratio {self.l1_ratio:g}" if self.l1_ratio else "ridge"
            )
        among = f"among {len(fit.path.lams)} values"
        if isinstance(self.lam, float):
            how = "as given"
        elif self.criterion == "bic":
            how = f"lowest BIC {among}"
        else:
            count = self.cv if isinstance(self.cv, int) else len(self.cv)
            rule = "lowest loss" if self.rule == "min" else "one-standard-error rule"
            how = f"{count}-fold cross-validation, {rule}, {among}"
        return {"Penalty": penalty, "Lambda": f"{fit.lam:.4g} ({how})"}


class LinearModel(Model[LinearResult]):
    """The base class of the linear models."""

    _Result = LinearResult
