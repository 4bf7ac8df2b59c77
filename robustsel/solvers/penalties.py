"""The penalty of a linear method, apart from its strength."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._numba.descent import L1, MCP, MCP_BEND, SCAD, SCAD_BEND

HOLDS_ALL = 1e150  # a lambda that keeps every penalised slope as near zero as it may be


@dataclass(frozen=True)
class Penalty:
    """``sum(P(|b|; lam * l1_ratio * factor) + lam * (1 - l1_ratio) * factor * b^2 / 2)``."""

    kind: str
    factor: np.ndarray
    l1_ratio: float = 1.0
    groups: np.ndarray | None = None  # the term of each column, for the group penalty
    screened_out: int = 0  # columns that competed for a place, but are no longer here
    cost: np.ndarray | None = None  # the degrees of freedom of each column, if rows are grouped
    bounds: np.ndarray | None = None  # a row of each column's least slope, and one of its greatest

    @cached_property
    def box(self) -> np.ndarray:
        if self.bounds is None:
            return np.array([[-np.inf], [np.inf]]).repeat(len(self.factor), axis=1)
        return np.ascontiguousarray(self.bounds)

    @cached_property
    def shape(self) -> int:
        return {"mcp": MCP, "scad": SCAD}.get(self.kind, L1)

    @cached_property
    def choices(self) -> int:
        """How many columns a selection was made from."""
        return len(self.factor) + self.screened_out if self.l1_ratio else 1

    def less_constants(self, varying: np.ndarray) -> "Penalty":
        """A column that is not `varying` could never be chosen, so it is not one of the choices."""
        return replace(self, screened_out=self.screened_out - int(np.count_nonzero(~varying)))

    def levels(self, lam: float) -> tuple[float, float]:
        """The strengths of the sparse part and of the ridge part."""
        return float(lam * self.l1_ratio), float(lam * (1 - self.l1_ratio))

    def columns(self, columns: np.ndarray) -> "Penalty":
        left_out = self.screened_out + len(self.factor) - len(columns)
        groups = None if self.groups is None else self.groups[columns]
        bounds = None if self.bounds is None else self.bounds[:, columns]
        return replace(
            self, factor=self.factor[columns], groups=groups, screened_out=left_out, bounds=bounds
        )

    def tangent(self, size: np.ndarray, lam: float) -> np.ndarray:
        """The slope of P at coefficients of absolute value `size`."""
        level = lam * self.l1_ratio * self.factor
        if self.shape == MCP:
            return np.maximum(level - size / MCP_BEND, 0)
        if self.shape == SCAD:
            return np.clip((SCAD_BEND * level - size) / (SCAD_BEND - 1), 0, level)
        return level

    def value(self, size: np.ndarray, lam: float) -> float:
        """The penalty on coefficients of absolute value `size`."""
        l1, l2 = self.levels(lam)
        ridge = l2 / 2 * (self.factor @ size**2) if l2 else 0.0
        if self.groups is not None:
            size = self.pooled(size)
        if self.shape == L1:
            return float(l1 * (self.factor @ size) + ridge)
        # The slope is constant, then falls linearly to zero: a rectangle and a trapezium.
        level = l1 * self.factor
        start, end = (0, MCP_BEND) if self.shape == MCP else (1, SCAD_BEND)
        flat = np.minimum(size, start * level)
        falling = np.minimum(size, end * level) - flat
        return float(level @ flat + falling @ (level + self.tangent(size, lam)) / 2 + ridge)

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """Replace each column's value by the root mean square of `values` over its group."""
        if self.groups is None:
            return np.abs(values)
        total, count = np.bincount(self.groups, values**2), np.bincount(self.groups)
        return np.sqrt(total[self.groups] / count[self.groups])
