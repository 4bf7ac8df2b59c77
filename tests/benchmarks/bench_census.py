"""How often the default leaves a sound table alone, and whether it still finds errors."""

import warnings

import numpy as np
import pandas as pd
from census import (
    census,
    clustered,
    coded,
    converted,
    converted_cells,
    detached,
    displaced,
    drifted,
    family_of,
    moved,
    negated_cells,
    padded,
    rescaled,
    shifted,
    slipped_cells,
    strayed,
    subtotalled,
    swapped_cells,
    twinned,
    with_far_level,
    with_nested_column,
    with_product,
    with_step,
    with_turning_effect,
)
from harness import arrays, in_r
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustsel as rs


def _fit(data, method="awlasso", **options):
    with warnings.catch_warnings(action="ignore"):
        return rs.fit("y ~ .", data, method, **options)


def _share(name, values, limit, most):
    share = np.mean(np.array(values) > limit)
    return share <= most, f"{name}: {share:.1%} of {len(values)} tables (at most {most:.1%})"


def bench_untouched():
    for method, every in (("awlasso", 1), ("gam", 3), ("bagged_svr", 6)):
        flagged = [len(_fit(data, method).outliers) / len(data) for data in census(0, every)]
        yield _share(f"{method}: over 10% of the rows flagged", flagged, 0.1, 0.04)
        yield _share(f"{method}: over 20%", flagged, 0.2, 0.015)


def bench_irrelevant_columns():
    tables = [padded(data, seed) for seed, data in enumerate(census())]
    flagged = [len(_fit(data).outliers) / len(data) for data in tables]
    yield _share("20 irrelevant columns: over 10% of the rows flagged", flagged, 0.1, 0.05)
    for spoil, least, most in ((shifted, 0.93, 0.05), (moved, 0.78, 0.08)):
        found, sound = [], []
        for seed, data in enumerate(census()):
            data, wrong = spoil(data, seed)
            flagged = data.index.isin(_fit(padded(data, seed)).outliers)
            found += [flagged[wrong].mean()] if wrong.any() else []
            sound.append(flagged[~wrong].mean())
        share = np.mean(found)
        yield share >= least, f"{spoil.__name__} rows found: {share:.3f} (at least {least})"
        yield _share("over 10% of the sound rows flagged beside them", sound, 0.1, most)


def bench_lmrob():
    """A row counts as flagged as in lmrob's summary: its weight is below 0.1 over the rows."""
    call = "tryCatch(suppressWarnings(lmrob(y ~ x)), error = function(e) NULL)"
    share = "if (is.null(fit)) NA else mean(fit$rweights < 0.1 / length(y))"
    tables = (pd.get_dummies(data, drop_first=True).astype(float) for data in census())
    flagged = [in_r("robustbase", call, *arrays(data), (), 1, share)[1][0] for data in tables]
    for limit in (0.1, 0.2):
        yield _share(f"lmrob: over {limit:.0%} flagged", pd.Series(flagged).dropna(), limit, 1)


def bench_untouched_families():
    flagged, off = [], []
    for data in census():
        if family := family_of(data.y):
            result = _fit(data, family=family)
            flagged.append(len(result.outliers) / len(data))
            off.append(abs(np.log(result.fittedvalues.sum() / data.y.sum())))
    yield _share("Poisson or gamma: over 10% of the rows flagged", flagged, 0.1, 0.025)
    yield _share("their total off by over a quarter", off, np.log(1.25), 0.03)


CURVES = "bs({a}, df=5) + bs({b}, df=5)", "poly({a}, 3) + poly({b}, 3)"
CURVES += "cr({a}, df=5) + {b}", "te(cr({a}, df=3), cr({b}, df=3))"


def bench_curved_formulas():
    """The two strongest numbers of each larger table enter as curves."""
    for curves in CURVES:
        flagged, found = [], []
        for seed, data in enumerate(census()):
            numbers = data.select_dtypes("number").drop(columns="y")
            links = numbers.loc[:, numbers.nunique() > 20].corrwith(data.y, method="spearman")
            if len(data) < 80 or len(links) < 2:
                continue
            a, b = links.abs().nlargest(2).index
            formula, (spoiled, wrong) = (
                f"y ~ . - {a} - {b} + " + curves.format(a=a, b=b),
                moved(data, seed),
            )
            with warnings.catch_warnings(action="ignore"):
                flagged.append(len(rs.fit(formula, data).outliers) / len(data))
                found.append(data.index[wrong].isin(rs.fit(formula, spoiled).outliers).mean())
        yield _share(f"{curves}: over 10% of the rows flagged", flagged, 0.1, 0.04)
        yield np.mean(found) >= 0.8, f"moved rows found: {np.mean(found):.3f} (at least 0.8)"


def _log_loss(chances, y):
    chances = np.asarray(chances, float)
    chances = np.c_[1 - chances, chances] if chances.ndim == 1 else chances
    return -np.log(chances[np.arange(len(y)), y].clip(0.005)).mean()


