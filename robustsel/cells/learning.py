"""Learns the cell model: wrong cells are corrected or left out, and it is fitted again."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..core.scales import MAD_TO_SD, root_mean_square
from .batches import large_batches
from .causes import FACTOR_WEIGHTS, FACTORS, OTHER, SWAP, TOTAL, BadCells, Habits, totals
from .codes import scale_codes
from .joint import JointNormal, learning_rows
from .marginals import Marginals
from .model import MISTAKES, MOST_SCORE, SUSPECT, CellModel, OddCells
from .noise import learn_any_size, learn_noise, log_total, row_spread

FEWEST_ROWS = 15  # fewer say too little about what is usual
# The prior chance of each mistake in a cell, before the table has shown any.
OTHER_RATE, CODE_RATE, SWAP_RATE, FACTOR_RATE = 3e-4, 3e-3, 1e-4, 1e-4
BATCH_PRICE = 9.0  # in log likelihood, of a mistake that recurs in one column
BATCH_ROW_PRICE = 0.3  # the same for each of its rows
BATCH_VALUES = 4  # the fewest distinct values in a batch
ERROR_PRICE = 0.5  # the same for each error, so that a long tail is preferred
RIDDLED = 0.01  # the share of wrong cells at which that preference has turned round
FAR = 3.7  # the score from which a cell teaches nothing until it has been cleared
MASKING_SHARE = 0.02  # of a column's cells, from which wrong ones hide each other
ROW_DF = 6.0  # the degrees of freedom of the multivariate t that a sound row follows
_BATCH_RATES = np.array([0.003, 0.01, 0.03, 0.1, 0.25, 0.4])
_QUICK_ROWS = 500
_TURNS, _FIRST_REACH = 4, 0.6


def learn_cells(
    X: np.ndarray, judged: np.ndarray, unused: int | None = None, quick: range | None = None
) -> tuple[CellModel | None, BadCells]:
    """The model of the `judged` columns of X, if the rows are enough; and their bad cells.

    The column `unused` helps to judge the others, but has no part in their expected values. A
    quick model learns from fewer rows, and only takes the turns that are in `quick`. Turn 0 is the
    one that finds batches. A quick model may take a group that other columns predict for a batch,
    since the fit that asks for it can see whether the responses follow that group.
    """
    if len(X) < FEWEST_ROWS or not judged.any():
        return None, BadCells.none()
    rows, columns = totals(X, judged)
    coded = scale_codes(X, judged)
    some = X[taught := np.setdiff1d(learning_rows(len(X)), rows)]
    some[np.isinf(some) | coded[taught]] = np.nan
    turns = quick or range(_TURNS)
    if quick:
        some = some[:: -(-len(some) // _QUICK_ROWS)]
    cells = BadCells.none()
    for turn in turns:
        teaching = some
        if turn == 0:
            teaching = np.where(large_batches(some, judged, bool(quick)), np.nan, some)
        model = _fitted(teaching, judged, cells, turn)
        odd, before = model.odd_cells(some), len(cells.rows)
        model = replace(model, rates=_rates(model, odd, some))
        if turn == turns[-1]:
            break
        cells = model.verdicts(some, odd)
        if turn == 0:  # so narrow a model takes any long tail for errors
            cells = cells.take(cells.cause != OTHER)
            if quick and not (len(cells.rows) or coded.any()):
                return model, cells
        elif len(cells.rows) == before and (turn > 1 or not before):
            break
    if coded.any():
        model = replace(model, codes=np.unique(np.c_[np.nonzero(coded)[1], X[coded]], axis=0))
    cells = model.cells(X, unused)
    if len(rows):
        others = cells.take(~np.isin(cells.rows, rows))
        cells = model.sure(X, (rows, columns), TOTAL, unused).plus(others).worst_first()
    return model, cells


def _fitted(X: np.ndarray, judged: np.ndarray, cells: BadCells, turn: int) -> CellModel:
    """Fit one turn's model, with the wrong `cells` corrected or left out.

    The first turn only looks at each column's inner half, so that a batch cannot hide.
    """
    X, wrong, named = X.copy(), np.zeros(X.shape, bool), cells.cause != OTHER
    X[cells.rows[named], cells.columns[named]] = cells.corrected[named]
    wrong[cells.rows, cells.columns] = np.isnan(cells.corrected)
    habits = Habits.of(np.where(wrong, np.nan, X))
    impossible = habits.rules_out(X) & judged
    usual = np.where(impossible, np.nan, X)
    marginals = Marginals.of(usual, 1 if turn else _FIRST_REACH, judged & ~(usual <= 0).any(axis=0))
    Z, exempt, judged = marginals.scores(X), marginals.common == X, judged & marginals.varied
    if turn < 2:
        wrong |= (np.abs(Z) > FAR) & ~exempt
    hidden = np.isnan(Z) | (wrong | impossible) & judged

    joint, gaps, spread = _joint_model(Z, hidden)
    if turn < 2 and (masking := _masking(np.where(hidden | exempt | ~judged, 0, gaps))).any():
        joint, gaps, spread = _joint_model(Z, hidden | masking)
    # In a table that is riddled with errors, a far cell is likelier one more than part of a tail.
    riddled = min(np.sum(cells.cause == OTHER) / (len(X) * judged.sum() + 1) / RIDDLED, 1) ** 2
    price = ERROR_PRICE * (1 - 2 * riddled)
    beside = learn_noise(np.where(exempt, np.nan, gaps / spread), 0.05, price)
    alone = learn_noise(np.where(exempt, np.nan, Z), 0.9, price)
    if turn == 0:  # the longest tails would explain a batch too
        alone[1], beside[1] = alone[1].clip(3), beside[1].clip(3)

    sound = np.where(hidden, marginals.values(np.zeros(len(judged)), np.arange(len(judged))), X)
    sd = root_mean_square(sound - sound.mean(axis=0), np.full(len(X), 1 / len(X)))
    rates = np.outer(np.r_[OTHER_RATE, CODE_RATE, FACTOR_RATE * FACTOR_WEIGHTS], np.ones(len(sd)))
    # Errors in the other columns make them likelier in this one too.
    shares = beside[2].mean(axis=0)
    rates[0] += (shares + np.average(shares, weights=judged + 1e-300)) / 4
    swap_rate = SWAP_RATE + max(int(np.sum(cells.cause == SWAP)) - 2, 0) / X.size
    rows, columns = cells.rows[~named], cells.columns[~named]
    any_size = learn_any_size(gaps[rows, columns] * joint.gap_sd[columns])
    noise = beside[:2], alone[:2]
    return CellModel(
        marginals, habits, joint, judged, sd, *noise, rates, swap_rate, any_size, ROW_DF
    )


def _joint_model(Z: np.ndarray, hidden: np.ndarray) -> tuple[JointNormal, np.ndarray, np.ndarray]:
    """Fit the joint model. Also returns each cell's gap from its row in sds, and `row_spread`."""
    joint = JointNormal.fit(Z.clip(-MOST_SCORE, MOST_SCORE), hidden, 3)
    filled = joint.fill(Z, hidden)[0].clip(-MOST_SCORE, MOST_SCORE)
    own, seen = joint.gaps(filled) / joint.gap_sd, ~hidden
    others = seen.sum(axis=1, keepdims=True) - seen
    spread = row_spread(joint.distances(filled) - own**2, others, ROW_DF)
    return joint, own + (Z - filled) / joint.gap_sd, spread


