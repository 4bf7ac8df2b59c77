"""What the design layer is asked for, and what it hands on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..exceptions import InputError, _Caution, _number, _unknown
from ..families import FAMILIES
from ..report.summary import listing
from .inputs import Inputs
from .spec import DesignSpec
from .weights import WEIGHT_TYPES

_OVERDISPERSED = "family='poisson' covers it, since it learns any overdispersion"
_COVERED = {
    **dict.fromkeys(("negative_binomial", "negbin", "nb", "quasipoisson"), _OVERDISPERSED),
    **dict.fromkeys(("logistic", "logit", "quasibinomial"), "use family='binomial'"),
    **dict.fromkeys(("polr", "ordered", "cumulative"), "use family='ordinal'"),
    **dict.fromkeys(("coxph", "survival"), "write 'Surv(time, event) ~ ...'"),
}


@dataclass(frozen=True)
class DataOptions:
    """The options that decide which rows and columns a design has."""

    sample_weight: Any = None
    weight_type: Literal["frequency", "precision", "sampling"] | None = None
    groups: Any = None
    time: Any = None
    # Left out, it drops rows, unless that costs over half of them.
    missing: Literal["drop", "raise", "impute"] | None = None
    repair: bool = False
    max_cells: float = 5e8
    family: str = "gaussian"
    power: float | None = None

    @property
    def allow_sparse(self) -> bool:
        """Whether nothing is asked that would need every cell."""
        dependent = self.groups is not None or self.time is not None
        return not (self.repair or self.missing == "impute" or dependent)

    def __post_init__(self) -> None:
        if not isinstance(self.family, str) or self.family not in FAMILIES:
            if (other := str(self.family).lower().replace(" ", "_")) in _COVERED:
                raise InputError(f"There is no family {self.family!r}: {_COVERED[other]}.")
            raise _unknown("family", self.family, FAMILIES)
        if self.power is not None:
            _number("power", self.power, 1, 2, "()")
            if self.family != "tweedie":
                raise InputError("power sets the variance of family='tweedie', so it needs that.")
        if self.missing not in (None, "drop", "raise", "impute"):
            raise _unknown("value of missing", self.missing, ["drop", "raise", "impute"])
        if not isinstance(self.repair, bool | np.bool_):
            raise InputError(f"repair must be True or False, not {self.repair!r}.")
        if self.weight_type is not None and self.weight_type not in WEIGHT_TYPES:
            raise _unknown("weight_type", self.weight_type, WEIGHT_TYPES)
        if self.weight_type and self.sample_weight is None:
            raise InputError("weight_type says what sample_weight means, so it needs one.")
        if self.max_cells != inf:
            _number("max_cells", self.max_cells, 1)


@dataclass(frozen=True)
class Overview:
    """What a summary says of the training data."""

    used: int
    dropped: int
    flagged: int
    notes: list[str]
    # These are kept here once the rows themselves are not.
    r_squared: float | None = None  # on all rows
    kept: float | None = None
    bic: float | None = None
    even_intervals: bool = False  # prediction intervals have one width, whatever the noise
    cautions: list[str] = field(default_factory=list)  # the notes that could change a conclusion
    unshrunk: np.ndarray | None = None  # a linear fit's, once its rows are gone
    levels: float | None = None  # the degrees of freedom of absorbed factors, beyond the intercept


@dataclass(frozen=True)
class Rows:
    """The training rows."""

    sample: Sample
    index: pd.Index
    offset: np.ndarray | None  # under least squares; it is already taken off the sample's response
    inputs: Inputs
    times: np.ndarray | None = None  # as dates or numbers
    parts: dict[int, np.ndarray] = field(default_factory=dict)  # see `averages.kept_parts`


@dataclass(frozen=True)
class Design:
    partitioned: ClassVar[bool] = False  # then the rows are only a sample

    spec: DesignSpec
    rows: Rows
    used: np.ndarray  # for each row of the frame, whether it is used
    notes: list[str]

    @property
    def sample(self) -> Sample:
        return self.rows.sample

    @property
    def index(self) -> pd.Index:
        return self.rows.index

    def overview(self, flagged: int, cautions: Sequence[str] = ()) -> Overview:
        constant = [self.spec.labels[j] for j in np.flatnonzero(~self.sample.varying)]
        notes = [str(note) for note in self.notes if not isinstance(note, _Caution)]
        cautions = [*cautions, *(str(note) for note in self.notes if isinstance(note, _Caution))]
        if constant:
            notes.append(f"Constant, so left at 0: {listing(constant)}.")
        dropped = len(self.used) - len(self.index)
        return Overview(len(self.index), dropped, flagged, notes, cautions=cautions)
