"""The columns of each term, with contrasts chosen by patsy."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from ..exceptions import InputError
from .columns import Label
from .factors import Factor


@dataclass(frozen=True)
class Coding:
    """One block of a term's columns."""

    factors: list[int]
    contrasts: list[np.ndarray | None]
    labels: list[Label]


def code_terms(
    terms: list[tuple[int, ...]], factors: list[Factor], contrasts: list[Any], intercept: bool
) -> dict[tuple[int, ...], list[Coding]]:
    """Choose the contrast coding of each term. A term is a tuple of positions in `factors`."""

    def numeric_part(term: tuple[int, ...]) -> frozenset[int]:
        return frozenset(k for k in term if factors[k].levels is None)

    # A numeric term affects the coding only of terms with the same numeric factors.
    coded = {numeric_part(term) for term in terms if len(numeric_part(term)) < len(term)}
    codings = {t: [_block(t, factors, {})] for t in terms if numeric_part(t) not in coded}
    rest = [term for term in terms if term not in codings]
    if rest:
        codings.update(_by_patsy(rest, factors, contrasts, intercept))
    return codings


def _by_patsy(
    terms: list[tuple[int, ...]], factors: list[Factor], contrasts: list[Any], intercept: bool
) -> Iterator[tuple[tuple[int, ...], list[Coding]]]:
    # One made-up row tells patsy all it needs: each factor's width, or its levels and contrast.
    row = {}
    for k in {k for term in terms for k in term}:
        levels = factors[k].levels
        row[str(k)] = (
            np.zeros((1, factors[k].width))
            if levels is None
            else patsy.builtins.C(np.array(levels[:1], object), contrasts[k], levels)
        )
    lookups = [patsy.Term([patsy.LookupFactor(str(k)) for k in term]) for term in terms]
    try:
        (info,) = patsy.design_matrix_builders(
            [[patsy.INTERCEPT] * intercept + lookups],
            lambda: iter([row]),
            patsy.EvalEnvironment([]),
        )
    except patsy.PatsyError as error:
        named = [f.label for f, contrast in zip(factors, contrasts) if contrast is not None]
        raise InputError(f"Cannot apply the contrasts of {named}: {error.message}") from error
    for term, lookup in zip(terms, lookups):
        blocks = []
        for part in info.term_codings[lookup]:
            matrices = {int(f.name()): matrix for f, matrix in part.contrast_matrices.items()}
            blocks.append(_block(tuple(int(f.name()) for f in part.factors), factors, matrices))
        yield term, blocks


def _block(members: tuple[int, ...], factors: list[Factor], matrices: dict[int, Any]) -> Coding:
    names: list[list[Label]] = []
    for k in members:
        label, width = factors[k].label, factors[k].width
        if k in matrices:
            names.append([f"{label}{suffix}" for suffix in matrices[k].column_suffixes])
        else:
            names.append([label] if width == 1 else [f"{label}[{i}]" for i in range(width)])
    labels = [joined(parts[::-1]) for parts in product(*names[::-1])]
    contrasts = [np.asarray(matrices[k].matrix, float) if k in matrices else None for k in members]
    return Coding(list(members), contrasts, labels)


def joined(parts: Any) -> Label:
    return parts[0] if len(parts) == 1 else ":".join(map(str, parts))
