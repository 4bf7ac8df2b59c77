"""The data's own columns behind a design, in which bad cells are sought."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..cells.detection import BadCells, find_cells
from ..formula.columns import Label, plain
from ..formula.factors import Columns, Factor

_CONTEXT_LEVELS = 30


@dataclass(frozen=True)
class Inputs:
    """Those that the design does not copy. `joined` puts the others in front."""

    labels: list[Label]
    values: np.ndarray  # NaN where blank
    roles: list[str]  # "number"; "level", for a level's code; or "response"
    repaired: BadCells | None = None  # among the joined columns

    def joined(self, direct: np.ndarray, sources: list[Label]) -> "Inputs":
        values, roles = np.hstack([direct, self.values]), ["number"] * len(sources) + self.roles
        return replace(self, labels=sources + self.labels, values=values, roles=roles)

    @property
    def response(self) -> np.ndarray | None:
        return self.values[:, self.roles.index("response")] if "response" in self.roles else None

    def bad_cells(self) -> BadCells:
        """Those among the predictors. Levels are never judged, but help to judge the rest."""
        roles = np.array(self.roles)
        numeric = np.flatnonzero(roles == "number")
        context = [_dummies(self.values[:, j]) for j in np.flatnonzero(roles == "level")]
        X = self.values.take(numeric, axis=1)
        X = np.hstack([X, *context]) if context else X
        X[~np.isfinite(X)] = np.nan
        cells = find_cells(X, np.arange(X.shape[1]) < len(numeric), self.response)
        return replace(cells, columns=numeric[cells.columns])


def _dummies(codes: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    commonest = levels[np.argsort(-counts, kind="stable")[1:_CONTEXT_LEVELS]]
    return np.where(np.isnan(codes[:, None]), np.nan, codes[:, None] == commonest)


def read_inputs(
    factors: list[Factor], columns: Columns, sources: list[Label], used: np.ndarray
) -> Inputs:
    """The inputs of `factors`, of which the first is the response, on the `used` rows."""
    roles = {c: "number" for factor in factors[1:] for c in factor.inputs.values()}
    roles |= {
        c: "level" for factor in factors[1:] if _codes(factor) for c in factor.inputs.values()
    }
    for label in sources if roles else ():
        roles.pop(label, None)
    own = [c for c in factors[0].inputs.values() if c not in roles]
    if len(own) == len(factors[0].inputs) == 1:
        roles[own[0]] = "response"
    values = np.empty((int(used.sum()), len(roles)), order="F")
    for j, label in enumerate(roles):
        column = plain(columns[label])
        if roles[label] == "level" or column.dtype.kind not in "bf":
            codes = pd.factorize(column.astype(str) if column.dtype == object else column)[0]
            values[:, j] = np.where(column.isna(), np.nan, codes)[used]
            roles[label] = "level" if roles[label] == "number" else roles[label]
        else:
            values[:, j] = column.to_numpy(float, na_value=np.nan)[used]
    return Inputs(list(roles), values, list(roles.values()))


def _codes(factor: Factor) -> bool:
    """Whether the factor takes a column's numbers as the names of levels."""
    marks = any(t.kind in ("factor", "relevel") for t in factor.transforms)
    calls = r"C|_as_factor_|_t\d+_" if marks else "C|_as_factor_"
    return bool(re.search(rf"\b({calls})\(_v\d+_ ?[,)]", factor.code))
