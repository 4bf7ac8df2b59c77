"""Columns that have nothing to do with the response have no say in which rows are flagged."""

import numpy as np
import pandas as pd
import pytest

import robustsel as rs
from robustsel.outliers.settings import SETTINGS

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
SEEDS = range(12)


def sound(seed, rows):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x")
    return data.assign(y=data.x0 + data.x1 + rng.normal(size=rows))


def with_tails(data, seed):
    tails = np.random.default_rng([seed, 1]).lognormal(0, 1.5, (len(data), 20))
    return data.join(pd.DataFrame(tails).add_prefix("z"))


def with_humps(data, seed):
    """In each further column, a random fifth of the rows lies far above the others."""
    rng, shape = np.random.default_rng([seed, 2]), (len(data), 20)
    humps = rng.normal(size=shape) + 12 * (rng.random(shape) < 0.2)
    return data.join(pd.DataFrame(humps).add_prefix("z"))


@pytest.mark.parametrize("pad", [with_tails, with_humps])
@pytest.mark.parametrize("rows", [24, 60, 300])
def test_a_sound_table_is_left_alone(rows, pad):
    flagged = [len(rs.fit("y ~ .", pad(sound(seed, rows), seed)).outliers) for seed in SEEDS]
    assert sum(count > rows / 10 for count in flagged) <= 1


@pytest.mark.parametrize("pad", [with_tails, with_humps])
def test_wrong_responses_do_not_make_such_a_column_matter(pad):
    exact = 0
    for seed in SEEDS:
        data = pad(sound(seed, 300), seed)
        data.loc[:44, "y"] += np.linspace(8, 20, 45)
        flagged = set(rs.fit("y ~ .", data).outliers)
        exact += len(flagged ^ set(range(45))) <= 6
    assert exact >= len(SEEDS) - 1


def moved_rows_found():
    found = []
    for seed in SEEDS:
        data, rng = with_tails(sound(seed, 300), seed), np.random.default_rng([seed, 3])
        data.loc[:44, ["x0", "x1"]] += rng.uniform(4, 8, (45, 2))
        data["y"] += 2 * rng.normal(size=300) - 5 * (data.index < 45)
        found.append(np.sum(rs.fit("y ~ .", data).outliers < 45) / 45)
    return np.mean(found)


def test_long_tails_elsewhere_do_not_hide_bad_leverage(monkeypatch):
    assert (found := moved_rows_found()) > 0.95
    monkeypatch.setattr(SETTINGS, "own_tail", 1)
    assert moved_rows_found() < found - 0.05
