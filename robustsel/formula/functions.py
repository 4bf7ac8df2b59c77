"""The functions that a formula can call: R's, patsy's, and the caller's own."""

import ast
import builtins
import importlib
import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from types import ModuleType
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from ..exceptions import InputError, _unknown
from .levels import with_contrast
from .operators import OPERATORS
from .r_functions import ARITHMETIC, CONSTANTS, SHIFTS
from .tokens import ALIAS
from .transforms import SMOOTH, stateless


@dataclass(frozen=True)
class Imported:
    """A module or a library function, kept by name so that it survives pickling and saving."""

    module: str
    name: str | None = None

    def get(self) -> Any:
        module = importlib.import_module(self.module)
        return module if self.name is None else getattr(module, self.name)


_LEARNING = {name: stateless(name) for name in ("scale", "poly", "ns", "factor", "relevel", "cut")}
_LEARNING |= {f"_{name}_": stateless(name) for name in ("as_numeric", "as_integer")}
R_FUNCTIONS = {*ARITHMETIC, *SHIFTS, *_LEARNING, *SMOOTH, "I", "C", "offset"}
BUILT_IN: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__ if name != "Q"},
    **OPERATORS, **ARITHMETIC, **SHIFTS, **CONSTANTS, **_LEARNING, "np": np, "C": with_contrast,
}  # fmt: skip
_UNSUPPORTED = {
    "ti t2 lo": "a smooth term of an additive model. Use method='gam', or ns(x, df=4)",
    "strata": "a term of its own beside Surv(), as in 'Surv(time, event) ~ x + strata(site)'",
    "cbind": "a matrix of columns, which is not supported. Fit or add each column on its own",
    "Error cluster frailty": "a random effect, which is not supported. Add the factor as a term",
    "offset": "an offset, which must be a term of its own, as in 'y ~ x + offset(z)'",
    "interaction": "a product of factors. Write it as a:b",
    "ordered": "an ordered factor. For R's polynomial contrasts, write C(g, Poly)",
    "mean median sd var quantile": (
        "a summary, which new rows would change. Use center(x) or scale(x), or write the number"
    ),
    "diff": "one row short. Write I(x - lag(x))",
}


def _unknown_function(name: str) -> InputError:
    for names, meaning in _UNSUPPORTED.items():
        if name in names.split():
            return InputError(f"{name}() is {meaning}.")
    nearest = get_close_matches(name, [n for n in BUILT_IN if n[0] != "_"], n=1, cutoff=0.65)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(
        f"Unknown function {name!r}.{hint} A formula can call some of R's, numpy's as in "
        "np.sinh(x), and your own."
    )


def caller_namespace() -> Mapping[str, Any]:
    """The variables of whoever called the function that calls this."""
    frame = sys._getframe(2)
    return ChainMap(frame.f_locals, frame.f_globals)


def capture(code: str, caller: Mapping[str, Any], columns: Mapping[Any, int]) -> dict[str, Any]:
    """The caller's objects that `code` needs. Any other unknown name is a misspelt column."""
    tree = ast.parse(code, mode="eval")
    nodes = list(ast.walk(tree))
    called = {n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)}
    names = [n for n in nodes if isinstance(n, ast.Name)]
    bound = {n.id for n in names if isinstance(n.ctx, ast.Store)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    captured = {}
    for name in sorted({n.id for n in names if not ALIAS.fullmatch(n.id)} - bound):
        if name in caller and _overrides(name, caller[name], name in called):
            captured[name] = _by_name(caller[name])
        elif name not in BUILT_IN and not hasattr(builtins, name):
            raise _unknown_function(name) if name in called else _unknown("column", name, columns)
    return captured


def _overrides(name: str, value: Any, is_called: bool) -> bool:
    """As in R, a call skips variables. So does a scalar or patsy twin of a built-in function."""
    if not is_called:
        return True
    origin = str(getattr(value, "__module__", "")).partition(".")[0]
    return callable(value) and not (name in BUILT_IN and origin in ("math", "patsy", "sklearn"))


def _by_name(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return Imported(value.__name__)
    name = getattr(value, "__name__", None)
    for module in ("numpy", "scipy.special", "patsy"):
        if isinstance(name, str) and getattr(sys.modules.get(module), name, None) is value:
            return Imported(module, name)
    return value


def namespace(captured: Mapping[str, Any]) -> dict[str, Any]:
    own = {k: v.get() if isinstance(v, Imported) else v for k, v in captured.items()}
    return BUILT_IN | own
