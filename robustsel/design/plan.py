"""What a formula asks of a frame, before any value is computed."""

import ast
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from ..exceptions import InputError
from ..formula.columns import Label, plain
from ..formula.factors import Factor, make_factor
from ..formula.syntax import Variable, read_formula
from ..formula.terms import Terms, check_size, parse_terms
from ..formula.tokens import ALIAS, DOT, aliased
from .frames import Table
from .identifiers import identifiers


@dataclass(frozen=True)
class Plan:
    terms: Terms
    sources: np.ndarray  # the positions of the plain numeric columns
    leading: list[Factor]  # the response, then any offsets: numbers, whatever they hold
    factors: dict[str, Factor]  # those of the terms, by key
    named: set[str]  # the keys that are written out, and not implied by `.`
    absorbed: int  # so many of the last `leading` are factors to absorb
    sparse: bool
    implied: list[Label]  # the columns that only "." names
    identifiers: list[Label]  # those of them that it leaves out
    stratified: bool  # the last of `leading` before any to absorb is the strata

    @property
    def is_survival(self) -> bool:
        return self.leading[0].code.startswith("Surv(")


def plan_design(
    formula: str,
    frame: Table,
    caller: Mapping[str, Any],
    not_in_dot: list[int],
    max_cells: float,
    takes_sparse: bool,
    known_identifiers: list[Label] | None = None,
) -> Plan:
    """Parse the formula against the `frame`. Identifiers are looked for unless they are known."""
    positions, names, numeric = frame.positions, list(frame.positions), frame.numeric
    sides = read_formula(formula, positions, lambda j: plain(frame.column(j)).dtype.kind == "b")
    strata = _calls(sides.variables, "strata")
    taken = [
        j for v in (sides.response, *sides.absorbed, *strata.values()) for j in aliased(v.code)
    ]
    in_dot = np.ones(len(names), bool)
    in_dot[taken + not_in_dot] = False
    is_implied = in_dot & (DOT in sides.algebra)
    is_implied[aliased(sides.algebra)] = False
    implied = np.flatnonzero(is_implied)
    if known_identifiers is None:
        known_identifiers = [names[j] for j in identifiers(frame, implied)]
    in_dot[[positions[label] for label in known_identifiers]] = False
    dot = np.flatnonzero(in_dot)
    offsets = {} if callable(caller.get("offset")) else _calls(sides.variables, "offset")
    offsets = {key: replace(v, code=f"I({v.code})") for key, v in offsets.items()}
    parsed = parse_terms(sides, dot, numeric, len(frame), max_cells, offsets | strata)
    terms = [_as_direct(term, numeric) for term in parsed.terms]
    keys = list(dict.fromkeys(key for term in terms if isinstance(term, tuple) for key in term))
    variables = {key: Variable(key, key) for key in keys} | sides.variables | offsets
    made = {
        k: make_factor(v, caller, positions, names) for k, v in variables.items() if k not in strata
    }
    response = make_factor(sides.response, caller, positions, names)
    sources = np.concatenate([t for t in terms if isinstance(t, np.ndarray)] + [np.empty(0, int)])
    _refuse_both_sides(response, [made[key] for key in keys], sources, positions)
    sparse = takes_sparse and not sides.absorbed and frame.has_sparse(sources)
    check_size(len(frame), 0 if sparse else len(sources), max_cells)
    leading, factors = [response, *(made[key] for key in offsets)], {k: made[k] for k in keys}
    if strata:
        code, text = (", ".join(part) for part in zip(*map(astuple, strata.values())))
        leading.append(
            make_factor(
                Variable(f"_as_factor_(_combined_({code}))", text), caller, positions, names
            )
        )
    for v in sides.absorbed:
        leading.append(
            make_factor(replace(v, code=f"_as_factor_({v.code})"), caller, positions, names)
        )
    parsed = replace(parsed, terms=terms, intercept=parsed.intercept or bool(sides.absorbed))
    return Plan(
        parsed, sources, leading, factors, set(sides.variables), len(sides.absorbed), sparse,
        [names[j] for j in implied.tolist()], known_identifiers, bool(strata),
    )  # fmt: skip


def _calls(variables: Mapping[str, Variable], name: str) -> dict[str, Variable]:
    """Find the variables that are one call of this function, and keep only their arguments."""
    found = {}
    for key, variable in variables.items():
        call = variable.code.startswith(name) and ast.parse(variable.code, mode="eval").body
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == name:
            found[key] = replace(variable, code=variable.code.partition("(")[2][:-1])
    return found


def _refuse_both_sides(
    response: Factor, factors: list[Factor], sources: np.ndarray, positions: dict[Label, int]
) -> None:
    """Refuse a response that is also a predictor. It may be a lagged one, as in ``y ~ lag(y)``."""
    read = {a for f in factors for a in f.inputs if not (f.reading and a in f.reading.shifted)}
    if all(a in read or positions[column] in sources for a, column in response.inputs.items()):
        raise InputError(
            f"The response {response.label!r} is on both sides of the formula; remove it "
            "from the right."
        )


def _as_direct(term: tuple[str, ...] | np.ndarray, numeric: np.ndarray) -> Any:
    """Replace a term that is one numeric column by its position, so that it bypasses patsy."""
    match = isinstance(term, tuple) and len(term) == 1 and ALIAS.fullmatch(term[0])
    return np.array([int(match[1])]) if match and numeric[int(match[1])] else term
