"""Accuracy on simulated data. A line without a target is a measurement, and always holds."""

from itertools import product

import numpy as np
from hard_cases import blurred_table, clustered_table
from harness import arrays, in_r
from networks import null

import robustsel as rs

SEEDS = range(20)
PEERS = {
    "cv.glmnet": ("glmnet", "cv.glmnet(x, y)", 'as.vector(coef(fit, s = "lambda.min"))[-1]'),
    "sparseLTS": (
        "robustHD",
        'sparseLTS(x, y, lambda = seq(0.2, 0.02, length.out = 10), mode = "fraction", alpha = 0.5)',
        "coef(fit)[-1]",
    ),
}


def oracle_error(X, y, coef, clean):
    true = np.flatnonzero(coef)
    slopes = np.linalg.lstsq(np.c_[np.ones(len(y)), X[:, true]][clean], y[clean])[0][1:]
    return ((slopes - coef[true]) ** 2).sum()


def errors(n, p, share, kind, peers):
    """Each fit's squared error over the oracle's, and its selection F1."""
    found, oracle = {}, 0
    for seed in SEEDS:
        made = rs.datasets.contaminated(n, p, share, kind, seed=seed)
        (X, y), coef = arrays(made.data), made.coef.to_numpy()
        oracle += oracle_error(X, y, coef, made.data.index.difference(made.outliers))
        fits = {"AWLASSO": rs.AWLasso(y, X).fit().params.to_numpy()[1:]}
        for name in peers:
            package, call, value = PEERS[name]
            fits[name] = in_r(package, call, X, y, repeats=1, value=value)[1]
        for name, b in fits.items():
            f1 = 2 * np.count_nonzero(b * coef) / (np.count_nonzero(b) + np.count_nonzero(coef))
            found.setdefault(name, []).append((((b - coef) ** 2).sum(), f1))
    return {name: np.sum(rows, axis=0) / [oracle, len(SEEDS)] for name, rows in found.items()}


def report(n, p, share, kind, peers):
    found = errors(n, p, share, kind, peers)
    line = "; ".join(f"{name} {error:.3g}, F1 {f1:.2f}" for name, (error, f1) in found.items())
    return found["AWLASSO"][0] <= (
        3 if p > n else 2
    ), f"error / oracle, {n} x {p}, {share:.0%} {kind}: {line}"


def bench_against_r():
    for share, kind in ((0, "vertical"), (0.3, "vertical"), (0.4, "leverage"), (0.3, "rival")):
        yield report(200, 8, share, kind, PEERS)


def bench_wide():
    for share in (0, 0.2):
        yield report(100, 500, share, "leverage", [])


def bench_hard_cases():
    """Leverage rows that keep an ordinary response, a tight cluster, and many shifted responses."""
    for n, p, true, share, kind in (
        (200, 50, 30, 0.2, "shifted"),
        (100, 500, 6, 0.2, "shifted"),
        (100, 3_000, 4, 0.1, "shifted"),
        (200, 8, 4, 0.2, "cluster"),
        (200, 8, 4, 0.35, "cluster"),
        (100, 300, 6, 0.3, "vertical"),
    ):
        broken, bad = 0, round(n * share)
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            X, coef = rng.normal(size=(n, p)), np.r_[rng.uniform(1, 2, true), np.zeros(p - true)]
            y = X @ coef + rng.normal(size=n)
            if kind == "shifted":
                X[:bad, :true] += 3
            elif kind == "vertical":
                y[:bad] += 15
            else:
                X[:bad], y[:bad] = 5 + X[:bad] / 10, -20 + y[:bad] / 30
            broken += ((rs.AWLasso(y, X).fit().params[1:] - coef) ** 2).mean() * p / true > 0.25
        yield (
            True,
            f"{n} x {p}, {true} slopes, {share:.0%} {kind}: broke in {broken} of {len(SEEDS)}",
        )


def bench_errors_that_x_predicts():
    """A fit is broken if the squared errors of its slopes sum to over 0.5."""
    sizes = [dict(n=n, share=share) for n in (150, 600) for share in (0.05, 0.1, 0.2)]
    clusters = product(product((2, 4, 8), (0.2, 1)), (6, 15), sizes * 3)
    tables = {
        "clusters": [
            clustered_table(*place, 1_000 + k, miss=miss, **size)
            for k, (place, miss, size) in enumerate(clusters)
        ],
        "noisy cells": [
            blurred_table(signal, 1_000 + k, **size)
            for k, (signal, size) in enumerate(product((3, 8, 25), sizes * 8))
        ],
    }
    for name, own in tables.items():
        broken = []
        for y, X, slopes in own:
            peer = in_r("robustbase", "lmrob(y ~ x)", X, y, (), 1, "coef(fit)")[1]
            fits = np.array([rs.AWLasso(y, X).fit().params, peer])
            broken.append(((fits[:, 1:] - slopes) ** 2).sum(axis=1) > 0.5)
        ours, theirs = np.mean(broken, axis=0)
        yield ours <= theirs, f"{name}: broke in {ours:.0%} of {len(own)} (lmrob {theirs:.0%})"


def bench_small_samples():
    for n in (20, 30, 50, 200):
        fits = (
            rs.fit("y ~ .", rs.datasets.contaminated(n, share=0, seed=s).data) for s in range(100)
        )
        yield (
            True,
            f"clean rows flagged, {n} x 8: {np.mean([len(f.outliers) for f in fits]) / n:.2%}",
        )


def bench_test_size():
    kinds = ("one direction", "additive", "products", "radial", "three directions", "net")
    for n, d, approximation in [(500, d, "exact") for d in (3, 5, 10)] + [
        (n, d, "low_rank") for n, d in ((500, 3), (500, 5), (500, 10), (2_000, 10))
    ]:
        sizes = {
            kind: float(
                np.mean(
                    [
                        rs.kci_test(*null(kind, n, d, s), approximation).pvalue < 0.05
                        for s in range(100)
                    ]
                )
            )
            for kind in kinds
        }
        line = f"false rejections at 5%, {approximation}, n = {n}, given {d}: {sizes}"
        yield approximation == "exact" or max(list(sizes.values())[:4]) <= 0.12, line


def bench_coverage():
    for noise_df in (None, 3):
        slopes, rows, widths, false = [], [], [], []
        for seed in SEEDS:
            made, new = (
                rs.datasets.contaminated(n, 20, s, noise_df=noise_df, seed=seed + n)
                for n, s in ((200, 0.2), (1_000, 0))
            )
            result = rs.fit("y ~ .", made.data)
            table, band = result.inference(splits=25)[1:], result.predict(new.data, "prediction")
            slopes += list(made.coef.between(table.lwr, table.upr)[:4])
            false.append((table.pvalue[4:] < 0.05).any())
            rows.append(new.data.y.between(band.lwr, band.upr).mean())
            widths.append((band.upr - band.lwr).mean() / 2 / (2.353 if noise_df else 1.645))
        yield (
            np.mean(slopes) >= 0.92,
            (
                f"{'t3' if noise_df else 'normal'} noise: 95% slope intervals cover "
                f"{np.mean(slopes):.3f}, "
                f"any false discovery {np.mean(false):.2f}; 90% prediction intervals cover "
                f"{np.mean(rows):.3f} "
                f"at {np.mean(widths):.2f} times the ideal width"
            ),
        )
