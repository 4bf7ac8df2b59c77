"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Only the flags that vectorise sums: full fastmath would break comparisons with infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return njit(**_OPTIONS)(function)
