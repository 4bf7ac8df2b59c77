"""Each heuristic of the default fit, with a case that comes out right with it and wrong without."""

from importlib import import_module
from math import inf

import pytest
from hard_cases import CASES

START, ROWS, STEPS = "linear.awlasso_start", "linear.awlasso_rows", "linear.awlasso"
RECIPE = "linear.awlasso_recipe"
FAR, NOISE, TRIMMED = "robust.far_rows", "robust.noise", "linear.trimmed"

# module, name, the value that switches it off (for a table, the key to drop), case, seed
HEURISTICS = [
    ("robust.starts", "MEASURES", "radius", "simulated 100 10 6 scattered 0.4", 1),
    ("robust.starts", "MEASURES", "wild cell", "simulated 100 300 4 cells 0.25", 0),
    ("robust.starts", "MEASURES", "first component", "simulated 200 8 4 leverage 0.42", 7),
    ("robust.starts", "MEASURES", "skewed columns", "simulated 100 500 4 shifted 0.2", 2),
    (TRIMMED, "LIGHT", 0.5, "simulated 200 20 10 shifted 0.35", 0),
    (TRIMMED, "HEAVY", 0.03, "simulated 100 300 6 vertical 0.15", 3),
    (START, "KEPT_SHARES", (0.75,), "simulated 200 8 4 vertical 0.45", 0),
    (START, "KEPT_SHARES", (0.5,), "simulated 100 300 4 cells 0.25", 0),
    (START, "OWN_SCALE", 0, "simulated 200 8 4 correlated 0.3", 1),
    (START, "FIRST_REJECTIONS", 0, "clean 20 8", 50),
    (START, "SCALE_THRESHOLD", 3.5, "two_lines", 1),
    (START, "RUNNER_UP", -inf, "two_lines", 1),
    (START, "FAR", 1e9, "simulated 100 300 4 cluster 0.2", 0),
    (START, "_allowance", lambda *_: 0, "clean 20 8", 5),
    (NOISE, "TRAITS", "curved", "real Hitters leverage", 1),
    (NOISE, "TRAITS", "fanning", "real HousePrices responses", 0),
    (NOISE, "TRAITS", "skewed", "real Clothing responses", 0),
    (NOISE, "TRAITS", "heavy-tailed", "shaped skewed", 0),
    (NOISE, "TRAITS", "spread by weight", "shaped weights", 3),
    (NOISE, "SHAPE_ROWS", 0, "stackloss", 0),
    (FAR, "FAR", 1e9, "real HousePrices leverage", 0),
    (FAR, "REMOTE", 1e9, "hbk", 0),
    (FAR, "BEYOND_KEPT", inf, "simulated 200 8 4 correlated 0.3", 1),
    (FAR, "FEW_ROWS", 0, "stackloss", 0),
    ("robust.skew", "SKEWED_QUARTILES", 0, "hbk", 0),
    (ROWS, "LEAST_LIMIT", 0.1, "real HousePrices leverage", 0),
    (ROWS, "ERROR_SIZES", inf, "real Clothing responses", 0),
    (ROWS, "FOREIGN_SCORE", inf, "real PSID1976 leverage", 1),
    (ROWS, "UNEXPLAINED", 0, "real RiceFarms responses", 1),
    (ROWS, "HUBER_STEPS", 0, "real College responses", 1),
    (STEPS, "REJECTION_PRICE", 0, "real nbasal leverage", 1),
    (STEPS, "GROSS_SCORE", inf, "simulated 200 8 4 vertical 0.45", 2),
    (STEPS, "HEAD_START", 0, "stackloss", 0),
    (RECIPE, "LEAST_SPAN", 0, "real TeachingRatings untouched", 1),
    (RECIPE, "RESIDUAL_SPANS", inf, "shaped strong", 2),
    (RECIPE, "SHAPE_ROWS", inf, "real concrete untouched", 0),
    (RECIPE, "WATCHED_COLUMNS", None, "wide_clusters", 6),
    (RECIPE, "DENSE", inf, "large_and_dense", 0),
    (STEPS, "TIED_SHARE", 1, "mostly_zero", 0),
    (STEPS, "_on_a_log_scale", lambda *_: None, "real MedExp untouched", 1),
    (STEPS, "_with_far_rows", lambda *given: given[-1], "good_leverage", 3),
    (STEPS, "FOREIGN_HARM", inf, "simulated 40 8 3 leverage 0.3", 0),
    (STEPS, "STILL_OFF", inf, "masked_pair", 0),
    (STEPS, "lost_levels", lambda *_: [], "rare_level", 0),
    ("linear.tuning", "search_df", lambda *_: 0, "many_weak_slopes", 2),
    ("linear.tuning", "CLEAR_GAP", inf, "clean 300 20", 9),
    (STEPS, "row_worth", lambda _: 1.0, "repeated_subjects", 1),
    ("linear.tuning", "with_costs", lambda _, penalty, __: penalty, "repeated_subjects", 1),
    ("linear.tuning", "CLEARLY_BETTER", 0, "clean 40 8", 22),
]


def switch_off(monkeypatch, module, name, off):
    module = import_module(f"robustsel.{module}")
    if isinstance(off, str):
        monkeypatch.delitem(getattr(module, name), off)
    else:
        monkeypatch.setattr(module, name, off)


@pytest.mark.parametrize("module, name, off, case, seed", HEURISTICS)
def test_it_earns_its_place(monkeypatch, module, name, off, case, seed):
    assert CASES[case](seed)
    switch_off(monkeypatch, module, name, off)
    assert not CASES[case](seed)


# Coin tosses by design: two halves that are equally good, and errors that hold half of the weight.
GAMBLES = ("two_lines", "shaped weights")


@pytest.mark.parametrize("case", [c for c in CASES if not c.startswith(("real", *GAMBLES))])
def test_the_hard_cases_come_out_right_on_most_draws(case):
    assert sum(bool(CASES[case](seed)) for seed in range(3, 7)) >= 3
