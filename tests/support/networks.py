"""Simulated nulls for the independence test, and networks with known roles."""

import numpy as np
import pandas as pd

CURVES = (np.tanh, np.abs, lambda v: np.sin(1.5 * v), lambda v: np.cos(1.5 * v), lambda v: v)


def unit(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def curved(columns, rng):
    """A random curve of each column, with a random sign."""
    bent = [CURVES[rng.integers(len(CURVES))](column) for column in unit(columns).T]
    return unit(np.column_stack(bent)) * rng.choice([-1, 1], len(bent))


def null(kind, n, d, seed, link=0.0):
    """x and y are two mixtures of the same parts of z, plus noise that is shared by `link`."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, d))
    radius, total = np.linalg.norm(z, axis=1), z.sum(axis=1) / d**0.5
    parts = {
        "one direction": lambda: np.c_[np.sin(1.5 * total), total**2 / 2],
        "additive": lambda: curved(z, rng),
        "products": lambda: z[:, 1::2] * np.tanh(z[:, : d - 1 : 2]),
        "three directions": lambda: curved(z @ rng.normal(size=(d, 3)), rng),
        "radial": lambda: np.c_[np.tanh(unit(radius)), radius],
        "net": lambda: (
            np.maximum(z @ rng.normal(size=(d, 20)) / d**0.5 + rng.normal(size=20), 0)
            * rng.normal(size=20)
        ),
    }[kind]()
    means, noise = unit(parts @ rng.uniform(0.5, 1.5, (parts.shape[1], 2))), rng.normal(size=(n, 2))
    return *(means + noise @ [[0.5, link / 2], [0, 0.5]]).T, z


def among_proxies(n, seed, causes=7):
    """25 correlated columns, of which the last five are noisy sums of the causes' parts."""
    rng = np.random.default_rng(seed)
    lags = np.abs(np.arange(25) - np.arange(25)[:, None])
    X, true = rng.multivariate_normal(np.zeros(25), 0.6**lags, n), rng.permutation(20)[:causes]
    parts = 0.8 * curved(X[:, true], rng)
    for j, count in enumerate((2, 2, 3, 4, causes), 20):
        X[:, j] = (
            unit(parts[:, rng.permutation(causes)[:count]].sum(axis=1)) + rng.normal(size=n) / 2
        )
    data = pd.DataFrame(X).add_prefix("x").assign(y=parts.sum(axis=1) + 0.7 * rng.normal(size=n))
    return data, {f"x{j}" for j in true}


def with_effects(n, seed, sign=1.0, common=False):
    """a, b and c cause y; y causes e, which causes later; y and s cause f. `sign` turns e round.

    With `common`, b and c descend from a.
    """
    rng = np.random.default_rng(seed)
    a, b, c, s, other, *noise = rng.normal(size=(9, n))
    b, c = (b + a, c - a) if common else (b, c)
    y = np.tanh(2 * a) + 0.7 * b + np.abs(c) + noise[0] / 2
    e, f = sign * y + noise[1] / 2, np.sin(y / 2) + s / 2 + noise[2] / 3
    return pd.DataFrame(dict(a=a, b=b, c=c, s=s, other=other, e=e, f=f, later=e + noise[3], y=y))
