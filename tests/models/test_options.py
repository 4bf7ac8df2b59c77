import pytest

import robustsel as rs


@pytest.mark.parametrize(
    "options, message",
    [
        ({"method": "awlaso"}, "'awlasso'"),
        ({"lamda": 1}, "'lamda'.*'lam'"),
        ({"method": "lasso", "schedule": "paper"}, "lasso option 'schedule'"),
        ({"lam": -1}, "lam must"),
        ({"lam": float("nan")}, "lam must"),
        ({"lam": []}, "lam must"),
        ({"lam": "auto"}, "lam must"),
        ({"penalty": "mpc"}, "'mcp'"),
        ({"rule": "1se"}, "criterion='cv'"),
        ({"l1_ratio": 2}, r"l1_ratio.*\[0, 1\]"),
        ({"penalty_factor": {"aa": 0}}, "'aa'.*'a'"),
        ({"penalty_factor": {"a": -1}}, "penalty_factor"),
        ({"penalty_factor": [0, 1]}, "penalty_factor"),
        ({"mu": 1}, "mu must"),
        ({"mu": 1 + 1e-9}, "mu takes"),
        ({"k0": 0.1}, "k_end"),
        ({"cv": 1}, "cv must"),
        ({"cv": "five"}, "cv must"),
        ({"cv": [([0, 1, 2], [500])]}, "cv must"),
        ({"cv": [([0, 1, 2], [2])]}, "also among"),
        ({"seed": 1.5}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"standardize": "no"}, "standardize"),
        ({"missing": "omit"}, "missing"),
        ({"max_cells": "big"}, "max_cells"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit("y ~ .", table, **options)


def test_fit_overrides_the_constructor(table):
    model = rs.Lasso.from_formula("y ~ .", table, lam=1)
    assert (model.fit(lam=2).lam, model.fit().lam) == (2, 1)
    with pytest.raises(rs.InputError, match="when you build"):
        model.fit(sample_weight="a")
