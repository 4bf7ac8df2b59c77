"""The options that every method has, and the checks on option values."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from math import inf
from types import UnionType
from typing import Any, ClassVar, Literal, Self, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from ..core.folds import folds_within, read_folds
from ..core.parallel import Executor
from ..design.design import DataOptions, Design
from ..design.spec import DesignSpec
from ..exceptions import InputError, _number, _unknown
from ..families import FAMILIES

Candidates = float | Sequence[float] | np.ndarray | None
Criterion = Literal["auto", "bic", "cv"]
PenaltyName = Literal["lasso", "adaptive", "scad", "mcp", "group"]
Bound = tuple[float | None, float | None]
Resolved = np.ndarray  # what `resolve` makes of an option, with a value for each column
# Marks a field that `resolve` fills in, and that is no option of the user's.
INTERNAL = {"internal": True}


@cache
def _declared(options: Any) -> tuple[dict[str, tuple], list[str]]:
    """The values of each option that is a choice of words, and the options that are flags."""
    choices, flags = {}, []
    for name, kind in get_type_hints(options).items():
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        if get_origin(kinds[0]) is Literal:
            choices[name] = get_args(kinds[0])
        elif kinds[0] is bool:
            flags.append(name)
    return choices, flags


def refuse_data_options(given: Mapping[str, Any], where: str) -> None:
    for field in fields(DataOptions):
        if field.name in given:
            raise InputError(f"Pass {field.name} {where}.")


@dataclass(frozen=True)
class Options:
    """Options that are checked, and turned into plain Python values, as they are made.

    A field is an option's only declaration. keywords.py is generated from the fields.
    """

    method: ClassVar[str]
    takes_families: ClassVar[bool] = False
    takes_curves: ClassVar[bool] = False
    takes_large: ClassVar[bool] = False  # sparse columns, absorbed factors and Dask frames

    standardize: bool = True
    seed: int = 0
    n_jobs: int | None = None
    progress: bool | None = None
    cv: Any = 10

    def __post_init__(self) -> None:
        choices, flags = _declared(cast(Hashable, type(self)))
        for name in (*choices, *flags):
            if getattr(self, name) is not None or getattr(type(self), name) is not None:
                if name in choices:
                    self._choice(name, choices[name])
                else:
                    self._flag(name)
        self._number("seed", 0, whole=True)
        self._number("n_jobs", -inf, whole=True)
        if self.n_jobs == 0:
            raise InputError("n_jobs must not be 0; use 1, or -1 for all cores.")

    @classmethod
    def split(cls, given: Mapping[str, Any]) -> tuple[DataOptions, Self]:
        """Divide the user's keywords into those of the design and those of the method."""
        of_data, own = (
            [f.name for f in fields(c) if f.metadata != INTERNAL] for c in (DataOptions, cls)
        )
        for name in given:
            if name not in of_data + own:
                raise _unknown(f"{cls.method} option", name, own + of_data)
        data_options = DataOptions(**{k: v for k, v in given.items() if k in of_data})
        cls.check_family(data_options.family)
        return data_options, cls(**{k: v for k, v in given.items() if k in own})

    @classmethod
    def check_family(cls, family: str) -> None:
        if not (FAMILIES[family].least_squares or cls.takes_families):
            raise InputError(
                f"{cls.method} needs a continuous response. family={family!r} goes with the "
                "methods 'awlasso', 'lasso' and 'gam'."
            )

    @property
    def executor(self) -> Executor:
        return Executor(self.n_jobs, self.progress)

    @property
    def is_fixed(self) -> bool:
        """Whether the fit is linear, and nothing is selected, shrunk or bounded."""
        return False

    def resolve(self, design: Design) -> Self:
        """These options with labels and row positions resolved against `design`."""
        self.check_family(design.spec.family)
        if design.spec.absorbed and not self.takes_large:
            raise InputError(
                f"{self.method} cannot absorb the factors after '|'. Use 'awlasso' or 'lasso', or "
                "add them as terms, as in 'y ~ x + factor(g)'."
            )
        for factor in () if self.takes_curves else design.spec.factors:
            if factor.asks_for_curve:
                raise InputError(
                    f"{factor.label} is a smooth term of an additive model. Use method='gam', or "
                    "write ns(x, df=4)."
                )
        return replace(self, cv=read_folds(self.cv, design.used, design.sample, self.seed))

    def as_given(self, spec: DesignSpec) -> dict[str, Any]:
        """The keywords that resolve to these options, on the rows that were used."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.metadata != INTERNAL}

    def within(self, rows: np.ndarray, n: int) -> Self:
        """These options for a quiet, serial fit to the subset `rows` of the `n` rows."""
        return replace(self, cv=folds_within(self.cv, rows, n), n_jobs=1, progress=False)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _choice(self, name: str, known: Collection[str]) -> None:
        value = getattr(self, name)
        if not isinstance(value, str) or value not in known:
            raise _unknown(name, value, known)

    def _flag(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}.")
        self._set(name, bool(value))

    def _number(
        self, name: str, low: float, high: float = inf, ends: str = "[]", whole: bool = False
    ) -> None:
        """Check against an interval with the given `ends`. None passes where it is the default."""
        value = getattr(self, name)
        if value is not None or getattr(type(self), name) is not None:
            self._set(name, _number(name, value, low, high, ends, whole))

    def _numbers(self, name: str, low: float, ends: str = "[]", whole: bool = False) -> None:
        """As `_number`, but a sequence of candidates passes too, and becomes a rising array."""
        values = getattr(self, name)
        if np.ndim(values) != 1 or not len(values):
            return self._number(name, low, inf, ends, whole)
        self._set(name, np.unique([_number(name, v, low, inf, ends, whole) for v in values]))
