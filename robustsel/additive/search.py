"""Which blocks belong in the model, and how wide each one's prior is. The evidence decides."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from ..evidence.contest import (
    UNSHRUNK,
    Contest,
    Posterior,
    likeliest_widths,
    rough_posterior,
    sized_widths,
)
from ..evidence.linearised import Linearised, variance_inflation
from ..evidence.ridge_fit import TERM_PRICE, RidgeProblem, doubt_ridge, forward_gains
from ..evidence.terms import Terms
from ..evidence.weigh import noise_of
from ..solvers.weighted import WeightedLoss, Working
from .blocks import CURVE, LINE, PAIR, ROUGH, BasisBlock, Blocks

PRICES = {LINE: -0.5, CURVE: 0.5, ROUGH: 1.0, PAIR: 1.5}  # in log odds
CURVES_OFFERED, PAIRS_OFFERED, PAIRED_TERMS = 30, 8, 12
LEAST_CHANCE = 0.25  # of a block that is fitted
_VAST = 64.0  # a width for each row, beyond the chain's easy reach
_CONSIDERED = 0.02  # the chance from which a block may stand in for others
_WIDTHS = 6.0 * 4.0 ** np.arange(6)


@dataclass(frozen=True)
class State:
    """A fit of the blocks that have been offered. Those with a width of 0 are out."""

    blocks: list[BasisBlock]
    widths: np.ndarray  # (blocks,), the prior variances over that of the noise
    eta: np.ndarray  # (rows,), with any offset
    working: Working  # the loss, taken as quadratic there
    df: float
    # These are of the blocks that are in, once they have been fitted.
    level: float = 0.0  # the intercept
    theta: np.ndarray = field(default_factory=lambda: np.zeros(0))
    ridge: np.ndarray = field(default_factory=lambda: np.zeros(0))  # one for each block
    variance: float = 1.0  # of the noise
    contest: Contest | None = None

    @property
    def inside(self) -> list[BasisBlock]:
        return [block for block, width in zip(self.blocks, self.widths) if width]

    def holds(self, axes: int) -> np.ndarray:
        """(blocks, axes), whether each block reads each axis."""
        return np.array([[k in block.axes for k in range(axes)] for block in self.blocks])


class Search:
    def __init__(self, maker: Blocks, loss: WeightedLoss, curved: set[int]):
        """The axes that are `curved` have a curve, whatever the evidence."""
        self.maker, self.loss, self.curved = maker, loss, curved
        self._columns: dict[tuple, np.ndarray] = {}

    def lines(self, eta: np.ndarray, df: float, chosen: np.ndarray) -> State:
        """Start from a linear fit's `eta`, with its `chosen` axes. Nothing is refitted yet."""
        working = self.loss.quadratic(eta)
        blocks = [self._scaled(self.maker.line(k), working.u) for k in range(len(self.maker.axes))]
        widths = np.isin(np.arange(len(blocks)), chosen) * self.loss.rows / 4
        return State(blocks, widths, eta, working, df)

    def with_curves(self, state: State, kind: str) -> State:
        offered = {block.key for block in state.blocks}
        made = (self.maker.curve(k, kind) for k in range(len(self.maker.axes)))
        blocks = [block for block in made if block and block.key not in offered]
        gains = self._gains(state, [self.maker.columns(block) for block in blocks])
        gains[[kind == CURVE and block.axes[0] in self.curved for block in blocks]] = np.inf
        if kind == CURVE:  # a curve that other terms mimic leaves little in the residuals
            used = {block.axes[0] for block in state.inside}
            gains += [10.0 * (block.axes[0] in used) for block in blocks]
        best = np.argsort(-gains, kind="stable")[: max(CURVES_OFFERED, len(self.curved))]
        return self._offer(state, [blocks[k] for k in best if gains[k] > 0 or kind == CURVE])

    def with_pairs(self, state: State) -> State:
        maker, offered = self.maker, {b.key for b in state.blocks}
        sizes = np.zeros(len(maker.axes))
        for block, width in zip(state.blocks, state.widths):
            sizes[list(block.axes)] += width / len(block.axes)
        largest = np.argsort(-sizes, kind="stable")[:PAIRED_TERMS]
        largest = np.sort(
            largest if len(sizes) <= PAIRED_TERMS else largest[sizes[largest] > 0]
        ).tolist()
        pairs = [
            p for p in combinations(largest, 2) if (PAIR, p) not in offered and maker.can_pair(*p)
        ]
        margins = {}
        for k in {k for pair in pairs for k in pair}:
            own = maker.axes[k].in_pair(maker.features((k,))) @ maker.margin(k)
            margins[k] = own - maker.u @ own
        pull, gains = state.working.u * state.working.resid, []
        spread = pull**2 / self.loss.data.sample.counts
        for a, b in pairs:
            A, B = margins[a], margins[b]
            squares = ((A**2).T * spread) @ B**2 + 1e-300
            ratios = ((A.T * pull) @ B) ** 2 / squares
            sizes = squares / squares.sum() * squares.size**0.5
            gains.append(_gain(ratios.ravel(), sizes.ravel()))
        best = np.argsort(np.negative(gains), kind="stable")[:PAIRS_OFFERED]
        made = (maker.pair(*pairs[k]) for k in best if gains[k] > 0)
        return self._offer(state, [block for block in made if block])

    def refitted(self, state: State, averaged: bool = False) -> State:
        """Fit the blocks with their likeliest widths, or with widths `averaged` over models."""
        (problem, loss), working = self._problem(state.blocks, state.working), state.working
        total, rows, variance = noise_of(loss, problem, working, state.df)
        gram = loss.data.sample.matrix.gram(problem.u, problem.mean)
        inflation = variance_inflation(loss, problem, working, variance, state.df)
        contest = Contest(
            problem.terms, gram, problem.cross(problem.response), total, rows, inflation,
            self._log_priors(state),
        )  # fmt: skip
        # The linear fit's slopes were unshrunk. The chain finds all but vast widths by itself.
        sized = sized_widths(contest, state.widths * (1 if state.contest else UNSHRUNK), variance)
        start = np.where(sized > _VAST * loss.rows, sized, np.minimum(sized, state.widths))
        if averaged:
            posterior = rough_posterior(contest, start, loss.rows)
            widths = _averaged(contest, posterior, state, len(self.maker.axes))
        else:
            widths = likeliest_widths(contest, start, loss.rows)
        ridge = inflation[widths > 0] / widths[widths > 0]
        return self._fitted(
            replace(state, widths=widths, ridge=ridge, variance=variance, contest=contest)
        )

    def reweighted(self, state: State, loss: WeightedLoss) -> State:
        """Change to another `loss`. A far row that it takes back can change sizes and slopes."""
        self.loss, working = loss, loss.quadratic(state.eta)
        blocks = [self._scaled(block, working.u) for block in state.blocks]
        return self._fitted(replace(state, blocks=blocks, working=working))

    def columns(self, blocks: list[BasisBlock]) -> np.ndarray:
        parts = [self._columns[block.key].T for block in blocks]
        return np.vstack([np.empty((0, len(self.loss.v))), *parts]).T

    def _fitted(self, state: State) -> State:
        """Fit the blocks that are in, each under its ridge."""
        problem, loss = self._problem(state.inside, state.working)
        sample, terms, level = problem.sample, problem.terms, problem.centre
        ridged = RidgeProblem(terms, state.ridge.repeat(terms.sizes), None)
        gram = sample.matrix.gram(problem.u, problem.mean)
        theta, df = ridged.minimum(gram, problem.cross(problem.response))
        if not loss.family.least_squares:
            fit = ridged.newton(loss, problem, np.arange(len(theta)), level, theta)
            theta, df, level = fit.theta, fit.df, fit.level
        level -= float(problem.mean @ theta)
        eta = sample.predictor(level, theta)
        return replace(
            state, eta=eta, working=self.loss.quadratic(eta), df=df, level=level, theta=theta
        )

    def _problem(
        self, blocks: list[BasisBlock], working: Working
    ) -> tuple[Linearised, WeightedLoss]:
        sizes = [block.matrix.shape[1] for block in blocks]
        X, groups = self.columns(blocks), np.arange(len(sizes)).repeat(sizes)
        sample = replace(
            self.loss.data.sample, X=X, term_of=groups, codes={}, doubt=None, blank=None
        )
        loss = replace(self.loss, data=replace(self.loss.data, sample=sample))
        terms = Terms(np.r_[0, np.cumsum(sizes, dtype=int)], np.ones(len(groups)), {})
        return Linearised.of(sample, working, terms), loss

    def _log_priors(self, state: State) -> np.ndarray:
        """The more terms there are, the more curves and pairs were passed over."""
        many = np.log(max(len(self.maker.axes) / 10, 1))
        prices = [PRICES[b.kind] + many * (b.kind != LINE) for b in state.blocks]
        asked = [b.kind == CURVE and b.axes[0] in self.curved for b in state.blocks]
        return np.where(asked, 1e6, np.negative(prices))

    def _offer(self, state: State, blocks: list[BasisBlock]) -> State:
        blocks = [self._scaled(block, state.working.u) for block in blocks]
        return replace(
            state, blocks=state.blocks + blocks, widths=np.pad(state.widths, (0, len(blocks)))
        )

    def _scaled(self, block: BasisBlock, u: np.ndarray) -> BasisBlock:
        """Scale a block as `Terms` does, so that one grid of widths suits all blocks."""
        columns = self.maker.columns(block)
        trace = (u @ (columns - u @ columns / u.sum()) ** 2).sum()
        factor = (columns.shape[1] ** 0.5 / trace) ** 0.5 if trace > 1e-20 * u.sum() else 0.0
        self._columns[block.key] = columns * factor
        return replace(block, matrix=block.matrix * factor)

    def _gains(self, state: State, candidates: list[np.ndarray]) -> np.ndarray:
        """Estimate what each block of columns would gain, from the residuals alone."""
        pull, gains = state.working.u * state.working.resid, []
        spread = pull**2 / self.loss.data.sample.counts
        for columns in candidates:
            columns = columns - self.maker.u @ columns
            squares = spread @ columns**2 + 1e-300
            sizes = squares / squares.sum() * len(squares) ** 0.5
            gains.append(_gain((pull @ columns) ** 2 / squares, sizes))
        return np.array(gains)


