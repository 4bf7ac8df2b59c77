"""Writes the fixtures of the current format: a model for each method, and what it must give.

Run it when a format or a method is added. It never overwrites: old fixtures are the promise.
"""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import robustsel as rs
from robustsel.api import METHODS
from robustsel.io.archive import FORMAT

FORMULA = (
    "y ~ a + g + standardize(b) + center(c):g + poly(c, 2) "
    "+ bs(d, df=4) + cr(e, df=3) + scale(log(d))"
)


EVERY_TRANSFORM = (
    "y ~ center(a) + standardize(b, ddof=1) + standardize(np.c_[a * b, a * c], center=False) "
    "+ cc(c, df=3, constraints='center') + cr(center(d), knots=[0]) + poly(e, 2, raw=True) "
    "+ te(cr(a, df=3), cr(e, df=3), constraints='center') + scale(np.tanh(e)) + C(g, Sum) "
    "+ bs(b, knots=knots, degree=2, include_intercept=True) + bs(c, df=2, degree=0)"
)
R_FUNCTIONS = (
    "y ~ ns(a, df = 3) + cut(b, 3) + relevel(g, 2) + as.numeric(factor(round(c))) + pmin(a, b, c) "
    "+ I(!(d > 2 & e %% 1 < 0.5) + g %in% c('lo', 'hi')) + lag(e, default = 0) + offset(d / 2)"
)
HOURS = pd.date_range("2024-03-30", periods=60, freq="h", tz="UTC")
LABELS = {
    "dateutil": HOURS.tz_convert("dateutil/Europe/Paris"),
    "levels": pd.MultiIndex.from_arrays(
        [
            pd.array([True, False, None] * 20, dtype="boolean"),
            HOURS.tz_convert("+05:30"),
            HOURS.tz_localize(None).to_period("h"),
            pd.cut(np.arange(60), 3),
        ]
    ),
}


