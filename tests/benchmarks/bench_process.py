"""Whole processes: starting up, compiling, two jobs, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from harness import at_most, faster, in_turns, peer, seconds

import robustsel as rs

FIRST_FIT = """
import time, {module}
from sklearn.datasets import make_regression
X, y = make_regression(200, 8, n_informative=4, noise=1, random_state=0)
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def python(code, **environment):
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)


def bench_start_up():
    ours = (
        "import robustsel as rs; print(rs.fit('y ~ .', rs.datasets.contaminated().data).summary())"
    )
    times = (seconds(partial(python, code), 7) for code in (ours, "import statsmodels.api"))
    yield at_most("import to printed summary / import statsmodels.api", *times, 1.5)


def bench_first_fit():
    peer("skglm")

    def cold(module, call):
        with tempfile.TemporaryDirectory() as cache:
            return float(python(FIRST_FIT.format(module=module, call=call), NUMBA_CACHE_DIR=cache))

    calls = ("robustsel", "robustsel.AWLasso(y, X).fit()"), ("skglm", "skglm.Lasso(0.1).fit(X, y)")
    times = in_turns(*(partial(cold, *call) for call in calls), rounds=3)
    yield at_most("first fit, compiling / skglm's", *times, 1)


def perfectly_parallel(n_jobs):
    """Shows what a second core can give, which on a shared machine is often less than double."""
    square = np.ones((400, 400))
    with ThreadPoolExecutor(n_jobs) as pool:
        list(pool.map(lambda _: (square @ square).sum(), range(400)))


def bench_two_jobs():
    for name, n, p, options in (
        ("AWLASSO cross-validation, 50,000 x 200", 50_000, 200, {"criterion": "cv"}),
        ("SVR cross-validation, 10 folds, 1,500 x 10", 1_500, 10, {"method": "svr", "cv": 10}),
        (
            "bagging, 2,000 x 20",
            2_000,
            20,
            {"method": "bagged_svr", "weighting": "svr", "C": 4, "gamma": 0.05, "robust": False},
        ),
    ):
        fit = partial(rs.fit, "y ~ .", rs.datasets.contaminated(n, p).data, **options)
        calls = [partial(call, n_jobs=j) for call in (fit, perfectly_parallel) for j in (2, 1)]
        two, one, *control = in_turns(*(partial(seconds, call, 1, warm=False) for call in calls))
        holds, line = faster(
            f"two jobs against one, {name}", two, one, 1 if "AWLASSO" in name else 1.6
        )
        yield holds, f"{line}; perfectly parallel work gained {control[1] / control[0]:.3g}"


def bench_interrupt():
    for n, p, options in (
        (1_000_000, 50, "criterion='cv'"),
        (200_000, 100, "criterion='cv', n_jobs=2"),
        (2_000, 20_000, "criterion='cv'"),
        (200_000, 50, "method='lad_lasso'"),
        (300_000, 50, "method='sparse_lts'"),
        (40_000, 10, "method='svr', C=100, gamma=1, robust=False"),
        (8_000, 10, "method='bagged_svr', n_jobs=2"),
        (100_000, 50, "method='causal'"),
    ):
        code = f"""if True:
            import robustsel as rs
            data = rs.datasets.contaminated({n}, {p}).data
            print(flush=True)
            while True:
                rs.fit("y ~ .", data, {options})
        """
        waits = []
        for after in (1.5, 4):
            with subprocess.Popen(
                [sys.executable, "-c", code],
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            ) as process:
                process.stdout.readline()
                time.sleep(after)
                start = time.perf_counter()
                process.send_signal(signal.SIGINT)
                process.wait()
                waits.append(time.perf_counter() - start)
        yield (
            max(waits) <= 1.2,
            f"Ctrl-C to exit, {n} x {p}, {options}: {max(waits):.2f} s (about 1)",
        )
