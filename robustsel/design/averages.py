"""A variable's average effect, as a combination of the slopes of all the terms that hold it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..exceptions import InputError, _unknown
from ..formula.columns import Label
from ..formula.factors import Factor
from .design import Rows
from .spec import DesignSpec

_STEP = 1e-6  # of a value, or of its column's sd


@dataclass(frozen=True)
class Contrasts:
    labels: list[Label]
    weights: np.ndarray  # (contrasts, columns), on the slopes

    @property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.weights.any(axis=0))


def contrasts_of(
    spec: DesignSpec, rows: Rows, name: Label, w: np.ndarray, rebased: bool = False
) -> Contrasts:
    """Those of a term, or of a column of the data, averaged over the rows with the weights `w`.

    If `rebased`, a factor's levels are set against its commonest.
    """
    own = [k for k, f in enumerate(spec.factors) if f.label == name or _reads(f, name)]
    terms = {spec.term_of[p.start] for p in spec.products if set(p.factors) & set(own)}
    terms |= {spec.term_of[j] for j, c in zip(spec.direct, spec.sources) if c == name}
    levelled = [k for k in own if spec.factors[k].levels is not None]
    whole = name in spec.terms and len(terms) <= 1 and not (rebased and levelled)
    if name in spec.labels and name not in spec.terms and not own:
        return contrasts_of(spec, rows, spec.terms[spec.term_of[spec.labels.index(name)]], w)
    if whole or name in spec.terms and any(_is_basis(spec.factors[k], name) for k in own):
        return own_slopes(spec, name)
    if not terms:
        raise _unknown("term", name, spec.terms)
    if levelled and (len(own) > 1 or name in spec.sources):
        raise InputError(
            f"{name!r} enters in steps, through {spec.factors[levelled[0]].label!r}, and in "
            "another form too, so it has no one average effect. Ask for each of its terms."
        )
    means = _Means(spec, rows, own, w)
    return _of_levels(means, levelled[0], rebased) if levelled else _of_number(means, name)


def own_slopes(spec: DesignSpec, term: Label) -> Contrasts:
    columns = spec.columns_of(term)
    weights = columns[:, None] == np.arange(len(spec.labels))
    return Contrasts([spec.labels[j] for j in columns], weights * 1.0)


def kept_parts(spec: DesignSpec, values: list[np.ndarray]) -> dict[int, np.ndarray]:
    """Keep the `values` of the factors that appear only in interactions, and in no term alone."""
    joined = {k for product in spec.products if len(product.factors) > 1 for k in product.factors}
    return {k: values[k] for k in sorted(joined) if spec.factors[k].label not in spec.terms}


def _reads(factor: Factor, column: Label) -> bool:
    """In the row itself: a lag is another row's value, and is held fixed."""
    shifted = factor.reading.shifted if factor.reading else ()
    return any(c == column and alias not in shifted for alias, c in factor.inputs.items())


def _is_basis(factor: Factor, name: Label) -> bool:
    return factor.label == name and factor.width > 1


