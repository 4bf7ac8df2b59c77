"""How long work runs: on how many jobs, and with what progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")
# Wraps an iterable of slow steps, with a label, to show how far they are: `Executor.track`.
Progress = Callable[[Iterable[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Executor:
    n_jobs: int | None
    progress: bool | None

    def track(self, items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
        """Iterate over `items` with a progress bar.

        By default, the bar appears after two seconds, and only in a terminal or a notebook.
        """
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not (watched if self.progress is None else self.progress):
            return items
        from tqdm import tqdm

        return tqdm(items, label, total, leave=False, delay=0 if self.progress else 2)

    def map(self, function: Callable[[Any], T], items: Sequence[Any], label: str) -> list[T]:
        """`function` of each item, in order, through joblib's active backend or else threads."""
        if self.n_jobs == 1:
            return [function(item) for item in self.track(items, label)]
        from joblib import Parallel, delayed
        from joblib.parallel import get_active_backend

        # Asked for threads, joblib would forget the n_jobs of a surrounding parallel_config.
        backend, wanted = get_active_backend(prefer="threads")[0], get_active_backend()[1]
        jobs = backend.effective_n_jobs(self.n_jobs or wanted or 1)
        streams = "generator" if backend.supports_return_generator else "list"
        with _blas_on_one_thread() if jobs > 1 else nullcontext():
            run = Parallel(jobs, prefer="threads", return_as=streams)
            return list(self.track(run(delayed(function)(i) for i in items), label, len(items)))


SERIAL = Executor(n_jobs=1, progress=False)


_LIMITING = Lock()


@contextmanager
def _blas_on_one_thread() -> Iterator[None]:
    """Its threads would fight with parallel jobs over the same cores.

    The limit is the whole process's. A second fit that overlapped would restore the first's limit.
    """
    from threadpoolctl import threadpool_limits

    if not _LIMITING.acquire(blocking=False):
        yield
        return
    try:
        with threadpool_limits(limits=1, user_api="blas"):
            yield
    finally:
        _LIMITING.release()
