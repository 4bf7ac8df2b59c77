import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import robustsel as rs
from robustsel.core.parallel import Executor


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_parallel_config_sets_the_jobs():
    meeting = threading.Barrier(2, timeout=20)
    with joblib.parallel_config(n_jobs=2):
        assert sorted(Executor(None, False).map(lambda _: meeting.wait(), [0, 1], "")) == [0, 1]
        own = Executor(1, False).map(lambda _: threading.current_thread(), [0, 1], "")
    assert own == [threading.current_thread()] * 2


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading", "sequential"])
def test_every_backend_gives_the_serial_result(backend, table):
    expected = rs.fit("y ~ .", table, criterion="cv", cv=3).tuning
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert_allclose(rs.fit("y ~ .", table, criterion="cv", cv=3).tuning, expected)


def test_overlapping_fits_leave_blas_as_it_was():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def first(_):
        first_in.set()
        second_in.wait(20)
        return blas_threads()

    def second():
        first_in.wait(20)
        Executor(2, False).map(lambda _: (second_in.set(), first_out.wait(20)), [0], "")

    with threadpool_limits(2, "blas"), ThreadPoolExecutor() as pool:
        before, running = blas_threads(), pool.submit(second)
        assert Executor(2, False).map(first, [0], "") == [{1}]
        first_out.set()
        running.result()
        assert blas_threads() == before
