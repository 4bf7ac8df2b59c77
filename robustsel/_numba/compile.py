"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Only the flags that vectorise sums: full fastmath would break comparisons with infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}
# Without reference counts and unused entry points, numba writes a fifth less code.
_LEAN = {"_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    try:
        return njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return njit(**_OPTIONS, **options)(function)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that allocates nothing. A private one becomes part of its caller."""
    is_private = function.__name__.startswith("_")
    return kernel(function, no_cpython_wrapper=is_private, forceinline=is_private, **_LEAN)
