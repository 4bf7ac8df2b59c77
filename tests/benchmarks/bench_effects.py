"""effect(): its coverage under confounding, and its time beside the fit's."""

import warnings
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
from confounded import EFFECT, confounded
from harness import at_most, in_turns, seconds
from series import series

import robustsel as rs


def bench_effect_coverage():
    for share, groups in ((0, None), (0.1, None), (0.1, 30)):
        covered = []
        for seed in range(200):
            data, clusters = confounded(200, 100, share, groups, seed)
            row = rs.fit("y ~ .", data, groups=clusters).effect("d").loc["d"]
            covered.append(row.lwr <= EFFECT <= row.upr)
        line = f"{share:.0%} bad rows, {groups} groups: 95% intervals cover {np.mean(covered):.3f}"
        yield np.mean(covered) >= 0.9, line


def bench_effect_time():
    for n, p in ((200, 100), (100, 2_000), (10_000, 200)):
        fit = partial(rs.fit, "y ~ .", confounded(n, p, 0.1, None, 0)[0])
        calls = partial(fit().effect, "d"), fit
        times = in_turns(*(partial(seconds, call, 1) for call in calls))
        yield at_most(f"effect() / the fit, {n} x {p}", *times, 5)


def bench_time_coverage():
    kinds = (
        "plain",
        "errors",
        "gaps",
        "ties",
        "panel",
        "counts",
        "rare counts",
        "overdispersed",
        "classes",
        "ratings",
    )
    for kind, memory in product(kinds, (0.9, 1.0)):
        found = []
        for seed in range(200):
            data, options, _ = series(kind, memory, seed)
            with warnings.catch_warnings(action="ignore"), suppress(rs.InputError):
                result = rs.fit("y ~ .", data, **options)
                low, high = result.effect("x1")[["lwr", "upr"]].iloc[0]
                found.append((len(set(result.selected) - {"x0"}), low < 0 < high))
        false, covers = np.mean(found, axis=0)
        yield covers > 0.88, f"{kind}, memory {memory}: {false:.2f} false of 7, covers {covers:.2f}"


def bench_few_treated():
    rng, g = np.random.default_rng(0), np.arange(120) // 3
    for treated in (2, 5, 20):
        covered = []
        for _ in range(300):
            y = rng.normal(size=40)[g] + rng.normal(size=120) / 2
            result = rs.fit("y ~ t", {"y": y, "t": 1.0 * (g < treated)}, groups=g)
            with warnings.catch_warnings(action="ignore"), suppress(rs.InputError):
                covered.append(result.effect("t")["pvalue"].iloc[0] > 0.05)
        yield (
            np.mean(covered) > 0.92,
            f"{treated} of 40 groups treated: covers {np.mean(covered):.2f}",
        )


def bench_a_few_gain():
    covered = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        t, x, noise = rng.integers(0, 2, 1_000), *rng.normal(size=(2, 1_000))
        y = x + noise + 8 * t * (rng.random(1_000) < 0.1)
        with warnings.catch_warnings(action="ignore"):
            found = rs.fit("y ~ .", {"y": y, "t": t, "x": x}).effect("t").iloc[0]
        covered.append(found["lwr"] < 0.8 < found["upr"])
    yield np.mean(covered) > 0.9, f"a tenth of the treated gain: covers {np.mean(covered):.2f}"
