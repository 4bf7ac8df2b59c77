"""A formula's text as nested tokens.

Every column becomes an alias, so no column name is ever evaluated as code.
"""

import ast
import keyword
import re
from dataclasses import dataclass, field

from ..exceptions import InputError, _unknown
from .columns import Label

DOT = "_dot_"
ALIAS = re.compile(r"\b_v(\d+)_\b")
MAX_NESTING = 40

_WORD = r"""[^\s\-+*/^:~()\[\]{},=<>!&|%@'"`]"""
_STRING = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_TOKEN = re.compile(
    rf"""(?P<q>Q\(\s*(?P<literal>{_STRING})\s*\))
    | (?P<string>{_STRING})
    | (?P<backtick>`(?:[^`]|``)*`)
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!{_WORD}))
    | (?P<package>[A-Za-z]\w*::(?=[A-Za-z][\w.]*\())
    | (?P<name>{_WORD}+)
    | (?P<space>\s+)
    | (?P<operator>%(?:in|[/*ox>])?%|\*\*|//|<<|>>|&&|\|\||[<>=!:]=|.)""",
    re.VERBOSE,
)
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_PYTHON_WORDS = set(keyword.kwlist) - {"True", "False", "None"}
# R's names that Python cannot spell.
_DOTTED_ARGUMENTS = ("na.rm", "include.lowest", "dig.lab", "Boundary.knots")
_DOTTED_FUNCTIONS = {
    name: f"_{name.replace('.', '_')}_"
    for name in ("is.na", "as.factor", "as.numeric", "as.integer")
}


def alias(position: int) -> str:
    return f"_v{position}_"


def aliased(code: str) -> list[int]:
    """The positions of the columns that `code` uses."""
    return sorted({int(position) for position in ALIAS.findall(code)})


@dataclass
class Token:
    kind: str  # name, number, string, operator, keyword, or for a group its opening bracket
    code: str
    start: int
    end: int
    inside: list["Token"] = field(default_factory=list)

    def is_operator(self, *codes: str) -> bool:
        return self.kind == "operator" and self.code in codes


def tokenize(formula: str, positions: dict[Label, int]) -> list[Token]:
    stack = [Token("", "", 0, 0)]
    for match in _TOKEN.finditer(formula):
        text = match[0]
        if text in _CLOSERS:
            stack.append(Token(text, "", match.start(), 0))
            stack[-2].inside.append(stack[-1])
            if len(stack) > MAX_NESTING:
                raise InputError(f"The formula's brackets are nested over {MAX_NESTING} deep.")
        elif text == _CLOSERS.get(stack[-1].kind):
            stack.pop().end = match.end()
        elif text in ("`", "'", '"', ")", "]", "}"):
            raise InputError(f"The formula has an unmatched {text} in {formula!r}.")
        elif match.lastgroup != "space":
            stack[-1].inside.append(Token(*_translate(match, positions), *match.span()))
    if len(stack) > 1:
        raise InputError(f"The formula has an unmatched {stack[-1].kind} in {formula!r}.")
    return stack[0].inside


def closer(group: Token) -> str:
    return _CLOSERS[group.kind]


def _translate(match: re.Match[str], positions: dict[Label, int]) -> tuple[str, str]:
    text, kind = match[0], str(match.lastgroup)
    if kind == "package":
        raise InputError(f"A formula takes no package prefix: leave out {text!r}.")
    if kind in ("q", "backtick"):
        name = _literal(match["literal"]) if kind == "q" else text[1:-1].replace("``", "`")
        label = int(name) if name not in positions and re.fullmatch(r"-?\d{1,30}", name) else name
        if label not in positions:
            raise _unknown("column", label, positions)
        return "name", alias(positions[label])
    if kind == "name":
        code = _name(text, bool(_CALL_OR_KEYWORD.match(match.string, match.end())), positions)
        return "keyword" if code in _PYTHON_WORDS else "name", code
    return kind, "**" if text == "^" else text


def _literal(text: str) -> str:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read the name {text}; write it in `backticks`.") from error


def _name(name: str, is_call: bool, positions: dict[Label, int]) -> str:
    if name == ".":
        return DOT
    if is_call and name in _DOTTED_ARGUMENTS:
        return name.replace(".", "_")
    if is_call and name in _DOTTED_FUNCTIONS:
        return _DOTTED_FUNCTIONS[name]
    if name in positions and not is_call:
        return alias(positions[name])
    # The longest column name before a dot, as in day.dt.year. Anything else is Python's.
    head = name
    while head := head.rpartition(".")[0]:
        if head in positions:
            return alias(positions[head]) + name[len(head) :]
    if is_call and name.startswith(("as.", "is.")):
        raise _unknown("function", name, _DOTTED_FUNCTIONS)
    if "$" in name:
        raise InputError(f"In {name!r}, leave out the frame: write the column's name alone.")
    if DOT in name or ALIAS.search(name):
        raise _unknown("column", name, positions)
    return name[:-1] if re.fullmatch(r"[0-9]+L", name) else name
