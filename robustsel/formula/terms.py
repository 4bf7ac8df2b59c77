"""The right side of a formula as patsy terms, with `.` expanded and its size checked first."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import comb

import numpy as np
from patsy import ModelDesc, PatsyError
from patsy.infix_parser import ParseNode, Token
from patsy.parse_formula import parse_formula

from ..exceptions import InputError
from .syntax import Sides
from .tokens import DOT, alias, aliased

_ATOM = "PYTHON_EXPR"
# Spelling out a term costs about as much as filling this many cells.
_TERM_CELLS = 5_000


@dataclass(frozen=True)
class Terms:
    """A term is a tuple of variables' keys, or the positions of a run of plain numeric columns."""

    intercept: bool
    terms: list[tuple[str, ...] | np.ndarray]


def check_size(rows: int, columns: int, max_cells: float) -> None:
    if rows * columns > max_cells:
        raise InputError(
            f"The design would have up to {columns:,} columns, which is past the limit of "
            f"max_cells={max_cells:,.0f}. Use fewer terms, absorb a large factor as in "
            "'y ~ x | g', or raise max_cells."
        )


def parse_terms(
    side: Sides, dot: np.ndarray, numeric: np.ndarray, rows: int, max_cells: float,
    offsets: Collection[str],
) -> Terms:  # fmt: skip
    """Parse the right side, where `.` stands for the columns at the positions `dot`."""
    if side.algebra.strip() == DOT:  # the commonest formula needs no algebra
        parts, runs = _in_runs(dot, numeric)
        return Terms(True, [runs.get(part, (part,)) for part in parts])
    try:
        tree = parse_formula(side.algebra)
        atoms, intercept = [], True
        for node, interacts, removed in _leaves(tree):
            if node.type in ("ZERO", "ONE"):
                intercept = (node.type == "ONE") != removed  # as in R, the last one decides
            elif node.token.extra in offsets and (interacts or removed):
                raise InputError("An offset, or strata(), must be added as a term of its own.")
            elif node.type == _ATOM:
                atoms.append((node, interacts))
        runs = {}
        if any(interacts and a.token.extra == DOT for a, interacts in atoms):
            parts = [alias(j) for j in dot]
        else:
            numeric = numeric.copy()
            numeric[aliased(side.algebra)] = False
            parts, runs = _in_runs(dot, numeric)
        tree = _expand(tree, parts)
        if any(interacts for _, interacts in atoms):
            check_size(max(rows, _TERM_CELLS), _count(tree), max_cells)
        terms = [
            tuple(f.code for f in term.factors)
            for term in ModelDesc.from_formula(tree).rhs_termlist
        ]
    except (PatsyError, RecursionError) as error:
        raise InputError(
            f"Cannot read the formula at {side.source!r}: {getattr(error, 'message', error)}. "
            "A column name with spaces or symbols, or a number as a name, goes in `backticks`."
        ) from error
    ordered = sorted((term for term in terms if term and term[0] not in offsets), key=len)
    return Terms(intercept, [runs.get(term[0], term) for term in ordered])


def _leaves(tree: ParseNode) -> Iterator[tuple[ParseNode, bool, bool]]:
    """Yield the leaves from left to right, with whether each is in an interaction, or removed."""
    stack = [(tree, False, False)]
    while stack:
        node, interacts, removed = stack.pop()
        if not node.args:
            yield node, interacts, removed
        interacts = interacts or node.type not in ("+", "-", "~")
        for arg in node.args[:1] if node.type == "**" else reversed(node.args):
            stack.append((arg, interacts, removed != (node.type == "-" and arg is node.args[-1])))


def _in_runs(dot: np.ndarray, numeric: np.ndarray) -> tuple[list[str], dict[str, np.ndarray]]:
    """Let one stand-in factor carry each run of numeric columns through the term algebra."""
    parts, runs = [], {}
    cuts = np.flatnonzero(numeric[dot[1:]] != numeric[dot[:-1]]) + 1
    for piece in (dot[start:end] for start, end in pairwise([0, *cuts, len(dot)])):
        if len(piece) and numeric[piece[0]]:
            parts.append(f"_run{piece[0]}_")
            runs[parts[-1]] = piece
        else:
            parts += [alias(j) for j in piece]
    return parts, runs


def _expand(node: ParseNode, parts: list[str]) -> ParseNode:
    """Replace `.` by `parts`, and balance long sums, which patsy evaluates recursively."""
    origin = node.origin
    if node.type == _ATOM and node.token.extra == DOT:
        atoms = [ParseNode(_ATOM, Token(_ATOM, origin, code), [], origin) for code in parts]
        return _sum(atoms) if atoms else ParseNode("-", None, [node, node], origin)
    chain: list[tuple[str, list[ParseNode]]] = []
    while node.type in ("+", "-") and len(node.args) == 2:
        sign, (node, right) = node.type, node.args
        if chain and chain[-1][0] == sign and _is_term(right) and _is_term(chain[-1][1][0]):
            chain[-1][1].append(right)
        else:
            chain.append((sign, [right]))
    if not chain:
        return ParseNode(node.type, node.token, [_expand(a, parts) for a in node.args], origin)
    total = _expand(node, parts)
    for sign, run in reversed(chain):
        right = _sum([_expand(term, parts) for term in reversed(run)])
        total = ParseNode(sign, None, [total, right], origin)
    return total


def _is_term(node: ParseNode) -> bool:
    """Whether `node` leaves the intercept alone, so that it can be regrouped."""
    return node.type not in ("ZERO", "ONE", "+", "-")


def _sum(nodes: list[ParseNode]) -> ParseNode:
    if len(nodes) == 1:
        return nodes[0]
    half = len(nodes) // 2
    return ParseNode("+", None, [_sum(nodes[:half]), _sum(nodes[half:])], nodes[0].origin)


def _count(node: ParseNode) -> int:
    """An upper bound on the number of terms that evaluating `node` creates."""
    sizes = [_count(arg) for arg in node.args]
    if len(sizes) < 2:
        return sizes[0] if sizes else 1
    left, right = sizes
    if node.type == "**":
        power = node.args[1].token.extra if node.args[1].type == "NUMBER" else "1"
        highest = min(int(power) if power.isdigit() else 1, left, 64)
        return sum(comb(left, k) for k in range(1, highest + 1))
    return {"-": max(sizes), ":": left * right, "*": left * right + left + right}.get(
        node.type, left + right
    )
