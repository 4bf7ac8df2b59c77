"""How kernels are compiled."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import njit
from numba.extending import is_jitted

# Only the flags that vectorise sums: full fastmath would break comparisons with infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}
# Without reference counts and unused entry points, numba writes a fifth less code.
_LEAN = {"_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that collecting garbage would take a sixth of its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    try:
        compiled = njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no cache folder is writable
        compiled = njit(**_OPTIONS, **options)(function)
    if is_jitted(compiled):  # which it is not under NUMBA_DISABLE_JIT
        compiled.compile = _collector_paused()(compiled.compile)  # type: ignore[method-assign]
    return compiled


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that allocates nothing. A private one becomes part of its caller."""
    is_private = function.__name__.startswith("_")
    return kernel(function, no_cpython_wrapper=is_private, forceinline=is_private, **_LEAN)


def for_kernel(values: np.ndarray) -> np.ndarray:
    """Return contiguous, writable floats, since a kernel compiles again for any other array."""
    values = np.ascontiguousarray(values, float)
    return values if values.flags.writeable else values.copy()
