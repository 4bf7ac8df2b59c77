"""The default bagged SVR against tuned gradient boosting."""

from functools import partial

import numpy as np
import pandas as pd
from harness import arrays, at_most, in_turns, peak_bytes, peer, seconds
from real_tables import TABLES, split, spoiled

import robustsel as rs


def boosting(train):
    settings = dict(learning_rate=0.05, max_iter=200, max_leaf_nodes=8, min_samples_leaf=10)
    model = peer("sklearn.ensemble").HistGradientBoostingRegressor
    fitted = model(**settings, max_features=0.5, random_state=0).fit(*arrays(train))
    return lambda new: fitted.predict(arrays(new)[0])


def bagged(train):
    return rs.fit("y ~ .", train, "bagged_svr").predict


def friedman(n, p, seed=0):
    X, y = peer("sklearn.datasets").make_friedman1(n, p, noise=1, random_state=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def bench_bagged_time():
    data = friedman(500, 50)
    times = in_turns(*(partial(seconds, partial(fit, data), 1) for fit in (bagged, boosting)))
    yield at_most("bagged SVR / boosting, 500 x 50", *times, 3)
    small, large, new = friedman(10_000, 20), friedman(100_000, 20), friedman(5_000, 20, 1)
    times = (seconds(partial(bagged, data), 1, warm=False) for data in (large, small))
    yield at_most("bagged SVR, 100,000 / 10,000 rows x 20", *times, 12)
    yield at_most("its memory / 2 GB", peak_bytes(partial(bagged, large)) / 1e6, 2_000, 1, "MB")
    errors = (np.std(fit(large)(new) - new.y) for fit in (bagged, boosting))
    yield at_most("its test error / boosting's", *errors, 1, "")


def bench_bagged_accuracy():
    def error(fit, name, kind):
        parts = (split(name, fold) for fold in range(3))
        gaps = [fit(spoiled(a, kind, k)[0])(b) - b.y for k, (a, b) in enumerate(parts)]
        return np.sqrt(np.mean(np.concatenate(gaps) ** 2))

    reference = pd.Series({name: error(boosting, name, "untouched") for name in TABLES})
    for kind in ("untouched", "responses", "leverage"):
        for fit in (bagged, boosting)[: 1 if kind == "untouched" else 2]:
            ratios = pd.Series({name: error(fit, name, kind) for name in TABLES}) / reference
            mean, worst = np.exp(np.log(ratios).mean()), ratios.nlargest(3).round(2).to_dict()
            line = f"{kind}, {fit.__name__}: geometric mean {mean:.3f}, worst {worst}"
            yield fit is boosting or mean <= 1, line
    for fit in (bagged, boosting):
        new = friedman(1_000, 50, 9)
        errors = [np.sqrt(np.mean((fit(friedman(500, 50, s))(new) - new.y) ** 2)) for s in range(5)]
        yield True, f"Friedman's function, 5 of 50 columns, {fit.__name__}: {np.mean(errors):.2f}"
