"""Terms compete for a place in a spike-and-slab model. It needs only their Gram matrix.

Each term's thetas are ``N(0, width sigma²)``, with a width of 0 or on a grid. The share of the
terms at each width is learned: by a Dirichlet prior that leans to 0 in a wide table. The slopes and
sigma are integrated out, and the widths are sampled (George and McCulloch 1997).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numba.gibbs import ALONE, ENTER, RECORD, gibbs
from .terms import Terms

LEAST_WIDTH = 6.0  # as a squared t-ratio; a narrower slab could not be told from none
CONCENTRATION = 0.3
# Terms that count as out beforehand, for each beyond the rows: so many can mimic any noise.
WIDE_PRIOR = 0.2
# The narrowest slab can hardly be told from none, so the learned share of terms drifts towards it.
# That suits predictions, but overstates probabilities. For those, this share of the terms counts as
# out beforehand.
SCEPTICAL_PRIOR = 0.4
MOST_ODDS = 4.0  # a term's prior odds: it must not look likely only because the others matter
STAND_IN = 0.5  # the correlation from which one term can stand in for another
_FORCED_WIDTH, _PARTNERS = 1e14, 8
_GREEDY_SWEEPS, _GREEDY_REACH = 3, 256
# The least and the most sweeps of each kind of run.
_BURN_IN, _ROUGH, _BRIEF, _SWEEPS = (6, 30), (8, 40), (12, 120), (12, 300)
_WORK = 1.5e8  # in multiplications


@dataclass(frozen=True)
class Contest:
    terms: Terms
    gram: np.ndarray  # (columns, columns), of the centred columns times T
    cross: np.ndarray  # (columns,)
    total: float  # the centred response's sum of squares
    rows: float  # less any intercept
    inflation: np.ndarray  # (terms,), the variance of each one's slopes over the nominal one
    log_prior: np.ndarray  # (terms,), added to each one's log odds; infinite to force it in
    others: int = 0  # terms that compete, but were screened out
    sceptical: bool = False  # see SCEPTICAL_PRIOR

    @cached_property
    def correlations(self) -> np.ndarray:
        """(terms, terms). Between blocks, it is the root of Escoufier's (1973) RV coefficient."""
        squares = self.terms.sums(self.terms.sums(self.gram**2), axis=1)
        size = np.sqrt(squares.diagonal()) + 1e-300
        return np.sqrt(squares / size / size[:, None])


@dataclass(frozen=True)
class Posterior:
    widths: np.ndarray  # (levels,), from 0
    chances: np.ndarray  # (terms, levels); a forced term has all on the widest
    draws: np.ndarray  # (draws, terms), whether each is in
    mean: np.ndarray  # (columns,), of theta
    variance: float  # of the noise


def sample_posterior(
    contest: Contest, start: np.ndarray, rows: float, brief: bool = False
) -> Posterior:
    """Run the Gibbs sampler from the prior widths `start`. Its random numbers are fixed.

    A `brief` run is enough to choose terms and slopes, but not to state probabilities.
    """
    chain = _Chain(contest, _grid(4 * max(rows, start.max(initial=0))), start)
    every = np.ones(len(start))
    for _ in range(2):  # the cost of a sweep is only known once the model has grown
        chances = chain.run(every, np.divide(_BURN_IN, 2), _WORK / 8).chances
    # Terms whose place is hardly in doubt are visited less often.
    doubt = np.minimum(chances[:, 0], 1 - chances[:, 0])
    return chain.run(np.where(doubt < 0.003, 5, 1), _BRIEF if brief else _SWEEPS, _WORK)


def likeliest_widths(contest: Contest, start: np.ndarray, rows: float) -> np.ndarray:
    """(terms,). From `start`, each term takes its likeliest width in turn, a few times over."""
    chain = _climbed(contest, start, rows)
    return np.asarray(chain.widths[chain.level])


