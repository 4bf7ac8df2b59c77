"""Hard cases for the families. Each takes a generator, and gives a loss: lower is better."""

import numpy as np
import pandas as pd
from responses import drawn

import robustsel as rs


def _total_missed(y, x, family):
    result = rs.fit("y ~ x", {"x": x, "y": y}, family=family)
    return 0.01 + abs(np.log(result.fittedvalues.mean() / y.mean()))


def lognormal_counts(rng):
    x = rng.normal(size=400)
    return _total_missed(
        drawn("poisson", 1 + x / 3 + 1.3 * rng.normal(size=400), rng), x, "poisson"
    )


def wide_lognormal_counts(rng):
    x = rng.normal(size=300)
    return _total_missed(drawn("poisson", 0.5 + 1.4 * rng.normal(size=300), rng), x, "poisson")


def few_among_long_tails(rng):
    data = pd.DataFrame(rng.standard_t(3, size=(800, 10))).add_prefix("x")
    data["x0"] = rng.normal(size=800)
    data["y"] = drawn("binomial", 2 * data.x0, rng)
    data.loc[:23, ["x0", "y"]] = -9, 1
    return 0.01 + (rs.fit("y ~ .", data, family="binomial").params["x0"] - 2) ** 2


def extra_zeros(rng):
    x = rng.normal(size=400)
    return _total_missed(drawn("poisson", 3 + x / 3, rng) * (rng.random(400) < 0.8), x, "poisson")


def power_tail(rng):
    x = rng.normal(size=600)
    return _total_missed(np.exp(x / 3) / rng.gamma(2.5, size=600), x, "gamma")


def few_hold_the_total(rng):
    x = 4 * rng.normal(size=100)
    result = rs.fit("y ~ x", {"x": x, "y": np.exp(x) * rng.gamma(1, size=100)}, family="gamma")
    return np.mean((result.predict(which="linear") - x) ** 2)


def code_in_a_predictor(rng):
    data = pd.DataFrame(rng.normal(size=(300, 3))).add_prefix("x")
    data["y"] = drawn("binomial", data.x0 - data.x1, rng)
    data.loc[0, ["x0", "y"]] = 9_999, 0
    return 0.01 + (rs.fit("y ~ .", data, family="binomial").params["x0"] - 1) ** 2


def a_group_among_many_columns(rng):
    """The squared errors of five tables, each with 20 rows that are off in 6 of 250 columns."""
    slopes, total = np.r_[1.5, 1.5, -1.5, np.zeros(247)], 0
    for _ in range(5):
        data = pd.DataFrame(rng.normal(size=(200, 250))).add_prefix("x")
        y = np.asarray(drawn("binomial", data @ slopes, rng), float)
        data.iloc[:20, :6] += 3 * np.array([-1, -1, 1, 1, 1, 1])
        result = rs.fit("y ~ .", data.assign(y=np.r_[np.ones(20), y[20:]]), family="binomial")
        total += ((result.params[1:] - slopes) ** 2).sum()
    return total


SPECIAL = {
    case.__name__: case
    for case in (
        lognormal_counts,
        wide_lognormal_counts,
        few_among_long_tails,
        extra_zeros,
        power_tail,
        few_hold_the_total,
        code_in_a_predictor,
        a_group_among_many_columns,
    )
}
