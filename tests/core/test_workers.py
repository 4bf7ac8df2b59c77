import multiprocessing
import threading
import warnings

from robustsel.core.parallel import Executor


def meets_in_two_threads():
    barrier = threading.Barrier(2, timeout=20)
    with warnings.catch_warnings(action="error"):
        return sorted(Executor(2, False).map(lambda _: barrier.wait(), [0, 1], "waits"))


def test_two_jobs_run_together_in_a_daemonic_worker():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(meets_in_two_threads) == [0, 1]
