"""How long work runs: on how many jobs, and with what progress bar."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
# Wraps an iterable of slow steps, with a label, to show how far they are: `Executor.track`.
Progress = Callable[[Iterable[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Executor:
    n_jobs: int | None
    progress: bool | None

    def track(self, items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
        """`items`, with a bar if asked for, or by default after two seconds when someone looks."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not (watched if self.progress is None else self.progress):
            return items
        from tqdm import tqdm

        return tqdm(items, label, total, leave=False, delay=0 if self.progress else 2)

    def map(self, function: Callable[[Any], T], items: Sequence[Any], label: str) -> list[T]:
        """`function` of each item, in order, through joblib's active backend or else threads."""
        if self.n_jobs == 1:
            return [function(item) for item in self.track(items, label)]
        from joblib import Parallel, delayed, effective_n_jobs

        # BLAS threads inside parallel jobs would fight over the same cores.
        parallel = effective_n_jobs(self.n_jobs) > 1
        with _thread_pools().limit(limits=1) if parallel else nullcontext():
            results = Parallel(self.n_jobs, prefer="threads", return_as="generator")(
                delayed(function)(item) for item in items
            )
            return list(self.track(results, label, len(items)))


SERIAL = Executor(n_jobs=1, progress=False)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
