"""Timing, memory and the R peers, for the benchmarks. Every figure is a ratio within one run."""

import importlib
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import numpy as np


class Absent(Exception):
    """A peer is not installed."""


def peer(module):
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Absent(module.partition(".")[0]) from error


def seconds(call, repeats=5, warm=True):
    """The median time of `call`, after one untimed call."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times[warm:])


def in_turns(*timers, rounds=5):
    """The median of each timer. They take turns, so that a slow spell of the machine hits all."""
    return np.median([[timer() for timer in timers] for _ in range(rounds)], axis=0)


def peak_bytes(call):
    """The most memory that Python and numpy hold at once during `call`, beyond what they held."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def in_r(package, call, X, y, lams=(), repeats=3, value="0"):
    """The median time of `fit <- call` in R, and the numbers of the R expression `value`."""
    if not shutil.which("Rscript"):
        raise Absent(f"R ({package})")
    n, p = X.shape
    script = f"""
        if (!suppressMessages(require({package}))) quit(status = 3)
        all <- readBin("in", "double", {n * p + n + len(lams)})
        x <- matrix(all[1:{n * p}], {n}); y <- all[{n * p} + 1:{n}]; lams <- all[-(1:{n * p + n})]
        set.seed(1)
        times <- c()
        for (i in 1:{repeats}) {{
            start <- Sys.time()
            fit <- {call}
            times <- c(times, as.double(Sys.time() - start, units = "secs"))
        }}
        writeBin(as.double(c(median(times), {value})), "out")
    """
    with tempfile.TemporaryDirectory() as folder:
        np.r_[X.ravel("F"), y, lams].tofile(Path(folder, "in"))
        Path(folder, "peer.R").write_text(script)
        run = subprocess.run(["Rscript", "peer.R"], cwd=folder, capture_output=True, text=True)
        if run.returncode == 3:
            raise Absent(package)
        if run.returncode:
            raise RuntimeError(run.stderr)
        numbers = np.fromfile(Path(folder, "out"))
    return numbers[0], numbers[1:]


def arrays(data):
    return data.drop(columns="y").to_numpy(), data["y"].to_numpy()


def faster(name, ours, theirs, least):
    ratio = theirs / ours
    return (
        ratio >= least,
        f"{name}: {ratio:.3g} times faster (at least {least}; {ours:.3g} s, {theirs:.3g} s)",
    )


def at_most(name, ours, theirs, most, unit="s"):
    ratio = ours / theirs
    return (
        ratio <= most,
        f"{name}: ratio {ratio:.4g} (at most {most}; {ours:.4g} {unit}, {theirs:.4g} {unit})",
    )
