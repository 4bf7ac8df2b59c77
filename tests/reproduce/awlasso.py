"""Guo, Wang and Su (2019): AWLASSO against LASSO, LAD-LASSO and sparse LTS."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import arguments, libsvm, save, show

import robustsel as rs

METHODS = {
    "LASSO": {"method": "lasso"},
    "LAD-LASSO": {"method": "lad_lasso"},
    "sparse LTS": {"method": "sparse_lts", "trim": 0.5},
    "AWLASSO paper": {"schedule": "paper"},
    "AWLASSO scaled": {},
}
SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.5)
PAPER_LAMBDAS = np.array([1, 3, 10, 25, 50, 100, 200])
MEASURES = ("MSE1", "MSE2", "MSE3", "zeros")


def measure(params, made, test):
    """Distances to the true and the false slopes, clean test error, and true zeros found."""
    slopes = params[made.coef.index]
    resid = test.y - params["Intercept"] - test[slopes.index] @ slopes
    values = (
        ((slopes - made.coef) ** 2).sum(),
        ((slopes - made.false_coef) ** 2).sum(),
        (resid**2).mean(),
        ((slopes == 0) & (made.coef == 0)).sum(),
    )
    return dict(zip(MEASURES, values))


def against_contamination(n, p, kind, repeats):
    test = rs.datasets.contaminated(1_000, p, 0, seed=10**6).data
    for share in SHARES:
        for seed in range(repeats):
            made = rs.datasets.contaminated(n, p, share, kind, seed=seed)
            for name, options in METHODS.items():
                params = rs.fit("y ~ .", made.data, **options).params
                yield {"method": name, "share": share, **measure(params, made, test)}


def against_lambda(n, p, kind, repeats):
    """At 20% outliers. The paper sums its losses, so its lambda is 2 n lam, or n lam for LAD."""
    test = rs.datasets.contaminated(1_000, p, 0, seed=10**6).data
    for seed in range(repeats):
        made = rs.datasets.contaminated(n, p, 0.2, kind, seed=seed)
        for name, options in METHODS.items():
            lams = PAPER_LAMBDAS / (n if name == "LAD-LASSO" else 2 * n)
            path = rs.fit("y ~ .", made.data, lam=lams, standardize=False, **options).path
            for lam, (_, params) in zip(PAPER_LAMBDAS[::-1], path.iterrows()):
                yield {"method": name, "lambda": lam, **measure(params, made, test)}


def on_real_data(data, repeats):
    """Train on two thirds. Planted rows follow the opposite of the least-squares fit, shifted."""
    X = np.c_[np.ones(len(data)), data.drop(columns="y")]
    false = 2 * data.y.mean() - X @ np.linalg.lstsq(X, data.y)[0] + 4 * data.y.std()
    for share in SHARES:
        for seed in range(repeats):
            order = np.random.default_rng(seed).permutation(len(data))
            train, test = (
                data.loc[order[: 2 * len(data) // 3]],
                data.loc[order[2 * len(data) // 3 :]],
            )
            bad = train.index[: round(share * len(train))]
            train.loc[bad, "y"] = false[bad]
            for name, options in METHODS.items():
                result = rs.fit("y ~ .", train, **options)
                error = ((result.predict(test) - test.y) ** 2).mean() / data.y.var()
                yield {
                    "method": name,
                    "share": share,
                    "MSE3 / var(y)": error,
                    "zeros": X.shape[1] - 1 - len(result.selected),
                }


def main():
    given = arguments(__doc__, repeats=20)
    figure, axes = plt.subplots(3, 4, figsize=(14, 9), layout="constrained")
    panels = iter(axes.flat)

    def report(title, rows, across, plotted):
        means = pd.DataFrame(rows).groupby(["method", across]).mean()
        for name in means:
            show(f"{title}: {name}", means[name].unstack().loc[list(METHODS)])
        ax = next(panels)
        table = means[plotted].unstack("method")[list(METHODS)]
        table.plot(ax=ax, logy=True, logx=across == "lambda", marker=".", legend=False)
        ax.set(title=title, ylabel=plotted)

    for across, study in (("share", against_contamination), ("lambda", against_lambda)):
        for n, p, repeats in ((200, 8, given.repeats), (100, 200, max(given.repeats // 4, 1))):
            for kind in ("vertical", "leverage"):
                report(f"{n} x {p}, {kind}", study(n, p, kind, repeats), across, "MSE1")
    for name in ("eunite2001", "housing_scale", "mpg_scale", "triazines"):
        rows = on_real_data(libsvm(given.data / name), max(given.repeats // 4, 1))
        report(name, rows, "share", "MSE3 / var(y)")
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    save(figure, given.figures / "awlasso.png")


if __name__ == "__main__":
    main()