def _in_classes(count):
    """Training and test halves of each larger table, with its response cut into equal classes."""
    for data in census():
        y = np.ceil(count * data.y.rank(pct=True)).astype(int) - 1
        if len(data) >= 120 and data.y.nunique() > 10 and np.bincount(y, None, count).min() >= 20:
            data = pd.get_dummies(data, drop_first=True, dtype=float).assign(y=y)
            yield data[::2], data[1::2]


def bench_classes():
    logistic = LogisticRegressionCV(Cs=8, cv=4, scoring="neg_log_loss", max_iter=300)
    peer = make_pipeline(StandardScaler(), logistic)
    for count, fits in (
        (2, [("awlasso", "binomial"), ("gam", "binomial")]),
        (3, [("awlasso", "multinomial"), ("awlasso", "ordinal")]),
    ):
        losses = []
        for train, test in _in_classes(count):
            with warnings.catch_warnings(action="ignore"):
                peer.fit(train.drop(columns="y"), train.y)
                found = [_fit(train, method, family=own).predict(test) for method, own in fits]
            found.append(peer.predict_proba(test.drop(columns="y")))
            losses.append([_log_loss(chances, test.y) for chances in found])
        *ours, theirs = np.mean(losses, axis=0)
        for fit, loss in zip(fits, ours):
            line = (
                f"{', '.join(fit)}: log loss over ridge logistic regression's, {loss / theirs:.3f}"
            )
            yield loss <= theirs, f"{line} in {len(losses)} tables (at most 1)"


def bench_spoiled_rows():
    targets = {shifted: 0.93, clustered: 0.8, coded: 0.8, displaced: 0.5, detached: 0.75}
    targets |= {rescaled: 0.75, converted: 0.5, subtotalled: 0.9, twinned: 0.75}
    targets |= {moved: 0.8, drifted: 0.75}
    targets |= {slipped_cells: 0.65, negated_cells: 0.8, converted_cells: 0.45, swapped_cells: 0.5}
    for spoil, least in targets.items():
        found = []
        for seed, data in enumerate(census(0, 2)):
            data, wrong = spoil(data, seed)
            if wrong.any():
                found.append(data.index.isin(_fit(data).outliers)[wrong].mean())
        share = np.mean(found)
        yield share >= least, f"{spoil.__name__} rows found: {share:.3f} (at least {least})"


def bench_awkward_sound_columns():
    limits = {with_far_level: 0.06, with_turning_effect: 0.12, with_step: 0.12}
    limits |= {with_product: 0.03, with_nested_column: 0.08}
    for add, most in limits.items():
        tables = [add(data, seed) for seed, data in enumerate(census(1))]
        share = np.mean([len(_fit(data).outliers) > len(data) / 10 for data in tables])
        yield share <= most, f"{add.__name__}: over 10% flagged in {share:.1%} (at most {most:.0%})"


def _in_single_precision(data):
    floats = data.select_dtypes(float)
    return data.astype(dict.fromkeys(floats.columns[floats.abs().max() < 1e30], np.float32))


def _with_a_copy(data):
    return data.join(2.2 * data.drop(columns="y").select_dtypes("number").iloc[:, :1], rsuffix="_")


def _reversed(data):
    return data.iloc[::-1, ::-1]


def bench_storage():
    tables = census(1)
    flagged = [set(_fit(data).outliers) for data in tables]
    for store in (_in_single_precision, _with_a_copy, _reversed):
        share = np.mean([set(_fit(store(d)).outliers) != own for d, own in zip(tables, flagged)])
        yield share <= 0.01, f"{store.__name__}: other flags in {share:.1%} (at most 1%)"


def bench_zeros():
    untouched, planted = [], []
    for seed, data in enumerate(census()):
        untouched.append(len(_fit(data).cells.query("value == 0 and cause == 'code'")))
        data, wrong = slipped_cells(data, seed, (0,))
        if wrong.any():
            planted.append(data.index[wrong].isin(_fit(data).cells.query("value == 0").row).mean())
    yield _share("a zero is called a code", untouched, 0, 0.08)
    yield np.mean(planted) >= 0.9, f"planted zeros listed: {np.mean(planted):.3f} (at least 0.9)"


def bench_suspects():
    right = []
    for seed, sound in enumerate(census()):
        data, wrong = detached(sound, seed)
        if wrong.any():
            numbers = sound.select_dtypes("number")
            column = numbers.ne(data[numbers.columns]).any().idxmax()
            result = _fit(data)
            suspects = result.diagnostics().suspect[wrong & data.index.isin(result.outliers)]
            right += [(suspects == column).mean()] * bool(len(suspects))
    share = np.mean(right)
    yield share >= 0.9, f"flagged detached rows that name their column: {share:.3f} (at least 0.9)"


def bench_one_stray_response():
    spoiled = (strayed(data, seed) for seed, data in enumerate(census()))
    found = np.mean([data.index[wrong][0] in _fit(data).outliers for data, wrong in spoiled])
    yield found >= 0.97, f"one response 12 sds off: found in {found:.1%} (at least 97%)"
