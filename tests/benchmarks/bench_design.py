"""Building the design of `y ~ .`, against one copy of the frame."""

from functools import partial

import numpy as np
import pandas as pd
from harness import at_most, peak_bytes, seconds

import robustsel as rs


def bench_design():
    rng = np.random.default_rng(0)
    for n, p in ((200, 20_000), (1_000_000, 20)):
        data = pd.DataFrame(
            rng.normal(size=(n, p + 1)), columns=["y", *(f"x{j}" for j in range(p))]
        )
        build = partial(rs.Lasso.from_formula, "y ~ .", data)
        copy = partial(np.array, data, order="F", copy=True)
        yield at_most(f"design / copy, {n} x {p}", seconds(build, 15), seconds(copy, 15), 5)
        yield at_most(
            f"design's memory / the data, {n} x {p}",
            peak_bytes(build) / 1e6,
            data.size * 8e-6,
            2,
            "MB",
        )