def cases(data):
    """The name, formula, data and options of each fixture."""
    for method in METHODS:
        # Some ridge keeps every transform in use in one of the models.
        own = {"bagged_svr": {"n_estimators": 4, "weighting": "svr"}, "lasso": {"l1_ratio": 0}}.get(
            method, {}
        )
        yield method, FORMULA, data, {"method": method, **own}
    yield "without_rows", FORMULA, data, {}
    yield "transforms", EVERY_TRANSFORM, data, {"method": "lasso", "l1_ratio": 0, "lam": 0.1}
    yield "r_functions", R_FUNCTIONS, data, {"method": "lasso", "l1_ratio": 0, "lam": 0.1}
    holed = data.assign(a=data.a.mask(data.index % 9 == 1), d=data.d.mask(data.index == 8, -99))
    yield "cells", "y ~ a + b + g + log(d)", holed, {"missing": "impute", "repair": True}
    yield (
        "binomial",
        "I(ifelse(y + 9 * e > 21, 'yes', 'no')) ~ a + b + g",
        data,
        {"family": "binomial"},
    )
    yield (
        "poisson",
        "I(round(abs(y))) ~ a + b + g + offset(log(c) / 9)",
        data,
        {"family": "poisson"},
    )
    yield "gamma", "I(exp(y / 9)) ~ a + b + g", data, {"family": "gamma", "bounds": {"a": (0, 0.4)}}
    yield "learned", "y ~ a + b + c + g", data, {"method": "bagged_svr"}
    yield "roles", "y ~ a + b + c + g", data, {"method": "causal", "use_effects": False}
    yield "groups", "I(exp(y / 4)) ~ a + b + g", data, {"groups": np.arange(60) // 2}
    drifting = data.assign(t=np.arange(60), y=data.y + 2 * np.sin(np.arange(60) / 5))
    yield "time", "y ~ a + b + g", drifting, {"time": "t"}
    yield "absorbed", "y ~ a + b + c | g", data, {}
    yield "sparse", "y ~ a + b + c + g", data.astype({"a": pd.SparseDtype(float, 0)}), {}
    yield "gam_without_rows", "y ~ s(a) + b + c + g", data, {"method": "gam"}
    yield "poisson_without_rows", "I(round(abs(y))) ~ a + b + g", data, {"family": "poisson"}
    coded = data.assign(a=data.a.mask(data.index == 8, -9))
    yield "mistakes_without_rows", "y ~ a + b + g", coded, {}
    amounts = data.assign(a=np.exp(3 + data.a / 2).round(1).mask(data.index < 4, 999))
    yield "logged_mistakes_without_rows", "y ~ log(a) + b + g", amounts, {}
    rescaled = data.assign(y=data.y.round(1).mask(data.index.isin([5, 6, 7]), 99))
    yield "rescaled_mistakes_without_rows", "I(1 - y / 7) ~ a + b + g", rescaled, {}
    ratings = data.assign(y=np.digitize(data.y, [18, 21, 24]) + 9 * (data.index < 5))
    ratings["y"] = ratings.y.clip(upper=9)
    yield "coded_ratings_without_rows", "y ~ a + b + g", ratings, {"family": "ordinal"}
    tilted = data.assign(a=data.a.mask(data.index == 4, 5.5))
    yield "levers_without_rows", "y ~ a + b + g", tilted, {}
    curved = data.assign(a=data.a.mask(data.index >= 55, -9))
    yield "coded_curve_without_rows", "y ~ bs(a, df=4) + b + g", curved, {}
    slipped = data.assign(a=data.a.mask(data.index == 8, 10 * data.a))
    yield "bends_without_rows", "y ~ bs(a, df=4) + b + I(b^2) + g", slipped, {}
    times = data.assign(y=data.y.abs().mask(data.index >= 56, 999))
    yield "coded_times_without_rows", "Surv(y, d > 1.4) ~ a + b + g", times, {}
    yield "kept_ranges_without_rows", "y ~ a + b + g", tilted, {}
    survey = data.assign(c=np.resize([1, 2, 3, 4, 5, 8, 3, 2, 4, 1, 5, 9], 60))
    survey["y"] += 2 * survey.c.mask(survey.c > 5, 3)
    yield "survey_codes_without_rows", "y ~ a + b + c + g", survey, {}
    twins = data.assign(b=(data.a + (data.b - 2) / 50).mask(data.index >= 56, data.c))
    yield "bands_without_rows", "y ~ a + b + g", twins, {}
    panel = data.assign(g=np.arange(60) // 6, a=data.a + 40 * np.sin(np.arange(60) // 6))
    panel["a"] = panel.a.mask(data.index % 15 == 8, np.roll(panel.a, 20))
    with mock.patch("robustsel.storage.absorbed.FEW_LEVELS", (3, 3)):  # as if the levels were many
        yield "usual_values_without_rows", "y ~ a + b | g", panel, {}
    days = data.assign(c=data.c.mask(data.index >= 56, 365 * data.c))
    counts = "I(round(abs(y) / 4)) ~ a + b + g + offset(log(c))"
    yield "exposures_without_rows", counts, days, {"family": "poisson"}
    far = data.index % 7 == 0
    turned = data.assign(a=data.a + 5 * far, c=data.a + data.c / 9 + 4 * far, y=data.y - 14 * far)
    yield "reversal_without_rows", "y ~ a + b + c + g", turned, {}
    noisy = "y + 9 * e"
    for name, left in {
        "ordinal": f"cut({noisy}, c(-99, 18, 24, 99))",
        "multinomial": f"cut({noisy}, c(-99, 18, 24, 99))",
        "tweedie": f"pmax({noisy} - 18, 0)",
        "cox": f"Surv({noisy}, d > 1.4)",
    }.items():
        formula = f"{left} ~ a + b + {'strata(g)' if name == 'cox' else 'g'}"
        yield name, formula, data, {"family": name}
        yield f"{name}_without_rows", formula, data, {"family": name}
    for name, index in LABELS.items():
        yield f"labels_{name}", "y ~ a + b + g", data.set_axis(index), {}


def details(result, new):
    """What a loaded model gives by refitting, or from its rows."""
    interval = None if result._spec.classes or result._spec.family == "cox" else "prediction"
    found = {"interval": result.predict(new, interval).to_numpy().tolist()}
    if result._training.in_memory is None:
        found["checked"] = result.check(new)[["weight", "std_resid"]].to_numpy().tolist()
    else:
        rows = result.diagnostics()
        found["labels"] = [str(label) for label in rows.index]
        found["diagnostics"] = rows[["weight", "std_resid"]].to_numpy().tolist()
        if hasattr(result, "inference") and result._spec.family != "multinomial":
            found["significant"] = result.inference(splits=9).query("pvalue < 0.01").index.tolist()
    return found


def main():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 3, (60, 5)).round(2), columns=list("abcde"))
    data["g"] = np.resize(["lo", "mid", "hi"], 60)
    data["y"] = 4 * data.a - 3 * data.b + 3 * (data.g == "hi") + rng.normal(size=60).round(2) / 3
    data.loc[:2, "y"] += 15
    knots = [1.5, 2.5]  # noqa: F841  (used in a formula)
    folder = Path(__file__).parents[1] / "results" / "saved" / f"format{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, formula, frame, options in cases(data):
        if (folder / f"{name}.npz").exists():
            continue
        result, rows = rs.fit(formula, frame, cv=3, **options), "without_rows" not in name
        result.save(folder / f"{name}.npz", data=rows)
        new = frame[6:12] if "usual_values" in name else data[:6]
        expected = {
            "new": new.to_dict("list"),
            "predicted": result.predict(new).to_numpy().tolist(),
            "selected": result.selected,
            "scale": result.scale,
            "resid": result.resid.tolist() if rows else None,
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
        whole = details(result if rows else rs.load(folder / f"{name}.npz"), new)
        (folder / f"{name}.details.json").write_text(json.dumps(whole) + "\n")


if __name__ == "__main__":
    main()
