"""Writes the fixtures of the current format: a model for each method, and what it must give.

Run it when a format or a method is added. It never overwrites: old fixtures are the promise.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import robustsel as rs
from robustsel.api import METHODS
from robustsel.results.storage import FORMAT

FORMULA = (
    "y ~ a + g + standardize(b) + center(c):g + poly(c, 2) "
    "+ bs(d, df=4) + cr(e, df=3) + scale(log(d))"
)


def main():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 3, (60, 5)).round(2), columns=list("abcde"))
    data["g"] = np.resize(["lo", "mid", "hi"], 60)
    data["y"] = 4 * data.a - 3 * data.b + 3 * (data.g == "hi") + rng.normal(size=60).round(2) / 3
    data.loc[:2, "y"] += 15
    folder = Path(__file__).parent / "saved" / f"format{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, method, rows in [(m, m, True) for m in METHODS] + [
        ("without_rows", "awlasso", False)
    ]:
        if (folder / f"{name}.npz").exists():
            continue
        options = {"n_estimators": 4} if method == "bagged_svr" else {}
        # Some ridge keeps every transform in use in one of the models.
        options |= {"l1_ratio": 0} if method == "lasso" else {}
        result = rs.fit(FORMULA, data, method, cv=3, **options)
        result.save(folder / f"{name}.npz", data=rows)
        expected = {
            "new": data[:6].to_dict("list"),
            "predicted": result.predict(data[:6]).tolist(),
            "selected": result.selected,
            "scale": result.scale,
            "resid": result.resid.tolist() if rows else None,
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
