"""Meng (2017): attribute-weighted bagging of SVRs."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import arguments, libsvm, save, show

import robustsel as rs

WEIGHTINGS = ("svr", "pca", "uniform")


def held_out_mse(data, weighting, size, members, repeats, settings):
    """The 10-fold error of the first member, the first two, ..., averaged over seeds."""
    options = {"weighting": weighting, "subset_size": size, "n_estimators": members, "cv": 10}
    fits = (
        rs.fit("y ~ .", data, "bagged_svr", seed=seed, robust=False, **options, **settings)
        for seed in range(repeats)
    )
    return np.mean([fit._fit.by_members**2 for fit in fits], axis=0)


def main():
    given = arguments(__doc__, repeats=5)
    figure, axes = plt.subplots(2, 3, figsize=(14, 7), layout="constrained")
    # The paper's figures for housing come from its last 337 rows.
    for (name, first), row in zip((("housing_scale", 169), ("eunite2001", 0)), axes):
        data = libsvm(given.data / name)[first:]
        p = data.shape[1] - 1
        settings = {"C": 1, "gamma": 1 / p, "epsilon": 0.1, "standardize": False}
        svr, pca = (
            100
            * rs.fit(
                "y ~ .", data, "bagged_svr", weighting=w, subset_size=1, robust=False, **settings
            ).feature_weights
            for w in ("svr", "pca")
        )
        print(
            f"\n{name}: top three {svr.nlargest(3).sum():.2f}%, bottom three "
            f"{svr.nsmallest(3).sum():.4f}%, "
            f"first component {pca.iloc[0]:.2f}%, components after the fifth "
            f"{pca.iloc[5:].sum():.2f}%"
        )
        svr.plot.bar(ax=row[0], title=name, ylabel="SVR weight, %")
        sizes, tuned = range(1, p + 1), rs.fit("y ~ .", data, "svr", robust=False).hyperparameters
        # As a list, gamma is raised for each member, as a tuned one is.
        for label, values in (
            ("LIBSVM's defaults", settings),
            ("tuned", tuned | {"gamma": [tuned["gamma"]]}),
        ):
            error = partial(held_out_mse, data, repeats=given.repeats, settings=values)
            by_size = pd.DataFrame(
                {w: [error(w, k, 20)[-1] for k in sizes] for w in WEIGHTINGS}, sizes
            )
            by_members = pd.DataFrame({w: error(w, p // 2, 100) for w in WEIGHTINGS}, range(1, 101))
            show(f"{label}: MSE by subset size, 20 members", by_size.T)
            show(
                f"{label}: MSE by members, subsets of {p // 2}",
                by_members.loc[[1, 5, 20, 50, 100]].T,
            )
        by_size.plot(
            ax=row[1], marker=".", logy=True, xlabel="Subset size", ylabel="10-fold MSE, tuned"
        )
        by_members.plot(
            ax=row[2],
            logx=True,
            xlabel=f"Members, subsets of {p // 2}",
            ylabel="10-fold MSE, tuned",
        )
        methods = {"one SVR": {"method": "svr", "robust": False}} | {
            w: {"method": "bagged_svr", "weighting": w, "robust": False} for w in WEIGHTINGS
        }
        show(
            "MSE with everything tuned",
            rs.compare("y ~ .", data, methods, cv=10).table[["rmse"]].T ** 2,
        )
    save(figure, given.figures / "bagging.png")


if __name__ == "__main__":
    main()
