"""The default ensemble: SVRs whose kernels learn their own attribute weights."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.parallel import Executor
from .bagging import BaggedFit
from .evidence import ROWS, STEPS, Process, learn, teaching_rows
from .kernel_matrix import Kernel
from .least_squares import fit_member, held_out
from .matern import rank_knots
from .predictor import Member, SVRPredictor
from .problem import SVRParams, SVRProblem
from .row_weights import LOOSE_TIE
from .tuning import Tuned, Validation, kernel_fit

# How closely a member's weights are tied together, and whether its distances are between ranks.
STYLES = [(LOOSE_TIE, False), (30.0, False), (1.5, True)]
ATTRIBUTE_PRICE = 0.9  # in log likelihood, times log(attributes): what chance gains the best
# Unless the weights fall by the first factor, only those below the second, times the number of
# attributes, as a share of the largest may go.
CLEAR_GAP, LIGHT = 2.5, 0.002
EVEN_SHARES = 100.0  # the rows' worth of belief that all members are equally good
FEW_ROWS = 50  # among fewer, the weights are too rough to drop an attribute by
SELECTING_ROWS = 500  # more than teach a member, or a weak curve is lost among useless attributes
MEMBER_STEPS = 14
_SIZES = 4


@dataclass(frozen=True)
class Attributes:
    """What the first member learned, of the attributes that the inputs are numbered by."""

    process: Process
    weights: np.ndarray  # they sum to 1
    kept: np.ndarray
    by_size: np.ndarray  # a row of size and held-out RMSE for each size tried


def learn_attributes(
    validation: Validation, attribute: np.ndarray, rows: int, seed: int, start: Process | None
) -> Attributes:
    """An attribute's weight is the size of the fit's slope along it. The lightest may go."""
    problem, count = validation.problem, attribute.max(initial=-1) + 1
    taught = teaching_rows(problem, np.random.default_rng(seed), SELECTING_ROWS)
    process = learn(problem, taught, LOOSE_TIE, start=start, steps=MEMBER_STEPS if start else STEPS)
    Z, y, w = problem.Z, problem.y, problem.w / problem.w.mean()
    dual = process.dual(process.kernel.matrix(Z, Z), w, y)
    slopes = np.mean(process.kernel.gradients(Z, dual) ** 2, axis=0)
    weights = np.sqrt(np.bincount(attribute, slopes, count)) + 1e-100
    order = np.argsort(-weights, kind="stable")
    # Try the widest gaps in the weights, and an even spread of sizes.
    gaps = np.argsort(np.diff(np.log(weights[order])))[: _SIZES - 1] + 1
    trials = {}
    sizes = np.r_[gaps, np.linspace(0, count, _SIZES).round().astype(int)]
    heavy = np.count_nonzero(weights > min(LIGHT * count, 0.15) * weights.max(initial=0))
    for size in np.unique(sizes):
        inputs = np.flatnonzero(np.isin(attribute, order[:size]))
        own = process.only(inputs)
        inverse, half_log = own.inverse(own.kernel.matrix(Z[:, inputs], Z[:, inputs]), w)
        misfit = len(y) * np.log(y @ inverse @ y + 1e-300) / 2 + half_log
        price = ATTRIBUTE_PRICE * np.log(count + 1) * len(inputs) * len(y) / rows
        error = np.sqrt(np.average((inverse @ y / inverse.diagonal()) ** 2, weights=w))
        trials[int(size)] = misfit + price, error * problem.coordinates.y_scale
    size = min(trials, key=lambda size: trials[size][0])
    if 0 < size < count and weights[order[size - 1]] < CLEAR_GAP * weights[order[size]]:
        size = max(size, heavy)
    size = count if size and count < len(y) < FEW_ROWS else size
    by_size = np.array([(size, error) for size, (_, error) in trials.items()])
    return Attributes(process, weights / weights.sum(), np.sort(order[:size]), by_size)


def fit_learned(
    problem: SVRProblem,
    groups: np.ndarray,
    validation: Validation,
    members: int,
    seed: int,
    start: Process | None,
    executor: Executor,
) -> BaggedFit:
    """`groups` gives the term of each input, and `start` is any kernel that is known for them."""
    terms, attribute = np.unique(groups, return_inverse=True)
    found = learn_attributes(validation, attribute, len(problem.y), seed, start)
    inputs = np.flatnonzero(np.isin(attribute, found.kept))
    part, first = replace(problem, Z=problem.Z[:, inputs]), found.process.only(inputs)
    member = partial(_member, part, validation, inputs, first, seed, executor)
    processes, resid, fits = zip(*executor.map(member, range(members), "members"))
    shares = _shares(np.array(resid), validation.w)

    support = np.unique(np.concatenate([rows for rows, *_ in fits]))
    parts = [
        Member(None, inputs, np.searchsorted(support, rows), dual, bias, float(share), own.kernel)
        for own, (rows, dual, bias), share in zip(processes, fits, shares)
    ]
    predictor = SVRPredictor(problem.coordinates, problem.Z[support], parts)
    running = np.cumsum(shares[:, None] * resid, axis=0) / shares.cumsum()[:, None]
    settings = [_as_params(own) for own in processes]
    surface = [
        (own.C, own.kernel.gamma, 0, validation.loss(r), validation.rmse(r))
        for own, r in zip(settings, resid)
    ]
    errors = validation.rmse(running[-1]), validation.scale(running[-1])
    tuned = Tuned(settings[shares.argmax()], np.array(surface), *errors)
    kept = np.isin(np.arange(len(terms)), found.kept)
    weights = found.weights * kept
    return BaggedFit(
        **vars(
            kernel_fit(problem, predictor, tuned, problem.y - predictor.scaled(problem.Z), True)
        ),
        terms=terms,
        attribute_weights=weights / (weights.sum() or 1),
        drawn=kept * 1.0,
        size=len(found.kept),
        C_factor=1.0,
        by_size=found.by_size,
        by_members=np.array([validation.rmse(r) for r in running]),
        out_of_bag=None,
    )


def _member(
    problem: SVRProblem,
    validation: Validation,
    inputs: np.ndarray,
    first: Process,
    seed: int,
    executor: Executor,
    number: int,
) -> tuple[Process, np.ndarray, tuple[np.ndarray, np.ndarray, float]]:
    """Each learns its kernel on rows of its own, and is then fitted to all."""
    (tie, ranked), rng = STYLES[number % len(STYLES)], np.random.default_rng([seed, number])
    knots = rank_knots(problem.Z[validation.rows]) if ranked else None
    start, steps = (first, MEMBER_STEPS // 2) if tie == LOOSE_TIE else (None, MEMBER_STEPS)
    rows = teaching_rows(problem, rng, ROWS if tie < 10 else 2 * ROWS // 3)  # few weights are free
    process = learn(problem, rows, tie, knots, start, steps)

    def residuals(own: SVRProblem, folds: list) -> np.ndarray:
        return held_out(replace(own, Z=own.Z[:, inputs]), process, folds)

    if validation.own:
        resid = np.concatenate(
            [residuals(p, [f]) for p, f in zip(validation.own, validation.folds)]
        )
    else:
        resid = residuals(validation.problem, validation.folds)
    return process, resid, fit_member(problem, process, rng, executor.track)


def _shares(resid: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The mix with the least held-out error, drawn towards an even one."""
    from scipy.optimize import nnls

    count, scaled = len(resid), resid * np.sqrt(w / w.mean())
    scaled /= np.sqrt(np.mean(scaled.mean(axis=0) ** 2)) + 1e-300
    prior = EVEN_SHARES**0.5 * (np.eye(count) - 1 / count)
    # Least squares through the origin with one row of ones gives the constrained optimum, scaled.
    A = np.vstack([scaled.T, prior, np.ones(count)])
    shares = nnls(A, np.eye(1, len(A), len(A) - 1)[0])[0]
    shares = shares / shares.sum() + 1e-9
    return shares / shares.sum()


def _as_params(process: Process) -> SVRParams:
    """C is a least-squares SVR's, and gamma the mean squared attribute weight."""
    weights = process.kernel.weights
    gamma = float(weights @ weights / len(weights)) if len(weights) else 1.0
    return SVRParams(Kernel("matern", gamma, 3, 0.0), process.kernel.height / process.noise, 0.0)
