"""The functions that a formula can call: R's, patsy's, and the caller's own."""

import ast
import builtins
import importlib
import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from ..exceptions import _unknown
from .syntax import ALIAS
from .transforms import stateless


@dataclass(frozen=True)
class Categorical:
    """Values that ``C``, ``factor`` or ``relevel`` marked as levels."""

    values: Any
    contrast: Any = None
    levels: Any = None


@dataclass(frozen=True)
class Imported:
    """A module or a library function, kept by name so that it survives pickling and saving."""

    module: str
    name: str | None = None

    def get(self) -> Any:
        module = importlib.import_module(self.module)
        return module if self.name is None else getattr(module, self.name)


def _factor(x: Any, levels: Any = None) -> Categorical:
    return Categorical(x, levels=levels)


def _relevel(x: Any, ref: Any) -> Categorical:
    marked = x if isinstance(x, Categorical) else Categorical(x)
    return Categorical(marked.values, patsy.Treatment(ref), marked.levels)


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


_NUMPY = "sqrt exp abs log2 log10 log1p expm1 sin cos tan tanh sign floor"
BUILT_IN: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__ if name != "Q"},
    **{name: getattr(np, name) for name in _NUMPY.split()},
    "np": np,
    "log": _log,
    "ceiling": np.ceil,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "ifelse": np.where,
    "c": lambda *values: list(values),
    "C": Categorical,
    "factor": _factor,
    "relevel": _relevel,
    "scale": stateless("scale"),
    "poly": stateless("poly"),
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
}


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
            raise (
                _unknown("function", name, BUILT_IN)
                if name in called
                else _unknown("column", name, columns)
            )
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
    return BUILT_IN | {k: v.get() if isinstance(v, Imported) else v for k, v in captured.items()}
