"""R's formula spelling, rewritten as text that patsy can parse.

Every column becomes an alias, so no column name is ever evaluated as code.
"""

import ast
import re
from dataclasses import dataclass, field

from ..exceptions import InputError, _unknown
from .frames import Label

DOT = "_dot_"
ALIAS = re.compile(r"\b_v(\d+)_\b")

_WORD = r"""[^\s\-+*/^:~()\[\]{},=<>!&|%@'"`]"""
_STRING = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_TOKEN = re.compile(
    rf"""(?P<q>Q\(\s*(?P<literal>{_STRING})\s*\))
    | (?P<string>{_STRING})
    | (?P<backtick>`(?:[^`]|``)*`)
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!{_WORD}))
    | (?P<name>{_WORD}+)
    | (?P<space>\s+)
    | (?P<other>.)""",
    re.VERBOSE,
)
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")


def alias(position: int) -> str:
    return f"_v{position}_"


def aliased(code: str) -> list[int]:
    """The positions of the columns that `code` uses."""
    return sorted({int(position) for position in ALIAS.findall(code)})


@dataclass
class Side:
    """One side of a formula: the code for patsy, and the way back to what was typed."""

    source: str
    code: str = ""
    offsets: dict[int, int] = field(default_factory=dict)

    def typed(self, start: int, end: int) -> str:
        """The user's own text for ``code[start:end]``."""
        return self.source[self.offsets[start] : self.offsets[end]].strip()


def rewrite(formula: str, positions: dict[Label, int]) -> tuple[Side, Side]:
    """Split `formula` at its tilde, and alias the columns on each side."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ .', not {type(formula).__name__}.")
    depth = 0
    for token in _TOKEN.finditer(formula):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "~" and depth == 0:
            left, right = formula[: token.start()].strip(), formula[token.end() :].strip()
            if left and right:
                return _rewrite_side(left, positions), _rewrite_side(right, positions)
    raise InputError(f"The formula {formula!r} needs a response and predictors, as in 'y ~ .'.")


def _rewrite_side(source: str, positions: dict[Label, int]) -> Side:
    side, pieces, length = Side(source), [], 0
    for token in _TOKEN.finditer(source):
        side.offsets[length] = token.start()
        pieces.append(_translate(token, positions))
        length += len(pieces[-1])
    side.offsets[length] = len(source)
    side.code = "".join(pieces)
    return side


def _translate(token: re.Match[str], positions: dict[Label, int]) -> str:
    text, kind = token[0], token.lastgroup
    if kind in ("q", "backtick"):
        name = ast.literal_eval(token["literal"]) if kind == "q" else text[1:-1].replace("``", "`")
        if name not in positions and re.fullmatch(r"-?\d+", name):
            name = int(name)
        if name not in positions:
            raise _unknown("column", name, positions)
        return alias(positions[name])
    if kind == "name":
        return _translate_name(
            text, bool(_CALL_OR_KEYWORD.match(token.string, token.end())), positions
        )
    if text in ("`", "'", '"'):
        raise InputError(f"The formula has an unmatched {text} in {token.string!r}.")
    return " " if kind == "space" else "**" if text == "^" else text


def _translate_name(name: str, is_call: bool, positions: dict[Label, int]) -> str:
    if name == ".":
        return DOT
    if is_call and name == "as.factor":
        return "factor"
    if name in positions and not is_call:
        return alias(positions[name])
    if name == DOT or ALIAS.fullmatch(name):
        raise _unknown("column", name, positions)
    # The longest column name before a dot, as in day.dt.year. Anything else is Python's.
    head = name
    while head := head.rpartition(".")[0]:
        if head in positions:
            return alias(positions[head]) + name[len(head) :]
    return name
