"""The cell model: a cell is sound, or the result of a known mistake, or anything.

A sound cell follows a t about what the rest of its row implies. If a value was multiplied by c, its
density is that of ``x / c`` over ``|c|``. That is sharper than the flat density of anything, and it
gives the correction.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from .causes import CODE, FACTOR_CAUSES, FACTORS, NEAR_ZERO, OTHER, SWAP, UNIT, BadCells, Habits
from .joint import JointNormal, row_blocks
from .marginals import Marginals
from .noise import log_anything, log_t, log_total, row_spread

ODD = 2.3  # in sds: the gap from which a cell's causes are weighed at all
SUSPECT = 3.0  # in sds: the gap from which a cell may have misled its neighbours
LEAST_GAP = 1.5  # in the column's sd; or in the cell's own, if its cause is known. Less is no news
EXTRAPOLATION = 0.15  # the share of a far prediction that is added to its doubt
LOOSE_ROWS = 0.003  # the share of the cells that follow their column alone, and not their row
IMPOSSIBLE = 8.0  # the least score of a code, or of a value below its column's floor
MOST_SCORE = 8.0  # beyond which a cell says no more about the rest of its row
# The odds for a mistake whose undoing gives a value the rounding of its column. A conversion or a
# slip of the keys does that, but some sound values have a digit more or less too.
EXACT_UNIT, EXACT_DECIMAL, EXACT_ZEROS = 100.0, 10.0, 3.0
ONE_DIGIT = 0.02  # the chance that a mistaken value was then rounded to a dozen steps or fewer
RARE_CODE = 0.1  # the prior odds of nines, or of a zero next to the values, against another code
MISTAKES = np.r_[OTHER, CODE, FACTOR_CAUSES]  # the cause of each account in `OddCells.mistakes`
_LEAST_DOUBT = 1e-4  # for each column, from which a cell is tried in a swap
_PASSES, _MOST_PARTNERS, _USUAL_SCORE = 5, 60, 4.0

Places = tuple[np.ndarray, np.ndarray]  # rows and columns


@dataclass(frozen=True)
class OddCells:
    """Some cells, and their log likelihood under each account of them."""

    at: Places
    sound: np.ndarray  # (cells,)
    tail: np.ndarray  # (cells,), as part of a very long tail. A batch must do better than that
    mistakes: np.ndarray  # (cells, 2 + factors): anything, a code, and then each of FACTORS

    def accounts(self, rates: np.ndarray) -> np.ndarray:
        """(cells, 1 + mistakes), with their log priors. The first is that the cell is sound."""
        return np.column_stack([self.sound, self.mistakes + np.log(rates.T[self.at[1]])])


@dataclass(frozen=True)
class CellModel:
    """Judges the cells of any rows. The last axis of its arrays is the columns."""

    marginals: Marginals
    habits: Habits
    joint: JointNormal
    judged: np.ndarray  # the others are only context
    sd: np.ndarray  # of the sound values
    # (2, 2, columns): the scale and the degrees of freedom of a t, each below and above its centre.
    beside: np.ndarray  # for a score given its row, in the joint model's sds
    alone: np.ndarray  # for a score by itself
    rates: np.ndarray  # (mistakes, columns), the prior chance of each of MISTAKES
    swap_rate: float
    any_size: float  # the share of the arbitrary errors that are of no typical size
    row_df: float  # the degrees of freedom of a whole row's t
    codes: np.ndarray | None = None  # (k, 2): a column, and a code that recurs beside its scale

    def cells(self, X: np.ndarray, unused: int | None = None) -> BadCells:
        """Find the bad cells of X, worst first. X may have blanks.

        The column `unused` has no part in the expected values.
        """
        found, plain = [], X
        if self.codes is not None:
            columns = self.codes[:, 0].astype(int)
            rows, k = np.nonzero(X[:, columns] == self.codes[:, 1])
            found.append(self.sure(X, (rows, columns[k]), CODE, unused))
            plain = X.copy()
            plain[rows, columns[k]] = np.nan
        for block in row_blocks(*X.shape):
            own = self.verdicts(plain[block], self.odd_cells(plain[block]), unused)
            found.append(replace(own, rows=own.rows + block.start))
        return BadCells.none().plus(*found).worst_first()

    def sure(self, X: np.ndarray, at: Places, cause: int, unused: int | None) -> BadCells:
        """Describe cells that are known to have this `cause`, which gives no correction."""
        count = len(at[0])
        return self.described(X, at, np.full(count, cause), np.full(count, np.nan), unused)

    def odd_cells(self, X: np.ndarray) -> OddCells:
        """Find the cells that are far from what the ordinary cells of their rows imply."""
        Z, exempt = self.marginals.scores(X), ~self.judged | (self.marginals.common == X)
        odd = self._far_from_rows(Z, exempt, self.habits.rules_out(X) & ~exempt)
        rows = np.flatnonzero(odd.any(axis=1))
        mean, sd = self._given_the_rest(Z[rows], (odd | np.isnan(Z))[rows])
        k, j = np.nonzero(odd[rows])
        return self._weighed(X[rows[k], j], (rows[k], j), mean[k, j], sd[k, j])

    def verdicts(self, X: np.ndarray, odd: OddCells, unused: int | None = None) -> BadCells:
        """Keep the odd cells that are likelier wrong than sound, and give each its cause."""
        (i, j), chances = odd.at, softmax(odd.accounts(self.rates), axis=1)
        best, wrong = chances[:, 1:].argmax(axis=1), chances[:, 0] < 0.5
        sure = (chances[:, 1:].max(axis=1) > 0.5) | (MISTAKES[best] == CODE)
        undone = self.habits.rounded(X[i, j] / np.r_[np.nan, np.nan, FACTORS][best], j)
        cause, corrected = np.where(sure, MISTAKES[best], OTHER), np.where(sure, undone, np.nan)

        (rows, columns), partners = self._swaps(X, odd.at, 1 - chances[:, 0])
        wrong &= ~np.isin(i * X.shape[1] + j, rows * X.shape[1] + columns)
        at = np.r_[i[wrong], rows], np.r_[j[wrong], columns]
        cause = np.r_[cause[wrong], np.full(len(rows), SWAP)]
        cells = self.described(X, at, cause, np.r_[corrected[wrong], X[rows, partners]], unused)
        large = np.abs(cells.values - cells.expected) > LEAST_GAP * self.sd[cells.columns]
        impossible = cells.values < self.habits.floor[cells.columns]
        # Beside several odd cells, one may only have looked wrong for want of the others.
        named = (cells.cause == SWAP) | (cells.cause != OTHER) & (cells.size > LEAST_GAP)
        return cells.take(large | impossible | named)

    def described(
        self,
        X: np.ndarray,
        at: Places,
        cause: np.ndarray,
        corrected: np.ndarray,
        unused: int | None,
    ) -> BadCells:
        """Describe the wrong cells `at` these places, with the values that their rows imply."""
        (rows, k), j, habits = np.unique(at[0], return_inverse=True), at[1], self.habits
        Z = self.marginals.scores(X[rows])
        hidden = np.isnan(Z) | (np.arange(Z.shape[1]) == unused)
        hidden[k, j] = True
        mean, sd = (values[k, j] for values in self.joint.fill(Z, hidden))
        scores = np.array([mean - sd, mean, mean + sd])
        below, expected, above = self.marginals.values(scores, j).clip(
            habits.low[j], habits.high[j]
        )
        size = np.maximum(np.abs(Z[k, j] - mean) / sd, IMPOSSIBLE * habits.rules_out(X[at], j))
        return BadCells(*at, X[at], expected, np.abs(above - below) / 2, size, cause, corrected)

    def _given_the_rest(self, Z: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the sd of each `hidden` score, given the others in its row."""
        mean, sd = self.joint.fill(Z, hidden)
        distance = self.joint.distances(mean.clip(-MOST_SCORE, MOST_SCORE))
        return mean, sd * row_spread(distance, (~hidden).sum(axis=1, keepdims=True), self.row_df)

    def _far_from_rows(self, Z: np.ndarray, exempt: np.ndarray, odd: np.ndarray) -> np.ndarray:
        """The cells that are known to be `odd`, and those that their rows do not explain."""
        joint, blank = self.joint, np.isnan(Z)
        far, unit = (np.abs(Z) > SUSPECT) & ~exempt, self.beside[0].min(axis=0) * joint.gap_sd
        # A blank that is filled from a bad cell would vouch for it.
        known = np.where(blank, joint.fill(Z, blank | far | odd)[0], Z) if blank.any() else Z
        rows, prior = np.arange(len(Z)), 2 * np.log(self.rates.sum(axis=0))
        for _ in range(_PASSES):
            part = joint.fill(known[rows], odd[rows])[0] if odd.any() else known
            gaps = joint.gaps(part)
            sizes = np.abs(gaps) / _with_extrapolation(unit, part - gaps)
            sizes *= (sizes > ODD) & ~(exempt | blank | odd)[rows]
            # One bad cell makes its neighbours look wrong too, so those wait for the next pass.
            # The blame goes to the likeliest, and so to a column that is known for its mistakes.
            blame = np.where(sizes > 0, (gaps / joint.gap_sd) ** 2 + prior, -np.inf)
            odd[rows] |= (sizes > 0) & (far[rows] | (blame == blame.max(axis=1, keepdims=True)))
            if not len(rows := rows[(sizes > SUSPECT).any(axis=1)]):
                break
        return odd

    @cached_property
    def _zero_width(self) -> np.ndarray:
        """(columns,), the lowest value of each column that runs down to zero, and otherwise 0.

        In such a column, as of rainfall or debts, a sound zero stands for any value below that.
        """
        low, count = self.habits.low, len(self.sd)
        median = self.marginals.values(np.zeros(count), np.arange(count))
        return np.where((self.habits.floor <= 0) & (low < NEAR_ZERO * median), low.clip(0), 0)

    def _is_code(self, values: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Whether each value is taken for a code, whatever the rest of its row is."""
        may_be_sound = (values == 0) & (self._zero_width[j] > 0)
        return np.asarray(self.habits.is_code(values, j) & ~may_be_sound)

    def _log_density(
        self, values: np.ndarray, j: np.ndarray, mean: np.ndarray, sd: np.ndarray
    ) -> np.ndarray:
        """The log density of sound `values` in the columns `j`.

        `mean` and `sd` describe their scores, given the rest of their rows.
        """
        habits, unlogged = self.habits, self.marginals.lacks_logarithm(values, j)
        impossible = values < habits.floor[j]
        if unlogged.any():
            # A zero that is only the next value below the others is as likely as the lowest.
            impossible |= unlogged & ((values < 0) | self._is_code(values, j))
            values = np.where(unlogged, habits.low[j], values)
        z = self.marginals.scores(values, j)
        side, own_side = (j + len(self.sd) * (z > centre) for centre in (mean, 0))
        sd = _with_extrapolation(self.beside[0].take(side) * sd, mean)
        own_sd = self.alone[0].take(own_side)
        found = np.logaddexp(
            log_t((z - mean) / sd, self.beside[1], side) - np.log(sd),
            log_t(z / own_sd, self.alone[1], own_side) - np.log(own_sd / LOOSE_ROWS),
        )
        found += self.marginals.log_slope(values, j)
        return np.where(impossible, found - 30, found)

    def _weighed(
        self, values: np.ndarray, at: Places, mean: np.ndarray, sd: np.ndarray
    ) -> OddCells:
        marginals, habits, j = self.marginals, self.habits, at[1]
        values, unit = values.clip(-1e150, 1e150), self.sd[j] + 1e-150
        undone = values[:, None] / np.r_[1, FACTORS]
        densities = self._log_density(undone, j[:, None], mean[:, None], sd[:, None])
        by_factor = densities[:, 1:] - np.log(np.abs(FACTORS))
        grid = habits.on_grid(undone, j[:, None])
        stray_digits = np.where(FACTOR_CAUSES == UNIT, EXACT_UNIT, EXACT_DECIMAL)
        exact = np.where(grid[:, :1] < 0, stray_digits, np.minimum(np.abs(FACTORS), EXACT_ZEROS))
        # Half of such values have been rounded again since, which leaves no trace.
        is_short = (grid[:, 0] > 0) & (values > 0) & (values < 12.5 * habits.step[j])
        again = np.where(is_short[:, None] & (FACTORS > 0), ONE_DIGIT, 1)
        by_factor += np.log(np.where(grid[:, 1:] == 0, 1, (again + exact * (grid[:, 1:] > 0)) / 2))
        by_factor[values == 0] = -np.inf

        gaps, slope = marginals.scores(values, j) - mean, marginals.log_slope(values, j)
        anything = log_anything(gaps, self.any_size) + slope
        # An error may be large on either scale. On a log scale, though, all that is not above zero
        # would lie in one spot.
        plain_gaps = (values - marginals.values(mean, j)) / unit
        unlogged = log_anything(plain_gaps, self.any_size) - np.log(unit)
        either = np.logaddexp(anything, unlogged) - np.log(2)
        anything = np.where(values > 0, either, np.minimum(anything, unlogged))
        # A code is one value, so its density is one over the width that a value stands for.
        # Even a zero that is the next value of its column is one, if its row is against it.
        is_code = self._is_code(values, j)
        code = np.where(is_code & (values <= 0), 0, np.log(RARE_CODE))
        width = np.maximum(habits.step[j], unit / 1e3)
        code -= np.log(np.maximum(width, self._zero_width[j] * (values == 0)))
        code[~(is_code | (values == 0) & (habits.low[j] > 0) & (plain_gaps < 0))] = -np.inf
        wide = 3 * self.beside[0, :, j].mean(axis=1) * sd
        tail = log_t(gaps / wide, np.ones(1)) + np.log(2 / wide) + slope
        return OddCells(at, densities[:, 0], tail, np.column_stack([anything, code, by_factor]))

    def _swaps(self, X: np.ndarray, at: Places, doubt: np.ndarray) -> tuple[Places, np.ndarray]:
        """The cells that have changed places with another in their row, and that one's column.

        Both are among the odd ones `at` these places, unless one is wrong in any case. `doubt` is
        the probability of that.
        """
        is_odd = np.zeros(X.shape, bool)
        is_odd[at] = True
        # Among many columns, most rows have two odd cells by chance, and a swap needs more.
        wrong, suspect = doubt > 0.5, doubt > _LEAST_DOUBT * X.shape[1]
        tried = wrong | suspect & (is_odd.sum(axis=1) > 1)[at[0]]
        (i, j), wrong = np.array(at)[:, tried], wrong[tried]
        judged, scores = np.flatnonzero(self.judged), self.marginals.scores
        starts = (judged.searchsorted(j) - _MOST_PARTNERS // 2).clip(
            0, max(len(judged) - _MOST_PARTNERS, 0)
        )
        others = judged[starts[:, None] + np.arange(min(len(judged), _MOST_PARTNERS))]
        own, theirs = X[i, j][:, None], X[i[:, None], others]
        moved = np.abs(scores(own, others))
        usual = np.maximum(np.abs(scores(theirs, j[:, None])), moved)
        possible = (usual < _USUAL_SCORE) & (own != theirs)
        # A partner that looks sound is only worth a try if the wrong value suits its column better.
        suits = wrong[:, None] & (moved < np.abs(scores(own, j[:, None])) - 1)
        cell, k = np.nonzero(possible & (suits | is_odd[i[:, None], others]))
        hidden = np.isnan(X)
        hidden[i[wrong], j[wrong]] = True
        rows, pairs = i[cell], np.column_stack([j[cell], others[cell, k]])
        odds = np.full(len(rows), np.log(self.swap_rate / max(len(judged) - 1, 1)))
        for block in row_blocks(len(rows), X.shape[1] + 8 * len(FACTORS)):
            odds[block] += self._for_swap(X[rows[block]], hidden[rows[block]], pairs[block])
        # One swap in a row, and only if it is likelier than the cell's other accounts together.
        each = np.exp(np.minimum(odds, 200))
        found = np.flatnonzero(2 * each > 1 + np.bincount(cell, each)[cell])
        found = found[np.argsort(-odds[found], kind="stable")]
        found = found[np.unique(rows[found], return_index=True)[1]]
        return (rows[found].repeat(2), pairs[found].ravel()), pairs[found, ::-1].ravel()

    def _for_swap(self, X: np.ndarray, hidden: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """(rows,), the log Bayes factor that the cells in its pair of columns are swapped."""
        rows, j = np.arange(len(X)).repeat(2), pairs.ravel()
        hidden[rows, j] = True
        given = self._given_the_rest(self.marginals.scores(X), hidden)
        mean, sd = (values[rows, j] for values in given)
        values, moved = X[rows, j], X[rows, pairs[:, ::-1].ravel()]
        accounts = self._weighed(values, (rows, j), mean, sd).accounts(self.rates)
        apart = log_total(accounts)
        digits = (self.habits.on_grid(moved, j) - self.habits.on_grid(values, j)) / 2
        found = self._log_density(moved, j, mean, sd) - apart + digits * np.log(EXACT_DECIMAL)
        return np.asarray(found.reshape(-1, 2).sum(axis=1))


def _with_extrapolation(sd: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.sqrt(sd**2 + (EXTRAPOLATION * np.maximum(np.abs(mean) - 1, 0)) ** 2)
