"""Absorbed factors, sparse columns and Dask frames, each against a peer that is not robust."""

import subprocess
import tempfile
from pathlib import Path
from shutil import which

import numpy as np
from harness import Absent, at_most, in_turns, peak_bytes, peer, seconds
from large_tables import SLOPES, documents, readings, wages

import robustsel as rs


def bench_absorbed():
    feols = peer("pyfixest").feols
    data, bad = wages(1_000_000, 100_000, 1_000, 20)
    formula = f"y ~ {' + '.join(data.columns[:20])} | worker + firm"
    result = rs.fit(formula, data)
    ours, theirs = in_turns(
        lambda: seconds(lambda: rs.fit(formula, data), 1, warm=False),
        lambda: seconds(lambda: feols(formula, data), 1, warm=False),
        rounds=3,
    )
    yield at_most("1,000,000 x 20 with two factors, against feols", ours, theirs, 2)
    caught = bad[result.outliers].sum() / bad.sum()
    yield result.selected == [*SLOPES], f"selected {result.selected}; errors caught {caught:.4f}"


def _glmnet_path(X, y):
    if not which("Rscript"):
        raise Absent("R (glmnet)")
    X, (n, p) = X.tocsc(), X.shape
    script = f"""
        suppressMessages(library(glmnet))
        read <- function(name, count) readBin(name, "double", count)
        x <- Matrix::sparseMatrix(read("i", {X.nnz}) + 1, p = read("p", {p + 1}),
                                  x = read("x", {X.nnz}), dims = c({n}, {p}))
        y <- read("y", {n})
        cat(median(replicate(3, system.time(glmnet(x, y))[["elapsed"]])))
    """
    with tempfile.TemporaryDirectory() as folder:
        for name, values in dict(i=X.indices, p=X.indptr, x=X.data, y=y).items():
            values.astype(float).tofile(Path(folder, name))
        return float(subprocess.check_output(["Rscript", "-e", script], cwd=folder))


def bench_sparse():
    X, y, slopes, _ = documents(50_000, 100_000)
    ours = seconds(lambda: rs.AWLasso(y, X).fit(), 3)
    yield at_most("a sparse 50,000 x 100,000, against a glmnet path", ours, _glmnet_path(X, y), 3)
    yield at_most("its memory", peak_bytes(lambda: rs.AWLasso(y, X).fit()) / 1e6, 1500, 1, "MB")
    found = rs.AWLasso(y, X).fit().params.to_numpy()[1:] != 0
    wrong = np.count_nonzero(found != (slopes != 0))
    yield wrong <= 2, f"columns missed or falsely selected: {wrong}"


def _write(folder, parts):
    for part in parts:
        readings(100_000, 20, seed=part)[0].to_parquet(Path(folder, f"{part:03}.parquet"))


def bench_dask():
    dd = peer("dask.dataframe")
    with tempfile.TemporaryDirectory() as folder, peer("dask").config.set(scheduler="sync"):
        _write(folder, range(40))
        data = dd.read_parquet(folder)
        ours, theirs = in_turns(
            lambda: seconds(lambda: rs.fit("y ~ .", data), 1, warm=False),
            lambda: seconds(lambda: data.mean(numeric_only=True).compute(), 1, warm=False),
        )
    yield at_most("4,000,000 x 21 in Parquet, against a pass for the means", ours, theirs, 4)


def _largest_resident():
    return float(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def bench_dask_growth():
    dd, measured = peer("dask.dataframe"), []
    options = dict(n_workers=2, threads_per_worker=1, memory_limit="1GB", dashboard_address=None)
    client = peer("distributed").Client(host="127.0.0.1", **options)
    with tempfile.TemporaryDirectory() as folder, client:
        for parts in (range(40), range(40, 400)):
            _write(folder, parts)
            data = dd.read_parquet(folder)
            time = seconds(lambda data=data: rs.fit("y ~ .", data), 1, warm=not measured)
            own = peak_bytes(lambda data=data: rs.fit("y ~ .", data)) / 1e6
            measured.append((time, max(client.run(_largest_resident).values()), own))
    small, large = measured
    yield at_most("ten times the rows: time", large[0], small[0], 11)
    yield at_most("a worker's memory", large[1], small[1], 1.3, "MB")
    yield at_most("the client's memory", large[2], small[2], 1.3, "MB")
