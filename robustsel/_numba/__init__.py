"""numba loops. A kernel calls only kernels of its own file, or the cache goes stale."""
