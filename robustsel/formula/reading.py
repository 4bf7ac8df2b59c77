"""What the code of a term does with blanks and with other rows, as far as its text shows."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .functions import R_FUNCTIONS
from .operators import OPERATORS
from .r_functions import SHIFTS
from .tokens import ALIAS

_HANDLES_BLANKS = {
    "_is_na_", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num", "fillna",
    "ffill", "bfill", "interpolate",
}  # fmt: skip
_MAKES_BLANKS = {*SHIFTS, "cut", "factor", "_as_numeric_", "_as_integer_"}
_SUMMARY = re.compile(r"(nan)?(mean|median|min|max|std|var|sum|quantile|percentile)|count|len|ptp")
# Calls whose value in one row depends on the other rows.
ACROSS_ROWS = re.compile(
    r"\b(cum(sum|prod|min|max|count)|rank(data)?|diff|pct_change|ewm|rolling|expanding|[fb]fill"
    r"|interpolate|groupby|roll|qcut|zscore|gradient)\("
)


@dataclass(frozen=True)
class Reading:
    needs: list[str]  # aliases that go into Python code, which is not trusted with a blank
    shifted: list[str]  # aliases that are only read from other rows
    makes_blanks: bool  # otherwise a NaN from complete inputs is an error, as from sqrt(-1)
    shifts: bool


def read_code(code: str, callers: Collection[str]) -> Reading:
    """`callers` are the names that the caller has given a meaning of their own."""
    found: dict[str, set[str]] = {k: set() for k in ("own", "shifted", "python", "handled")}
    makes_blanks = False
    stack: list[tuple[ast.AST, frozenset[str]]] = [(ast.parse(code, mode="eval"), frozenset())]
    while stack:
        node, within = stack.pop()
        if isinstance(node, ast.Name):
            makes_blanks |= node.id == "NA"
            if ALIAS.fullmatch(node.id):
                for key in {"shifted"} if "shifted" in within else {"own", *within}:
                    found[key].add(node.id)
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            method = isinstance(node.func, ast.Attribute)
            ours = not method and name not in callers and (name in R_FUNCTIONS or name in OPERATORS)
            if name in SHIFTS if ours else name == "shift":
                within |= {"shifted"}
            within |= {"handled"} if name in _HANDLES_BLANKS else set() if ours else {"python"}
            ufunc = not ours and isinstance(getattr(np, name, None), np.ufunc)
            makes_blanks |= name in _MAKES_BLANKS if ours else not ufunc
        elif isinstance(node, ast.Attribute | ast.Subscript | ast.Compare):
            within |= {"python"}
        stack += [(child, within) for child in ast.iter_child_nodes(node)]
    return Reading(
        sorted(found["python"] - found["handled"]),
        sorted(found["shifted"] - found["own"]),
        makes_blanks,
        bool(found["shifted"]),
    )


def with_marked_summaries(code: str) -> str:
    """Each call that may sum up a column is put inside a call of ``_summary_``."""

    class Marker(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            self.generic_visit(node)
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            if _SUMMARY.fullmatch(name) and ALIAS.search(ast.unparse(node)):
                return ast.Call(ast.Name("_summary_"), [node], [])
            return node

    marked = ast.unparse(Marker().visit(ast.parse(code, mode="eval")))
    return marked if "_summary_(" in marked else code