class _Means:
    """The design's mean row, with some of its factors at other values."""

    def __init__(self, spec: DesignSpec, rows: Rows, own: list[int], w: np.ndarray):
        self.spec, self.rows, self.own, self.w = spec, rows, own, w
        self.products = [p for p in spec.products if set(p.factors) & set(own)]

    def __call__(self, changed: dict[int, np.ndarray]) -> np.ndarray:
        means = np.zeros(len(self.spec.labels))
        for product in self.products:
            values = {k: changed[k] if k in changed else self.values(k) for k in product.factors}
            block = self.spec.block(product, values, absorb=True)
            usable = np.isfinite(block) * self.w[:, None]
            found = (np.where(usable > 0, block, 0) * usable).sum(axis=0) / usable.sum(axis=0)
            means[product.start : product.start + len(found)] = found
        return means

    def values(self, k: int) -> np.ndarray:
        spec, sample, factor = self.spec, self.rows.sample, self.spec.factors[k]
        if k in self.rows.parts:
            return self.rows.parts[k]
        if factor.label not in spec.terms:
            raise InputError(
                f"This saved model lacks the values of {factor.label!r}. Fit it again."
            )
        if factor.levels is None:
            return sample.columns(spec.columns_of(factor.label)).dense().X
        return sample.codes.get(spec.terms.index(factor.label), np.zeros(len(self.w), int))

    def column(self, label: Label) -> np.ndarray:
        spec, inputs = self.spec, self.rows.inputs
        if label in spec.sources:
            return (
                self.rows.sample.columns(spec.direct[[spec.sources.index(label)]]).dense().X[:, 0]
            )
        if label not in inputs.labels or inputs.roles[inputs.labels.index(label)] != "number":
            raise InputError(
                f"An average effect needs the numbers in {label!r}, which a call reads as levels. "
                "Write the product as an interaction, with ':' or '*'."
            )
        return inputs.values[:, inputs.labels.index(label)]


def _of_levels(means: _Means, k: int, rebased: bool) -> Contrasts:
    factor = means.spec.factors[k]
    levels, base = factor.levels or [], 0
    at = np.array([means({k: np.full(len(means.w), code)}) for code in range(len(levels))])
    if rebased:
        base = int(np.argmax(factor.shares if factor.shares is not None else 0))
    elif len(zeros := np.flatnonzero(~at.any(axis=1))):
        base = int(zeros[0])
    others = [code for code in range(len(levels)) if code != base]
    against = f" - {levels[base]}" if rebased else ""
    labels: list[Label] = [f"{factor.label}[T.{levels[code]}{against}]" for code in others]
    return Contrasts(labels, at[others] - at[base])


def _of_number(means: _Means, name: Label) -> Contrasts:
    """The mean derivative; or between the two values of a column that has only two, the slope."""
    spec = means.spec
    factors = {k: spec.factors[k] for k in means.own}
    is_term = any(f.label == name and not _reads(f, name) for f in factors.values())
    x = means.values(means.own[0])[:, 0] if is_term else means.column(name)
    seen, ends = x[np.isfinite(x)], []
    step = _STEP * np.where(x != 0, np.minimum(np.abs(x), seen.std()), seen.std())
    # Near zero, a logarithm needs a small step; but one that is too small is lost to rounding.
    step = np.maximum(step, _STEP**1.5 * np.maximum(np.abs(x), seen.std()))
    low, high = np.maximum(x - step, seen.min()), np.minimum(x + step, seen.max())
    if np.isin(seen, [seen.min(), seen.max()]).all():
        low, high = np.full(len(x), seen.min()), np.full(len(x), seen.max())
    for moved in (low, high):
        ends.append(
            {
                k: moved[:, None] if is_term else _at(means, f, name, moved)
                for k, f in factors.items()
            }
        )
    weights = np.zeros(len(spec.labels))
    with np.errstate(divide="ignore", invalid="ignore"):
        # A product is linear in each factor, so its derivative is a sum with one moved at a time.
        for k in factors:
            slope = (ends[1][k] - ends[0][k]) / (high - low)[:, None]
            others = {j: (ends[0][j] + ends[1][j]) / 2 for j in factors}
            weights += means(others | {k: slope}) - means(others | {k: 0 * slope})
    if name in spec.sources:
        weights[spec.direct[spec.sources.index(name)]] = 1
    return Contrasts([name], np.nan_to_num(weights)[None])


def _at(means: _Means, factor: Factor, name: Label, moved: np.ndarray) -> np.ndarray:
    if factor.reading and factor.reading.shifts:
        raise InputError(f"{factor.label!r} mixes rows, so {name!r} has no average effect.")
    columns = {
        c: pd.Series(moved if c == name else means.column(c)) for c in factor.inputs.values()
    }
    return factor.encode(factor.evaluate(columns, np.ones(len(moved), bool)).values)
