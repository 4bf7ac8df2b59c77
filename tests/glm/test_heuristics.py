"""Each rule of the robust fit for families, with a case that is worse without it."""

from importlib import import_module
from math import inf

import pytest
from family_cases import loss
from responses import simulated

import robustsel as rs

# The module, the name, the value that switches it off, the case, its seed, and the least harm.
HEURISTICS = [
    ("glm.starts", "LOW_SHARE", 1, "DoctorVisits responses", 0, 2),
    ("glm.starts", "CENTRAL_SHARE", 1, "binomial 300 20 leverage", 0, 10),
    ("glm.starts", "SECOND_LOOK", False, "a_group_among_many_columns", 7, 2),
    ("glm.starts", "CURVED_ROWS", inf, "Hitters untouched", 1, 1.1),
    ("glm.foreign", "LEAST_HARM", inf, "binomial 300 20 leverage", 0, 10),
    ("glm.foreign", "LEAST_HARM", -inf, "gamma 100 20 clean", 8, 4),
    ("glm.foreign", "FAR_SHARE", 0, "biopsy untouched", 1, 2),
    ("glm.foreign", "FAR_SHARE", inf, "biopsy leverage", 3, 1.2),
    ("glm.foreign", "EXTREME_SHARE", inf, "few_among_long_tails", 0, 10),
    ("glm.foreign", "EXTREME", inf, "few_among_long_tails", 0, 10),
    ("glm.mixture", "ALIKE_ROWS", inf, "CreditCard responses", 3, 2),
    ("glm.mixture", "GAP", inf, "Wage untouched", 2, 1.05),
    ("glm.mixture", "LEAST_SCORE", 0, "epil untouched", 2, 1.01),
    ("glm.mixture", "FLIP_PRIOR", 0, "birthwt untouched", 2, 1.3),
    ("glm.judge", "REJECTION_PRICE", 0, "MedExp untouched", 1, 1.03),
    ("glm.judge", "REMOTE_DOUBT", inf, "code_in_a_predictor", 0, 10),
    ("glm.laws", "PULL_LIMIT", 40, "gamma 200 200 slipped", 2, 3),
    ("glm.laws", "LOGNORMAL_SHARE", 1e-9, "Hitters untouched", 1, 1.04),
    ("glm.laws", "HEAVIEST_TAIL", 0, "power_tail", 0, 3),
    ("glm.laws", "WIDER_COUNTS", 1, "wide_lognormal_counts", 3, 5),
    ("glm.laws", "EXTRA_ZEROS", 1, "extra_zeros", 0, 5),
    ("glm.pilot", "DISAGREEMENT", inf, "RecreationDemand untouched", 0, 1.03),
    ("glm.pilot", "OVERDISPERSION_PRICE", 0, "poisson 200 200 inflated", 1, 1.05),
    ("glm.solver", "NOISY_TOTAL", inf, "few_hold_the_total", 3, 3),
    ("linear.tuning", "FAMILY_MARGIN", 1, "poisson 200 200 overdispersed", 1, 3),
    ("linear.tuning", "FAMILY_GAP", inf, "gamma 500 20 clean", 31, 5),
]


@pytest.mark.parametrize("module, name, off, case, seed, harm", HEURISTICS)
def test_it_earns_its_place(monkeypatch, module, name, off, case, seed, harm):
    with_it = loss(case, seed)
    monkeypatch.setattr(import_module(f"robustsel.{module}"), name, off)
    assert loss(case, seed) > harm * with_it


@pytest.mark.parametrize(
    "family, kind",
    [(f, "leverage") for f in ("binomial", "poisson", "gamma")] + [("poisson", "inflated")],
)
@pytest.mark.parametrize("rows", [500, 9_000])
def test_the_default_finds_the_columns_and_the_rows(family, kind, rows):
    data, slopes, wrong = simulated(family, rows, 12, kind, seed=4)
    result = rs.fit("y ~ .", data, family=family)
    flagged = data.index.isin(result.outliers)
    assert set(result.selected) == set(slopes.index[slopes != 0])
    assert flagged[wrong].mean() > 0.9 and flagged[~wrong].mean() < 0.01
    oracle = rs.fit(
        "y ~ .", data.loc[~wrong, [*result.selected, "y"]], "lasso", family=family, lam=0
    )
    assert (
        (result.params[oracle.params.index] - oracle.params).abs() < oracle.inference().se
    ).all()


def test_flipped_labels_are_counted_though_few_can_be_named():
    data, slopes, wrong = simulated("binomial", 3_000, 6, "flipped")
    result = rs.fit("y ~ .", data, family="binomial")
    assert (result.params[1:] - slopes).abs().max() < 0.3 and "labels flipped" in str(
        result.summary()
    )
    assert 0.1 < data.index[wrong].isin(result.outliers).mean() < 0.5
