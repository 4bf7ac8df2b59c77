"""A formula's two sides: the algebra of terms for patsy, and the code of each variable in it."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..exceptions import InputError
from .columns import Label
from .expressions import COMPARISONS, translate
from .tokens import ALIAS, DOT, Token, aliased, tokenize

_ALGEBRA = ("+", "-", "*", "/", ":", "**")
_LOGIC = (*COMPARISONS, "&", "|", "&&", "||")


@dataclass(frozen=True)
class Variable:
    code: str  # in Python, with an alias for each column
    text: str  # as the user wrote it


@dataclass
class Sides:
    response: Variable
    source: str  # the right side, as written
    algebra: str = ""  # the same, with a key for each variable
    variables: dict[str, Variable] = field(default_factory=dict)  # a column's key is its alias
    absorbed: list[Variable] = field(default_factory=list)  # those after "|"


def read_formula(
    formula: str, positions: dict[Label, int], is_logical: Callable[[int], bool]
) -> Sides:
    """Split a formula into its sides. `is_logical` says if the column at a position is boolean."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ .', not {type(formula).__name__}.")
    tokens = tokenize(formula, positions)
    tilde = next((k for k, token in enumerate(tokens) if token.is_operator("~")), 0)
    if not 0 < tilde < len(tokens) - 1:
        raise InputError(f"The formula {formula!r} needs a response and predictors, as in 'y ~ .'.")
    reader, right = _Reader(formula, is_logical), tokens[tilde + 1 :]
    right, absorbed = reader.split_at_bar(right)
    sides = Sides(reader.variable(tokens[:tilde]), reader.text(right), absorbed=absorbed)
    sides.algebra = reader.algebra(right, bracketed=False)
    sides.variables = dict(reader.known.values())
    return sides


