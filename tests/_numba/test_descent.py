import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event

from robustsel._numba import compile
from robustsel._numba.descent import trim
from robustsel.core.scales import quantile

rows = st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1, max_size=30)


@given(rows, st.floats(0.05, 1))
def test_trim_keeps_the_best_weight(pairs, share):
    resid, w = np.array(pairs, float).T.copy()
    keep, u = float(np.ceil(share * w.sum())), np.zeros(len(w))
    assert trim(resid, w, keep, np.arange(len(w)), u) == pytest.approx(1)
    assert trim(resid, w, keep, np.arange(len(w)), u) == 0
    assert u.sum() == pytest.approx(1) and (u * keep <= w + 1e-9).all()
    assert u @ resid**2 == pytest.approx(
        np.sort(np.repeat(resid**2, w.astype(int)))[: int(keep)].mean()
    )


@given(rows)
def test_weighted_median_is_the_median_of_repeats(pairs):
    values, w = np.array(pairs, float).T
    assert quantile(values, w) == np.median(np.repeat(values, w.astype(int)))


def test_compiles_without_a_cache_folder():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # a function with no file has nowhere to cache
    assert compile.kernel(namespace["double"])(4) == 8


@pytest.mark.parametrize("running", [True, False])
def test_compiling_pauses_the_collector_and_leaves_it_as_it_was(running):
    seen = []

    class Listener(event.Listener):
        def on_start(self, _):
            seen.append(gc.isenabled())

        on_end = on_start

    namespace = {}
    exec("def twice(x): return 2 * x", namespace)  # with no file, it is never found in the cache
    (gc.enable if running else gc.disable)()
    try:
        with event.install_listener("numba:compile", Listener()):
            assert compile.kernel(namespace["twice"])(2.0) == 4
        assert seen == [False, False] and gc.isenabled() == running
    finally:
        gc.enable()
