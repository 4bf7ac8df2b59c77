"""Classes, counts and amounts: speed against glmnet, and deviance on real tables."""

from functools import partial

import numpy as np
import pandas as pd
from family_tables import TABLES, deviance, family_table, held_out_means
from harness import arrays, at_most, in_r, in_turns, seconds
from outcomes import fit_outcome, outcome_table
from responses import simulated

import robustsel as rs
from robustsel.families import FAMILIES


def bench_paths():
    """glmnet runs at the loosest tolerance whose objective is within 1e-6 of ours throughout."""
    for family in ("binomial", "poisson"):
        X, y = arrays(simulated(family, 10_000, 200)[0])
        X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
        lams = np.abs(X.T @ y).max() / len(y) * np.geomspace(1, 1e-4, 100)

        def objective(B, family=family, X=X, y=y, lams=lams):
            fit = [FAMILIES[family].deviance(y, b[0] + X @ b[1:]).mean() / 2 for b in B]
            return fit + lams * np.abs(B[:, 1:]).sum(axis=1)

        def ours(family=family, X=X, y=y, lams=lams):
            return rs.Lasso(y, X, family=family).fit(lam=lams)

        reached = objective(ours().path.to_numpy())
        for digits in range(7, 12):
            call = f'glmnet(x, y, "{family}", lambda = lams, thresh = 1e-{digits})'
            theirs, B = in_r("glmnet", call, X, y, lams, 5, "as.matrix(coef(fit))")
            gap = objective(B.reshape(len(lams), -1)) / reached - 1
            if gap.max() <= 1e-6:
                break
        yield at_most(f"{family} path / glmnet at 1e-{digits}", seconds(ours), theirs, 1)
        yield (
            gap.min() >= -1e-6,
            f"  its objective is {gap.min():.1e} to {gap.max():.1e} above ours",
        )


def bench_default():
    for family in ("binomial", "poisson"):
        data = simulated(family, 10_000, 200, "leverage")[0]
        peer = partial(
            in_r, "glmnet", f'cv.glmnet(x, y, family = "{family}")', *arrays(data), (), 1
        )
        ours = partial(seconds, partial(rs.fit, "y ~ .", data, family=family), 1)
        times = in_turns(ours, lambda peer=peer: peer()[0], rounds=3)
        yield at_most(f"{family} default / cv.glmnet, 10,000 x 200", *times, 1)


def bench_classes_and_times():
    for kind, response in (("multinomial", "y"), ("cox", "cbind(time = abs(y), status = y > 0)")):
        data = pd.get_dummies(outcome_table(kind, 5_000, 98), columns=["g"], drop_first=True)
        y = data.y * (2 * data.event - 1) if kind == "cox" else pd.factorize(data.y)[0]
        X = data.filter(regex="^[xg]").to_numpy(float)
        peer = partial(in_r, "glmnet", f'cv.glmnet(x, {response}, family = "{kind}")', X, y, (), 1)
        ours = partial(seconds, partial(fit_outcome, kind, data), 1)
        times = in_turns(ours, lambda peer=peer: peer()[0], rounds=3)
        yield at_most(f"{kind} default / cv.glmnet, 5,000 x 100", *times, 0.5)


def bench_real_families():
    """Held-out deviance over that of a plain GLM trained on the untouched rows."""

    def ours(train, family):
        return rs.fit("y ~ .", train, family=family).predict

    def glm(train, family):
        """The same fit as statsmodels', whose iterations break down on some spoiled tables."""
        return rs.fit("y ~ .", train, "lasso", family=family, lam=0).predict

    plain = {name: deviance(name, held_out_means(name, "untouched", glm)) for name in TABLES}
    for kind in ("untouched", "responses", "leverage"):
        for label, fit in (("GLM", glm), ("AWLASSO", ours)):
            means = {name: held_out_means(name, kind, fit) for name in TABLES}
            ratios = pd.Series({name: deviance(name, means[name]) / plain[name] for name in TABLES})
            mean, worst = np.exp(np.log(ratios).mean()), ratios.nlargest(3).round(2).to_dict()
            totals = pd.Series(
                {k: abs(means[k].mean() / family_table(k).y.mean() - 1) for k in means}
            )
            yield (
                label == "GLM" or mean <= (1.02 if kind == "untouched" else 1.07),
                f"{kind}, {label}: geometric mean {mean:.3f}, median {ratios.median():.3f}, "
                f"{(ratios > 1.1).sum()} above 1.1, worst {worst}; totals off by a median of "
                f"{totals.median():.1%}, and by over 5% in {(totals > 0.05).sum()}",
            )