def _averaged(contest: Contest, posterior: Posterior, state: State, axes: int) -> np.ndarray:
    """(blocks,), the prior variances under which a ridge fit is near the posterior mean."""
    chances, widths = posterior.chances[:, 1:], np.zeros(len(state.widths))
    probability = chances.sum(axis=1)
    own = np.flatnonzero(probability > _CONSIDERED)
    plausible, probability = _plausible(state, probability, axes)[own], probability[own]
    at, terms = contest.terms.columns(own), contest.terms.take(own)
    gram, inflation = contest.sums(own)[0], contest.inflation[own]
    ridge = inflation / np.exp(chances[own] @ np.log(posterior.widths[1:]) / probability)
    ridge += doubt_ridge(terms, gram, ridge, probability)
    # Blocks that can stand in for each other share their probability, but one must be fitted.
    mean = posterior.mean[at] / posterior.variance**0.5
    gains = forward_gains(terms, gram, ridge, mean, probability + plausible)
    widths[own] = inflation / ridge * (plausible | (gains > TERM_PRICE * inflation))
    return widths


def _plausible(state: State, probability: np.ndarray, axes: int) -> np.ndarray:
    """(blocks,), those to fit. A doubtful block must not bring in a term, or bend a line."""
    holds = state.holds(axes)
    bends = np.array([block.kind in (CURVE, ROUGH) for block in state.blocks])
    chance_out = np.where(holds, 1 - probability[:, None], 1)
    absent, straight = chance_out.prod(axis=0) > 0.5, chance_out[bends].prod(axis=0) > 0.5
    barred = holds[:, absent].any(axis=1) | bends & holds[:, straight].any(axis=1)
    return np.asarray((probability > LEAST_CHANCE) & ~barred)


def _gain(ratios: np.ndarray, sizes: np.ndarray) -> float:
    """The gain in log likelihood of uncorrelated columns with these squared t-ratios and sizes."""
    spreads = _WIDTHS[:, None] * sizes
    return float((spreads / (1 + spreads) @ ratios - np.log1p(spreads).sum(axis=1)).max() / 2)
