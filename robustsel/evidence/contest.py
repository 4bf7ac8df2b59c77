"""Terms compete for a place in a spike-and-slab model. It needs only their Gram matrix.

Each term's thetas are ``N(0, width sigma²)``, with a width of 0 or on a grid. The share of the
terms at each width is learned: by a Dirichlet prior that leans to 0 in a wide table. The slopes and
sigma are integrated out, and the widths are sampled (George and McCulloch 1997).
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log

import numpy as np

from .._numba.gibbs import ALONE, ENTER, RECORD, gibbs, workspace
from .ridge_fit import RidgeProblem
from .terms import Terms

LEAST_WIDTH = 6.0  # as a squared t-ratio; a narrower slab could not be told from none
UNSHRUNK = 1e9  # a width under which a fit is all but least squares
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
_BURN_IN, _ROUGH, _BRIEF, _SWEEPS = (6, 12), (8, 40), (12, 120), (12, 300)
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

    def sums(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The part of `gram` and of `cross` that belongs to these `terms`."""
        columns = self.terms.columns(terms)
        return self.gram.take(columns, 0).take(columns, 1), self.cross[columns]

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


def sized_widths(contest: Contest, widths: np.ndarray, variance: float) -> np.ndarray:
    """(terms,), the mean squared thetas of a fit under these `widths`, over the noise's `variance`.

    A chain moves one term at a time, so it would never reach the vast widths of an exact fit, or
    of two close columns whose difference matters.
    """
    inside, found = np.flatnonzero(widths), np.zeros(len(widths))
    terms = contest.terms.take(inside)
    ridged = RidgeProblem(terms, 1 / widths[inside].repeat(terms.sizes), None)
    theta = ridged.minimum(*contest.sums(inside))[0]
    found[inside] = terms.sums(theta**2) / terms.sizes / variance
    return found


def likeliest_widths(contest: Contest, start: np.ndarray, rows: float) -> np.ndarray:
    """(terms,). From `start`, each term takes its likeliest width in turn, a few times over."""
    chain = _climbed(contest, start, rows)
    return np.asarray(chain.widths[chain.level])


def rough_posterior(contest: Contest, start: np.ndarray, rows: float) -> Posterior:
    """As `sample_posterior`, but from the likeliest widths and with only a few sweeps."""
    return _climbed(contest, start, rows).run(np.ones(len(start)), _ROUGH, _WORK)


def _climbed(contest: Contest, start: np.ndarray, rows: float) -> "_Chain":
    chain = _Chain(contest, _grid(_GREEDY_REACH * max(rows, start.max(initial=0) / 64)), start)
    chain.run(np.ones(len(start)), (_GREEDY_SWEEPS,) * 2, _WORK, greedy=True)
    return chain


def _grid(top: float) -> np.ndarray:
    """The widths: none, steps of four up to `top`, and that of a forced term."""
    steps = ceil(log(max(top / LEAST_WIDTH, 4)) / log(4))
    return np.array(
        [0, *(LEAST_WIDTH * 4.0**step for step in range(steps)), max(_FORCED_WIDTH, top)]
    )


class _Chain:
    def __init__(self, contest: Contest, widths: np.ndarray, start: np.ndarray):
        self.contest, self.widths, self.rng = contest, widths, np.random.default_rng(0)
        self.forced = np.isposinf(contest.log_prior)
        self.level = np.where(start > 0, np.searchsorted(2 * widths[1:-2], start) + 1, 0)
        self.level[self.forced] = len(widths) - 1
        widest = contest.terms.sizes.max(initial=1)
        self.workspace = workspace(len(contest.cross), widest, len(widths))

        # Stand-ins are rarely in together, so they must be able to change places in one move.
        links = contest.correlations.round(7) * ~self.forced * ~self.forced[:, None]
        np.fill_diagonal(links, 0)
        terms, others = np.nonzero(links > 0.8 * STAND_IN)
        # Each linked term's partners follow each other from its place in `firsts`, nearest first.
        self.partners = others[np.lexsort([-links[terms, others], terms])]
        self.counts = np.bincount(terms, minlength=len(links))
        self.firsts, self.linked = self.counts.cumsum() - self.counts, np.flatnonzero(self.counts)
        self.free = np.flatnonzero(~self.forced)

    def run(
        self, periods: np.ndarray, sweeps: tuple | np.ndarray, work: float, greedy: bool = False
    ) -> Posterior:
        """Run as many sweeps as `work` allows. Each term is updated once in its period."""
        contest, level, widths = self.contest, self.level, self.widths
        sizes = contest.terms.sizes
        inside = float(sizes @ (level > 0)) ** 2
        costs = sizes * inside * np.where(level > 0, 3, 0.5) + len(widths) * (sizes**3 / 6 + 40)
        periods = np.maximum(periods, len(widths) * sizes**3 // 3e5)
        costs /= periods
        swaps = costs @ ((level > 0) & (self.counts > 0))
        count = int(min(max(work // (costs.sum() + swaps + 1), sweeps[0]), sweeps[1]))
        moves = self._moves(np.minimum(periods, max(count // 2, 1)).astype(int), count)

        counts = np.bincount(level, minlength=len(widths)) * 1.0
        surplus = max(len(level) + contest.others - contest.rows, 0)
        counts[0] += contest.others + WIDE_PRIOR * surplus
        counts[0] += contest.sceptical * SCEPTICAL_PRIOR * len(self.free)
        chances, mean = np.zeros((len(level), len(widths))), np.zeros(len(contest.cross))
        draws = np.zeros((count, len(level)), bool)
        squares = gibbs(
            contest.gram, contest.cross, contest.total, contest.rows, contest.terms.starts, widths,
            contest.inflation, contest.log_prior, counts, CONCENTRATION, MOST_ODDS, moves,
            self.rng.random(len(moves)) - greedy, level, chances, draws, mean, *self.workspace,
        )  # fmt: skip
        chances[self.forced, -1] = 1
        chances /= chances.sum(axis=1, keepdims=True)
        return Posterior(widths, chances, draws, mean / count, squares / count / contest.rows)

    def _moves(self, periods: np.ndarray, sweeps: int) -> np.ndarray:
        """(moves, 2): the model's terms enter; then each sweep has its visits, swaps and record."""
        free, linked, inside = self.free, self.linked, np.flatnonzero(self.level)
        movers, phases = np.concatenate([free, linked, [RECORD]]), np.zeros(1 + len(linked), int)
        turns = np.arange(sweeps)[:, None] + np.concatenate([free, phases])
        sweep, place = np.nonzero(turns % np.concatenate([periods, [1]])[movers] == 0)
        moves = np.full((len(inside) + len(place), 2), ALONE)
        moves[:, 0], moves[: len(inside), 1] = np.concatenate([inside, movers[place]]), ENTER
        if not len(linked):
            return moves

        swaps = np.flatnonzero((place >= len(free)) & (place < len(movers) - 1))
        sweep, place = sweep[swaps], place[swaps] - len(free)
        picks, terms = self.rng.random((sweeps, len(linked)))[sweep, place], linked[place]
        picks = picks**2 * np.minimum(self.counts, _PARTNERS)[terms]
        partners = self.partners[self.firsts[terms] + picks.astype(int)]
        moves[len(inside) + swaps, 1] = partners
        is_due = np.ones(len(moves), bool)
        is_due[len(inside) + swaps] = sweep % periods[partners] == 0
        return moves.compress(is_due, axis=0)
