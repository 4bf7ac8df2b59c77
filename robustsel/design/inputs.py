"""The data's own columns behind a design, in which bad cells are sought."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..cells.causes import BadCells
from ..cells.learning import learn_cells
from ..cells.model import CellModel
from ..core.sample import RESPONSE
from ..formula.columns import Label, plain
from ..formula.factors import Columns, Factor
from ..formula.levels import printed
from .frames import Table
from .spec import DesignSpec

_CONTEXT_LEVELS = 30


@dataclass(frozen=True)
class Inputs:
    """Those that the design does not copy. `joined` puts the others in front."""

    labels: list[Label]
    values: np.ndarray  # NaN where blank
    roles: list[str]  # "number"; "level", for a level's code; or "response"
    repaired: BadCells | None = None  # among the joined columns
    levels: dict[Label, list[str]] = field(default_factory=dict)  # the names of the first codes

    def joined(self, direct: np.ndarray, sources: list[Label]) -> "Inputs":
        values, roles = np.hstack([direct, self.values]), ["number"] * len(sources) + self.roles
        return replace(self, labels=sources + self.labels, values=values, roles=roles)

    @property
    def response(self) -> np.ndarray | None:
        return self.values[:, self.roles.index("response")] if "response" in self.roles else None

    def behind_terms(self, spec: DesignSpec) -> Iterator[tuple[int, Factor, np.ndarray]]:
        """Yield each term that is a function of one of these numbers, its factor, and that number.

        The response counts as the term `RESPONSE`.
        """
        terms = [(RESPONSE, spec.outcome)] if spec.outcome and not spec.classes else []
        terms += [
            (int(spec.term_of[product.start]), spec.factors[product.factors[0]])
            for product in spec.products
            if len(product.factors) == 1 and product.contrasts[0] is None
        ]
        places = {label: j for j, label in enumerate(self.labels) if self.roles[j] != "level"}
        for term, factor in terms:
            if factor.code not in factor.inputs and len(factor.inputs) == 1:
                (label,) = factor.inputs.values()
                if label in places:
                    yield term, factor, self.values[:, places[label]]

    def cell_model(self) -> tuple[CellModel | None, BadCells]:
        """With the bad cells. Levels only help to judge, and the response fills no cell."""
        X, numeric = self._arrays()
        response = len(numeric) - 1 if "response" in self.roles else None
        model, cells = learn_cells(X, np.arange(X.shape[1]) < len(numeric), response)
        return model, replace(cells, columns=numeric[cells.columns])

    def judged_by(self, model: CellModel | None) -> BadCells:
        """The bad cells of new rows."""
        X, numeric = self._arrays()
        cells = model.cells(X) if model else BadCells.none()
        return replace(cells, columns=numeric[cells.columns])

    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, any response and the levels' dummies; and the places of all but those."""
        roles = np.array(self.roles, str)
        numeric = np.r_[np.flatnonzero(roles == "number"), np.flatnonzero(roles == "response")]
        context = [self._dummies(j) for j in np.flatnonzero(roles == "level").tolist()]
        X = self.values.take(numeric, axis=1)
        return np.hstack([X, *context]) if context else X, numeric

    def _dummies(self, j: int) -> np.ndarray:
        """For the commonest levels but the first."""
        codes = self.values[:, j, None]
        count = len(self.levels.get(self.labels[j], ()))
        return np.where(np.isnan(codes), np.nan, codes == np.arange(1, count))


def level_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Number each row's level, from the commonest. Also returns the first few levels as text.

    A blank stays NaN.
    """
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.astype(str).mask(column.isna())
    codes, seen = pd.factorize(column)
    order = np.argsort(-np.bincount(codes[codes >= 0], minlength=len(seen)), kind="stable")
    names = [str(printed(seen[k])) for k in order[:_CONTEXT_LEVELS]]
    return np.r_[np.argsort(order), np.nan][codes], names


def new_inputs(
    frame: Table, labels: list[Label], roles: list[str], levels: dict[Label, list[str]]
) -> Inputs:
    """Those of new rows. A column that they lack is blank."""
    values = np.array(frame.readable(labels))
    for j, label in enumerate(labels):
        if label in levels and not (label in frame.positions and any(levels[label])):
            values[:, j] = np.nan
        elif label in levels:
            codes, seen = pd.factorize(frame.column(frame.positions[label]))
            number = {name: k for k, name in enumerate(levels[label])}
            known = (number.get(str(printed(v)), len(number)) for v in seen)
            values[:, j] = np.array([*known, np.nan])[codes]
    return Inputs(labels, values, roles, levels=levels)


def read_inputs(
    factors: list[Factor], columns: Columns, sources: list[Label], used: np.ndarray
) -> Inputs:
    """Read the columns behind the `factors` on the `used` rows. The response comes first."""
    roles = {c: "number" for factor in factors[1:] for c in factor.inputs.values()}
    roles |= {
        c: "level" for factor in factors[1:] if _codes(factor) for c in factor.inputs.values()
    }
    for label in sources if roles else ():
        roles.pop(label, None)
    own = [c for c in factors[0].inputs.values() if c not in roles]
    if len(own) == len(factors[0].inputs) == 1:
        roles[own[0]] = "response"
    values, levels = np.empty((int(used.sum()), len(roles)), order="F"), {}
    for j, label in enumerate(roles):
        column = plain(columns[label])
        if roles[label] == "level" or column.dtype.kind not in "bf":
            values[:, j], levels[label] = level_codes(column[used])
            roles[label] = "level" if roles[label] == "number" else roles[label]
        else:
            values[:, j] = column.to_numpy(float, na_value=np.nan)[used]
    return Inputs(list(roles), values, list(roles.values()), levels=levels)


def _codes(factor: Factor) -> bool:
    """Whether the factor takes a column's numbers as the names of levels."""
    marks = any(t.kind in ("factor", "relevel") for t in factor.transforms)
    calls = r"C|_as_factor_|_t\d+_" if marks else "C|_as_factor_"
    return bool(re.search(rf"\b({calls})\(_v\d+_ ?[,)]", factor.code))
