"""SVR against scikit-learn's, from arrays, both at LIBSVM's tolerance of 0.001."""

from functools import partial

import numpy as np
from harness import at_most, faster, peak_bytes, peer, seconds

import robustsel as rs

ONE = {"C": 10.0, "gamma": 0.1, "epsilon": 0.1}
GRID = {"C": [0.25, 1, 4, 16, 64], "gamma": [0.01, 0.03, 0.1, 0.3], "epsilon": [0.1]}


def friedman(n):
    """Standardised, with y's MAD just above 1, where both tolerances are the same."""
    X, y = peer("sklearn.datasets").make_friedman1(n, noise=1, random_state=0)
    y = y - np.median(y)
    return (X - X.mean(axis=0)) / X.std(axis=0), y / np.median(np.abs(y)) / 1.48


def ours(X, y, **options):
    return rs.SVR(y, X).fit(standardize=False, robust=False, **options)


def bench_one_fit():
    SVR = peer("sklearn.svm").SVR
    for n in (500, 2_000):
        X, y = friedman(n)
        times = seconds(partial(ours, X, y, **ONE), 9), seconds(partial(SVR(**ONE).fit, X, y), 9)
        yield faster(f"one SVR fit, n = {n}", *times, 4)


def bench_grid():
    selection = peer("sklearn.model_selection")
    for n in (500, 2_000):
        X, y = friedman(n)
        search = selection.GridSearchCV(peer("sklearn.svm").SVR(), GRID, cv=5)
        theirs = seconds(partial(search.fit, X, y), 1, warm=False)
        fit = partial(ours, X, y, cv=selection.KFold(5), **GRID)
        yield faster(f"5-fold grid of 20 settings, n = {n}", seconds(fit, 3), theirs, 6)


def bench_large():
    X, y = friedman(30_000)
    settings = ONE | {"C": 1.0}
    theirs = seconds(partial(peer("sklearn.svm").SVR(**settings).fit, X, y), 1, warm=False)
    fit = partial(ours, X, y, **settings)
    yield at_most("SVR / scikit-learn's, 30,000 x 10", seconds(fit, 1, warm=False), theirs, 1)
    yield at_most("  its memory / 1.5 GB", peak_bytes(fit) / 1e6, 1_500, 1, "MB")
