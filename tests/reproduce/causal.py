"""Chen Yiming: SVR on causally selected features, on a simulated network."""

import matplotlib.pyplot as plt
import pandas as pd
from common import arguments, save, show

import robustsel as rs

NOISES = (0, 0.01, 0.02, 0.05, 0.1, 0.2)
SETS = {
    "F1: x2 x3 x4": "x2 + x3 + x4",
    "F2: x1 x5": "x1 + x5",
    "F3: x1 x2 x5": "x1 + x2 + x5",
    "F4: all five": ".",
}
SELECTORS = {
    "causal": {"search": "paper"},
    "blanket": {},
    "mrmr": {"n_features": 3},
    "migs": {"n_features": 3},
}


def trials(repeats):
    for noise in NOISES:
        for seed in range(repeats):
            # The paper does not say which nodes its noise level applies to, so try both readings.
            for reading, feature_noise in (("on y alone", 0.5), ("on every node", noise)):
                data = rs.datasets.causal_network(
                    800, 0, noise=noise, feature_noise=feature_noise, seed=seed
                )
                train, test, row = data[:400], data[400:], {"reading": reading, "noise": noise}
                for name, terms in SETS.items():
                    result = rs.fit(
                        f"y ~ {terms}",
                        train,
                        "svr",
                        C=[4, 64],
                        gamma=[0.1, 0.4, 1.6],
                        epsilon=0.02,
                        cv=0.25,
                        robust=False,
                    )
                    row[name] = ((result.predict(test) - test.y) ** 2).mean() ** 0.5
                for name, options in SELECTORS.items():
                    row[name] = set(rs.select("y ~ .", train, name, **options).selected) == {
                        "x2",
                        "x3",
                        "x4",
                    }
                yield row


def main():
    given = arguments(__doc__, repeats=20)
    means = pd.DataFrame(trials(given.repeats)).groupby(["reading", "noise"]).mean()
    figure, axes = plt.subplots(1, 4, figsize=(14, 3.6), layout="constrained")
    panels = iter(axes)
    for reading in ("on y alone", "on every node"):
        for name, columns in (("Test RMSE", SETS), ("Share with exactly the parents", SELECTORS)):
            table = means.loc[reading, list(columns)]
            show(f"{name}, noise {reading}", table.T)
            table.plot(ax=next(panels), marker=".", xlabel=f"Noise {reading}", ylabel=name)
    save(figure, given.figures / "causal.png")


if __name__ == "__main__":
    main()
