"""The code inside a term: R's operators and precedence, written out as Python.

The names between underscores are in `operators`. Saved models hold them, so they never change.
"""

import re

from ..exceptions import InputError
from .functions import R_FUNCTIONS
from .tokens import Token, closer

COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
# From the loosest to the tightest, as in R's ?Syntax, with Python's own among their like.
_LEVELS = [
    ("|",), ("&",), COMPARISONS, ("<<", ">>"), ("+", "-"), ("*", "/", "//", "%", "@"),
    ("%%", "%/%", "%in%"), (":",), ("**",),
]  # fmt: skip
_CALLS = {"|": "_or_", "&": "_and_", ":": "_range_"}
_SPELLING = {"%%": "%", "%/%": "//"}
_PREFIXES = {"!": 2, "-": 8, "+": 8, "~": 8}  # the loosest level that each takes as its operand
_REFUSED = {
    "&&": "'&&' takes one value, not a column: write '&'.",
    "||": "'||' takes one value, not a column: write '|'.",
    **dict.fromkeys(("%*%", "%o%", "%x%"), "Matrix products are not supported: write out the sum."),
    "%>%": "Pipes are not supported: nest the calls.",
}
_OPERAND = ("name", "number", "string", "(", "[", "{")


def translate(tokens: list[Token], bracket: str = "(", pythons: bool = False) -> str:
    """Python code for `tokens`, which stand inside `bracket`. Raises SyntaxError for nonsense.

    In `pythons` hands, such as the arguments of ``np.where``, a comparison with a blank is false.
    """
    if any(t.kind == "keyword" and t.code in ("lambda", "for") for t in tokens):
        return _verbatim(tokens)  # no R at all, and it works on single values
    parts, run = [], list[Token]()
    for token in _named_last(tokens) if bracket == "(" else tokens:
        if token.kind == "keyword" or token.is_operator(",", "=", ":=", *":" * (bracket != "(")):
            parts += [_Parser(run, pythons).whole(), token.code]
            run = []
        elif token.is_operator("*", "**") and not run:
            parts.append(token.code)
        else:
            run.append(token)
    return " ".join([*parts, _Parser(run, pythons).whole()]).strip()


def _named_last(tokens: list[Token]) -> list[Token]:
    """R lets a named argument come before the others, as in ``log(base=2, x)``."""
    commas = [k for k, token in enumerate(tokens) if token.is_operator(",")]
    arguments = [tokens[a + 1 : b] for a, b in zip([-1, *commas], [*commas, len(tokens)])]
    if not commas or not all(arguments):
        return tokens
    arguments.sort(key=lambda own: len(own) > 1 and own[1].is_operator("="))
    return [token for own in arguments for token in (tokens[commas[0]], *own)][1:]


def _verbatim(tokens: list[Token]) -> str:
    return _spaced(tokens, [t.code or t.kind + _verbatim(t.inside) + closer(t) for t in tokens])


def _spaced(tokens: list[Token], codes: list[str]) -> str:
    """Spaces only keep words apart, so that two spellings of one term have the same code."""
    gaps = (a.end < b.start and bool(a.code and b.code) for a, b in zip(tokens, tokens[1:]))
    return "".join(code + " " * gap for code, gap in zip(codes, [*gaps, False]))


class _Parser:
    def __init__(self, tokens: list[Token], pythons: bool):
        self.rest, self.pythons = tokens[::-1], pythons

    def whole(self) -> str:
        for token in self.rest:
            if token.is_operator(*_REFUSED):
                raise InputError(_REFUSED[token.code])
        code = self._level(0) if self.rest else ""
        if self.rest:
            raise SyntaxError
        return code

    def _level(self, level: int) -> str:
        if level == len(_LEVELS):
            return self._operand()
        operands, operators = [self._level(level + 1)], []
        while self.rest and self.rest[-1].is_operator(*_LEVELS[level]):
            operators.append(self.rest.pop().code)
            operands.append(self._level(level + 1))
        if not operators:
            return operands[0]
        if operators[0] in COMPARISONS:
            if self.pythons or len(operators) > 1:
                return _chain(operands, operators)
            call = "_compare_" if operators[0] in ("==", "!=") else "_order_"
            return f"{call}({operands[0]}, {operators[0]!r}, {operands[1]})"
        if operators[0] in ("|", "&", ":"):
            return f"{_CALLS[operators[0]]}({', '.join(operands)})"
        while "%in%" in operators:
            k = operators.index("%in%")
            found = f"_match_({_arithmetic(operands[: k + 1], operators[:k])}, {operands[k + 1]})"
            operands, operators = [found, *operands[k + 2 :]], operators[k + 1 :]
        return _arithmetic(operands, operators)

    def _operand(self) -> str:
        if self.rest and self.rest[-1].is_operator(*_PREFIXES):
            prefix = self.rest.pop().code
            code = self._level(_PREFIXES[prefix])
            if prefix == "!":
                return f"_not_({code})"
            return f"({prefix}{code if prefix == '~' else _as_number(code)})"
        run = []
        while self.rest and self.rest[-1].kind in _OPERAND:
            run.append(self.rest.pop())
        if not run:
            raise SyntaxError
        pythons = self.pythons or not (
            len(run) == 1 or len(run) == 2 and run[0].code in R_FUNCTIONS
        )
        return _spaced(
            run, [t.code or t.kind + translate(t.inside, t.kind, pythons) + closer(t) for t in run]
        )


def _as_number(code: str) -> str:
    return code if re.fullmatch(r"[\d.]+", code) else f"_number_({code})"


def _arithmetic(operands: list[str], operators: list[str]) -> str:
    if not operators:
        return operands[0]
    return _chain([*map(_as_number, operands)], [_SPELLING.get(o, o) for o in operators])


def _chain(operands: list[str], operators: list[str]) -> str:
    return f"({operands[0]}{''.join(f' {o} {x}' for o, x in zip(operators, operands[1:]))})"