@dataclass
class _Reader:
    formula: str
    is_logical: Callable[[int], bool]
    known: dict[str, tuple[str, Variable]] = field(default_factory=dict)  # by code

    def text(self, tokens: list[Token]) -> str:
        return self.formula[tokens[0].start : tokens[-1].end]

    def variable(self, tokens: list[Token]) -> Variable:
        text = self.text(tokens)
        if len(tokens) == 1 and ALIAS.fullmatch(tokens[0].code):
            return Variable(tokens[0].code, text)
        try:
            code = translate(tokens)
            ast.parse(code, mode="eval")
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(
                f"Cannot read {text!r}. A column name with spaces or symbols goes in `backticks`."
            ) from error
        if DOT in code:
            raise InputError("'.' stands for all other columns, and cannot go inside a function.")
        return Variable(code, text)

    def split_at_bar(self, tokens: list[Token]) -> tuple[list[Token], list[Variable]]:
        """Split the right side into the terms and the absorbed factors, as fixest does."""
        bar = next((k for k, token in enumerate(tokens) if token.is_operator("|")), 0)
        before, after = tokens[:bar], tokens[bar + 1 :]
        if not (before and after):
            return tokens, []
        return before, list({v.code: v for v in self._absorbed(after)}.values())

    def _absorbed(self, tokens: list[Token]) -> Iterator[Variable]:
        for run in _split(tokens, "+"):
            if len(run) == 1 and run[0].kind == "(" and run[0].inside:
                yield from self._absorbed(run[0].inside)
                continue
            parts = _split(run, ":", "**")
            if any(len(part) == 2 and part[1].kind == "[" for part in parts):
                raise InputError(
                    f"{self.text(run)!r} asks for a slope in each level, which cannot be absorbed. "
                    "Add it as a term before the '|', as in 'y ~ x + factor(g):t | g'."
                )
            if not all(map(_is_one_factor, parts)):
                raise InputError(
                    "After '|' come factors to absorb, as in 'a + b' or 'a:b', and not "
                    f"{self.text(tokens)!r}. For an OR, write I(a | b)."
                )
            codes = ", ".join(self.variable(part).code for part in parts)
            yield Variable(codes if len(parts) == 1 else f"_combined_({codes})", self.text(run))

    def algebra(self, tokens: list[Token], bracketed: bool) -> str:
        if any(token.is_operator("~") for token in tokens):
            raise InputError("A formula takes one '~'.")
        if self._is_one_condition(tokens, bracketed):
            return self._key(tokens)
        parts, run = [], list[Token]()
        for k, token in enumerate(tokens):
            if token.is_operator("%in%"):
                self._check_nesting(tokens[k + 1 :])
            if token.is_operator(*_ALGEBRA, "%in%"):
                parts += [self._operand(run), token.code.replace("%in%", ":")]
                run = []
            else:
                run.append(token)
        return " ".join([*parts, self._operand(run)])

    def _operand(self, run: list[Token]) -> str:
        if len(run) == 1 and run[0].kind == "(":
            return f"({self.algebra(run[0].inside, bracketed=True)})"
        if len(run) == 1 and (run[0].kind == "number" or run[0].code == DOT):
            return run[0].code
        return self._key(run) if run else ""

    def _key(self, tokens: list[Token]) -> str:
        variable = self.variable(tokens)
        key = variable.code if ALIAS.fullmatch(variable.code) else f"_e{len(self.known)}_"
        return self.known.setdefault(variable.code, (key, variable))[0]

    def _is_one_condition(self, tokens: list[Token], bracketed: bool) -> bool:
        """In R a comparison, or a '!', binds more loosely than the '+' between terms."""
        for k, token in enumerate(tokens):
            if token.is_operator("|", "||") and not (
                self._looks_logical(tokens[:k]) and self._looks_logical(tokens[k + 1 :])
            ):
                raise InputError(
                    f"{self.text(tokens)!r} is a random effect, or another use of '|' that is not "
                    "supported. For an effect of each level, write 'y ~ x + factor(g)', or "
                    "'y ~ x | g' for many levels. For a logical OR, write I(a | b)."
                )
        # The sign of a number is no part of the algebra.
        algebra = [
            k
            for k, token in enumerate(tokens)
            if token.is_operator(*_ALGEBRA, "%in%") and not tokens[k - 1].is_operator(*_LOGIC)
        ]
        negated = next((k for k, token in enumerate(tokens) if token.is_operator("!")), len(tokens))
        if not (any(t.is_operator(*_LOGIC) for t in tokens) or negated < max(algebra, default=0)):
            return False
        if algebra and not bracketed:
            raise InputError(
                f"R would read {self.text(tokens)!r} as a single condition. Wrap each condition "
                "in I(), as in 'y ~ a + I(b > 0)'."
            )
        return True

    def _looks_logical(self, tokens: list[Token]) -> bool:
        if len(tokens) == 1 and ALIAS.fullmatch(tokens[0].code):
            return self.is_logical(aliased(tokens[0].code)[0])
        called = bool(tokens) and tokens[-1].kind == "(" and tokens[0].code not in ("factor", "C")
        if any(token.is_operator(*_LOGIC, "!", "%in%") for token in tokens):
            return True
        return called and not any(token.is_operator(*_ALGEBRA) for token in tokens)

    def _check_nesting(self, after: list[Token]) -> None:
        if after and (after[0].kind in ("(", "number") or after[0].code in ("c", DOT)):
            raise InputError(
                "Between terms, 'a %in% b' nests a in one variable b. To test for membership, "
                "write I(g %in% c(...))."
            )


def _split(tokens: list[Token], *operators: str) -> list[list[Token]]:
    ends = [k for k, token in enumerate(tokens) if token.is_operator(*operators)]
    return [tokens[a + 1 : b] for a, b in zip([-1, *ends], [*ends, len(tokens)])]


def _is_one_factor(tokens: list[Token]) -> bool:
    """A column or a call, and no algebra of terms."""
    plain = not any(token.kind == "operator" or token.code == DOT for token in tokens)
    return bool(tokens) and tokens[0].kind == "name" and plain