def rough_chances(
    contest: Contest, start: np.ndarray, rows: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive widths, and each term's probability of each, from a few sweeps."""
    chain = _climbed(contest, start, rows)
    return chain.widths[1:], chain.run(np.ones(len(start)), _ROUGH, _WORK).chances[:, 1:]


def _climbed(contest: Contest, start: np.ndarray, rows: float) -> "_Chain":
    chain = _Chain(contest, _grid(_GREEDY_REACH * max(rows, start.max(initial=0) / 64)), start)
    chain.run(np.ones(len(start)), (_GREEDY_SWEEPS,) * 2, _WORK, greedy=True)
    return chain


def _grid(top: float) -> np.ndarray:
    """The widths: none, steps of four up to `top`, and that of a forced term."""
    steps = np.ceil(np.log(max(top / LEAST_WIDTH, 4)) / np.log(4))
    return np.r_[0, LEAST_WIDTH * 4.0 ** np.arange(steps), max(_FORCED_WIDTH, top)]


class _Chain:
    def __init__(self, contest: Contest, widths: np.ndarray, start: np.ndarray):
        self.contest, self.widths, self.rng = contest, widths, np.random.default_rng(0)
        self.forced = np.isposinf(contest.log_prior)
        self.level = np.where(start > 0, np.searchsorted(2 * widths[1:-2], start) + 1, 0)
        self.level[self.forced] = len(widths) - 1

        # Stand-ins are rarely in together, so they must be able to change places in one move.
        links = contest.correlations.round(7) * ~self.forced * ~self.forced[:, None]
        np.fill_diagonal(links, 0)
        terms, others = np.nonzero(links > 0.8 * STAND_IN)
        # Each linked term's partners follow each other from its place in `firsts`, nearest first.
        self.partners = others[np.lexsort([-links[terms, others], terms])]
        self.counts = np.bincount(terms, minlength=len(links))
        self.firsts, self.linked = self.counts.cumsum() - self.counts, np.flatnonzero(self.counts)

    def run(
        self, periods: np.ndarray, sweeps: tuple | np.ndarray, work: float, greedy: bool = False
    ) -> Posterior:
        """Run as many sweeps as `work` allows. Each term is updated once in its period."""
        contest, level, widths = self.contest, self.level, self.widths
        sizes = contest.terms.sizes
        inside = float(sizes @ (level > 0)) ** 2
        costs = sizes * inside * np.where(level > 0, 3, 0.5) + len(widths) * (sizes**3 / 6 + 40)
        periods = np.maximum(periods, len(widths) * sizes**3 // 3e5)
        swaps = np.sum(costs * (level > 0) * (self.counts > 0) / periods)
        count = int(np.clip(work // (np.sum(costs / periods) + swaps + 1), *sweeps))
        moves = self._moves(np.minimum(periods, max(count // 2, 1)).astype(int), count)

        counts = np.bincount(level, minlength=len(widths)) * 1.0
        surplus = max(len(level) + contest.others - contest.rows, 0)
        counts[0] += contest.others + WIDE_PRIOR * surplus
        counts[0] += contest.sceptical * SCEPTICAL_PRIOR * np.sum(~self.forced)
        chances, mean = np.zeros((len(level), len(widths))), np.zeros(len(contest.cross))
        draws = np.zeros((count, len(level)), bool)
        squares = gibbs(
            contest.gram, contest.cross, contest.total, contest.rows, contest.terms.starts, widths,
            contest.inflation, contest.log_prior, counts, CONCENTRATION, MOST_ODDS, moves,
            self.rng.random(len(moves)) - greedy, level, chances, draws, mean,
        )  # fmt: skip
        chances[self.forced, -1] = 1
        chances /= chances.sum(axis=1, keepdims=True)
        return Posterior(widths, chances, draws, mean / count, squares / count / contest.rows)

    def _moves(self, periods: np.ndarray, sweeps: int) -> np.ndarray:
        """(moves, 2): the model's terms enter; then each sweep has its visits, swaps and record."""
        terms, linked = np.arange(len(periods)), self.linked
        numbers = np.arange(min(np.lcm.reduce(periods, initial=1).clip(1), sweeps))[:, None]
        visits = ((numbers + terms) % periods == 0) & ~self.forced
        due = np.hstack([visits, numbers % periods[linked] == 0, numbers >= 0])
        sweep, place = np.divmod(np.flatnonzero(np.resize(due, (sweeps, due.shape[1]))), len(due.T))
        movers, partners = np.r_[terms, linked, RECORD][place], np.full(len(place), ALONE)

        swaps = np.flatnonzero((place >= len(terms)) & (movers != RECORD))
        picks = self.rng.random((sweeps, len(linked)))[sweep[swaps], place[swaps] - len(terms)]
        picks = picks**2 * np.minimum(self.counts, _PARTNERS)[movers[swaps]]
        partners[swaps] = self.partners[self.firsts[movers[swaps]] + picks.astype(int)]
        kept = np.ones(len(place), bool)
        kept[swaps] = sweep[swaps] % periods[partners[swaps]] == 0
        inside = np.flatnonzero(self.level)
        partners = np.concatenate([np.full(len(inside), ENTER), partners[kept]])
        return np.column_stack([np.concatenate([inside, movers[kept]]), partners])