def _masking(gaps: np.ndarray) -> np.ndarray:
    """Find cells that are in range but far from their rows, if so many would loosen the model."""
    sizes = np.abs(gaps)
    sizes /= MAD_TO_SD * np.median(sizes, axis=0) + 0.1
    odd = (sizes > SUSPECT) & (sizes == sizes.max(axis=1, keepdims=True))
    return np.asarray(odd & (odd.sum(axis=0) > 3 + MASKING_SHARE * len(gaps)))


def _rates(model: CellModel, odd: OddCells, X: np.ndarray) -> np.ndarray:
    """Update the prior rates: a mistake that recurs in the table is likelier in other cells too."""
    rates, cells = model.rates, len(X) * max(model.judged.sum(), 1)
    causes = np.eye(MISTAKES.max() + 1)[MISTAKES]
    for _ in range(2):
        counts = _by_column(odd, softmax(odd.accounts(rates), axis=1)[:, 1:] @ causes, X)
        # No column counts for more than a few, or one batch would raise the others' rates.
        others = np.maximum(np.minimum(counts, 3).sum(axis=0) - 1, 0)[MISTAKES] * (
            MISTAKES != OTHER
        )
        rates = model.rates + (others / np.bincount(MISTAKES)[MISTAKES] / cells)[:, None]
    return np.asarray(rates + _batch_rates(odd, rates, X))


def _by_column(odd: OddCells, values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Sum the `values` of the `odd` cells, along their first axis, within each column of X."""
    order, sums = odd.at[1].argsort(), np.zeros((X.shape[1], *values.shape[1:]))
    columns, starts = np.unique(odd.at[1][order], return_index=True)
    sums[columns] = np.add.reduceat(values[order], starts)
    return sums


def _batch_rates(odd: OddCells, rates: np.ndarray, X: np.ndarray) -> np.ndarray:
    """(mistakes, columns), where one mistake explains many cells better than a long tail does."""
    rows, apart = len(X), log_total(odd.accounts(rates))[:, None]
    ratios = np.exp(np.minimum(np.column_stack([odd.tail, odd.mistakes[:, 1:]]) - apart, 50))
    each = np.log(1 + ratios[:, :, None] * (_BATCH_RATES / (1 - _BATCH_RATES)))
    gains = _by_column(odd, each, X) + rows * np.log1p(-_BATCH_RATES)
    gains -= gains[:, :1].max(axis=2, keepdims=True).clip(0)
    gains -= BATCH_PRICE + BATCH_ROW_PRICE * rows * _BATCH_RATES
    best = gains.max(axis=2)
    # Rows that share a few values are levels of their column. Measurements in another unit vary.
    shares, values = _BATCH_RATES[gains.argmax(axis=2)], X[odd.at]
    for j, k in np.argwhere(best[:, 2:] > 0) + [0, 2]:
        members = (odd.at[1] == j) & (ratios[:, k] * shares[j, k] > 1)
        best[j, k] *= len(np.unique(values[members])) >= BATCH_VALUES
    for side in (FACTORS < 1, FACTORS > 1):  # of factors that are nearly alike, one is enough
        own = np.where(side, best[:, 2:], -np.inf)
        best[:, 2:][side & (own < own.max(axis=1, keepdims=True))] = 0
    return np.where(best > 0, shares, 0).T
