"""What only the lasso and AWLASSO take: families, bounds, and any storage."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import numpy as np

from ..core.sample import Sample
from ..design.design import Design
from ..design.frames import is_dask
from ..design.spec import DesignSpec
from ..exceptions import InputError, _number, _unknown
from ..families import family_of
from ..linear.fit import LinearFit
from ..outliers.self_paced import Schedule
from ..partitions.drawing import DrawnDesign, draw_design
from ..results.linear import LinearResult
from .absorbed import fit_absorbed
from .keywords import BoundedKeywords
from .linear import LinearModel, LinearOptions
from .options import Bound, Resolved
from .partitioned import fit_partitioned, refuse_refits
from .stand_in import StandIn


@dataclass(frozen=True)
class BoundedOptions(LinearOptions):
    takes_families = takes_large = True

    bounds: Bound | Mapping[Any, Bound] | None | Resolved = None

    def resolve(self, design: Design) -> Self:
        resolved, spec = super().resolve(design), design.spec
        if spec.absorbed:
            family_of(spec).check_absorbing()
        if family_of(spec).by_class:
            self._refuse_for_classes(spec)
        if self.bounds is None:
            return resolved
        if self.penalty == "group":
            raise InputError("bounds cannot go with penalty='group'; use another penalty.")
        box = np.repeat([[-inf], [inf]], len(spec.labels), axis=1)
        if not hasattr(self.bounds, "keys"):
            box[:] = _bound("bounds", self.bounds)
        for name, pair in getattr(self.bounds, "items", tuple)():
            if name not in spec.terms and name not in spec.labels:
                raise _unknown("bounds term", name, spec.terms)
            box[:, spec.columns_of(name)] = _bound(f"bounds of {name!r}", pair)
        return replace(resolved, bounds=box if np.isfinite(box).any() else None)

    def _refuse_for_classes(self, spec: DesignSpec) -> None:
        given = {
            "bounds": self.bounds is not None,
            "penalty='adaptive'": self.penalty == "adaptive",
            "a formula without the intercept": not spec.intercept,
        }
        if refused := [name for name, is_given in given.items() if is_given]:
            raise InputError(f"family='multinomial' cannot go with {refused[0]}.")

    def among(self, columns: np.ndarray) -> Self:
        return replace(super().among(columns), bounds=None)

    def on_scale(self, sd: np.ndarray) -> Self:
        return replace(super().on_scale(sd), bounds=None if self.box is None else self.box * sd)

    def as_given(self, spec: DesignSpec) -> dict[str, Any]:
        pairs = None if self.box is None else dict(zip(spec.labels, self.box.T.tolist()))
        return super().as_given(spec) | {"bounds": pairs}

    @property
    def box(self) -> np.ndarray | None:
        return self.bounds if isinstance(self.bounds, np.ndarray) else None


def _bound(name: str, pair: Any) -> list[list[float]]:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError(f"{name} must be (low, high), with None for no bound, not {pair!r}.")
    low, high = (
        end
        if value is None or isinstance(value, Real) and value == end
        else _number(name, value, -inf)
        for value, end in zip(pair, (-inf, inf))
    )
    if low > high:
        raise InputError(f"{name} must be (low, high), but {low:g} is above {high:g}.")
    return [[low], [high]]


Opt = TypeVar("Opt", bound=BoundedOptions)


class AnyStorageModel(LinearModel[Opt]):
    """A linear model that also takes sparse columns, absorbed factors and Dask frames."""

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[BoundedKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[BoundedKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[BoundedKeywords]) -> LinearResult: ...

    @classmethod
    def _from_formula(
        cls, formula: str, data: Any, caller: Mapping[str, Any], options: Mapping[str, Any]
    ) -> Self:
        if not is_dask(data):
            return super()._from_formula(formula, data, caller, options)
        of_data, own = cls._Options.split(options)
        refuse_refits(own)
        return cls._holding(draw_design(formula, data, caller, of_data, own.executor), options)

    @classmethod
    def _result(cls, design: Design, options: Opt) -> LinearResult:
        if isinstance(design, DrawnDesign):
            return LinearResult(fit_partitioned(cls, design, options))
        if design.spec.absorbed:
            design, fit, levels = fit_absorbed(design, options, cls._schedule(options))
            return LinearResult(cls._trained(design, options, fit, levels))
        return super()._result(design, options)

    @classmethod
    def _schedule(cls, options: Opt) -> Schedule | None:
        """That of the outlier model, if the method has it."""
        return None

    @classmethod
    def _refit_stand_in(cls, options: Opt, fit: Any, sample: Sample, rows: np.ndarray) -> Any:
        return StandIn._refit(options, fit, sample, rows)

    @classmethod
    def _fit(cls, sample: Sample, options: Opt) -> LinearFit:
        fit = super()._fit(sample, options)
        if options.box is None:
            return fit
        # Undoing the scaling can leave a slope a rounding error beyond its bound.
        return replace(fit, coef=fit.coef.clip(*options.box) * (fit.coef != 0))
