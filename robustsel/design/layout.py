"""Where each term's columns go in the design, and what they are called."""

from collections import Counter
from typing import Any

import numpy as np

from ..formula.coding import code_terms, joined
from ..formula.columns import Label, quoted
from ..formula.factors import Factor
from ..formula.terms import Terms
from ..formula.tokens import alias
from .spec import DesignSpec, Product


def lay_out(
    formula: str,
    response: Label,
    parsed: Terms,
    codes: list[str],
    factors: list[Factor],
    contrasts: list[Any],
    names: list[Label],
) -> DesignSpec:
    """Build the recipe for the design's columns.

    `codes` names the `factors` in `parsed`, and `names` are the frame's columns.
    """
    number = {code: k for k, code in enumerate(codes)}

    def members(term: Any) -> tuple[int, ...]:
        return tuple(number[code] for code in term)

    # A plain column that also enters an interaction takes part in the choice of contrasts.
    singles = [(alias(t[0]),) for t in parsed.terms if isinstance(t, np.ndarray) and len(t) == 1]
    to_code = [t for t in singles if t[0] in number] + [
        t for t in parsed.terms if isinstance(t, tuple)
    ]
    codings = code_terms([members(t) for t in to_code], factors, contrasts, parsed.intercept)

    every_name = np.fromiter(names, object, len(names))
    labels: list[Label] = []
    terms: list[Label] = []
    sources: list[Label] = []
    products, direct, widths = [], [np.empty(0, int)], [np.empty(0, int)]
    for term in parsed.terms:
        start = len(labels)
        if isinstance(term, np.ndarray):
            run = every_name[term].tolist()
            labels += run
            terms += run
            sources += run
            direct.append(np.arange(start, len(labels)))
            widths.append(np.ones(len(run), int))
            continue
        for block in codings[members(term)]:
            if block.labels:
                products.append(Product(len(labels), block.factors, block.contrasts))
                labels += block.labels
        terms.append(joined([factors[k].label for k in members(term)]))
        widths.append(np.array([len(labels) - start]))
    copied = np.concatenate(direct)
    if products:
        # A column named like a generated one, such as "a:b", is told apart by its backticks.
        counts = Counter(labels)
        for j in copied:
            labels[j] = quoted(labels[j]) if counts[labels[j]] > 1 else labels[j]
    term_of = np.repeat(np.arange(len(terms)), np.concatenate(widths))
    return DesignSpec(
        formula,
        response,
        parsed.intercept,
        labels,
        terms,
        term_of,
        copied,
        sources,
        factors,
        products,
        None,
    )
