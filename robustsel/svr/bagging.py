"""Fits an ensemble of SVRs on weighted draws of attributes, choosing how many to draw."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from ..core.parallel import Executor
from .attributes import attribute_weights, draw_orders
from .kernel_matrix import Kernel
from .predictor import assemble
from .problem import SVRParams, SVRProblem
from .smo import Dual
from .tuning import KernelFit, Tuned, Validation, kernel_fit

_TRIAL_MEMBERS = 12
_TRIAL_SIZES = 7

Draw = tuple[np.ndarray, np.ndarray]  # a member's inputs, and its multiples of row weights


@dataclass(frozen=True)
class BaggingPlan:
    weighting: str
    sizes: np.ndarray | None
    members: int
    bootstrap: bool
    rescale_gamma: bool
    seed: int
    C_factors: tuple[float, ...] = (1.0,)  # candidates for the members' C, over the single SVR's
    weights: np.ndarray | None = None  # the attributes', if a kernel has learned them


@dataclass(frozen=True)
class BaggedFit(KernelFit):
    terms: np.ndarray  # the term of each attribute, or the number of each component
    attribute_weights: np.ndarray
    drawn: np.ndarray  # the share of members that drew each attribute
    size: int
    C_factor: float
    by_size: np.ndarray  # a row of size and RMSE for each size tried
    by_members: np.ndarray  # the RMSE of the first member, the first two, ...
    out_of_bag: float | None


class _Ensemble:
    def __init__(
        self,
        problem: SVRProblem,
        groups: np.ndarray,
        params: SVRParams,
        plan: BaggingPlan,
        executor: Executor,
    ):
        self.problem, self.params, self.plan, self.executor = problem, params, plan, executor
        self.terms, self.attribute = np.unique(groups, return_inverse=True)
        self.weights, self.converged = (
            attribute_weights(problem, plan.weighting, params, self.attribute)
            if plan.weights is None
            else (plan.weights, True)
        )
        self.variances = problem.variances
        rng, w = np.random.default_rng(plan.seed), problem.w
        self.turns = draw_orders(self.weights, plan.members, rng)
        self.resampled = (
            rng.multinomial(round(w.sum()), w / w.sum(), plan.members) / w
            if plan.bootstrap
            else None
        )

    def draws(self, size: int, members: int) -> tuple[list[Draw], np.ndarray]:
        """The distinct draws among the first `members`, and which of them each member has."""
        masks = self.turns[:members] < size
        which = np.arange(len(masks))
        if self.resampled is None:
            masks, which = np.unique(masks, axis=0, return_inverse=True)
        inputs = [np.flatnonzero(mask[self.attribute]) for mask in masks]
        rows = (
            [np.ones(len(self.problem.w))] * len(masks)
            if self.resampled is None
            else list(self.resampled)
        )
        return list(zip(inputs, rows)), which.ravel()

    def kernel(self, inputs: np.ndarray) -> Kernel:
        """A tuned gamma suits distances over all inputs, and fewer inputs make them shorter."""
        kernel = self.params.kernel
        if not (self.plan.rescale_gamma and len(inputs)):
            return kernel
        return replace(
            kernel, gamma=float(kernel.gamma * self.variances.sum() / self.variances[inputs].sum())
        )

    def fit(self, factor: float, draw: Draw) -> Dual:
        problem, (inputs, rows) = self.problem, draw
        source = problem.source(self.kernel(inputs), inputs)
        return problem.solve(source, self.params, factor * problem.w * rows)

    def held_out(
        self, validation: Validation, sizes: list[int], factor: float, members: int
    ) -> list[np.ndarray]:
        """For each size, a row of held-out residuals for each member."""
        drawn = [self.draws(size, members) for size in sizes]
        jobs = [draw for draws, _ in drawn for draw in draws]
        found = self.executor.map(partial(self._validate, validation, factor), jobs, "members")
        self.converged &= all(converged for _, converged in found)
        rows = (resid for resid, _ in found)
        return [np.array(list(islice(rows, len(draws))))[which] for draws, which in drawn]

    def _validate(
        self, validation: Validation, factor: float, draw: Draw
    ) -> tuple[np.ndarray, bool]:
        inputs, rows = draw
        resid, converged = [], True
        for k, fold in enumerate(validation.folds):
            if validation.own or not k:
                problem = validation.own[k] if validation.own else validation.problem
                source = problem.source(self.kernel(inputs), inputs)
            w = validation.training(fold)
            resampled = w * rows[validation.rows]
            dual = validation.problem.solve(
                source, self.params, factor * (resampled if resampled.any() else w)
            )
            resid.append(dual.resid[fold[1]])
            converged &= dual.converged
        return np.concatenate(resid), converged


def fit_bagged(
    problem: SVRProblem,
    groups: np.ndarray,
    tuned: Tuned,
    plan: BaggingPlan,
    validation: Validation | None,
    executor: Executor,
) -> BaggedFit:
    """`groups` gives the term of each input. Without `check`, `plan` must have one size."""
    ensemble = _Ensemble(problem, groups, tuned.params, plan, executor)
    count = len(ensemble.terms)
    spread = np.unique(np.ceil(np.arange(1, _TRIAL_SIZES + 1) * count / _TRIAL_SIZES).astype(int))
    sizes = spread if plan.sizes is None else np.unique(np.minimum(plan.sizes, count))
    size, factor = int(sizes[0]), plan.C_factors[0]
    by_size, by_members = np.empty((0, 2)), np.empty(0)
    if validation is not None:
        if len(sizes) * len(plan.C_factors) > 1:
            size, factor, by_size = _choose(ensemble, validation, sizes.tolist())
        running = ensemble.held_out(validation, [size], factor, plan.members)[0].cumsum(axis=0)
        running /= np.arange(1, plan.members + 1)[:, None]
        by_members = np.array([validation.rmse(resid) for resid in running])
        tuned = replace(tuned, rmse=float(by_members[-1]), scale=validation.scale(running[-1]))

    draws, which = ensemble.draws(size, plan.members)
    duals = executor.map(partial(ensemble.fit, factor), draws, "members")
    shares = np.bincount(which) / plan.members
    parts = [
        (ensemble.kernel(inputs), inputs, d, s) for (inputs, _), d, s in zip(draws, duals, shares)
    ]
    resid = np.array([dual.resid for dual in duals])
    converged = ensemble.converged and all(dual.converged for dual in duals)
    return BaggedFit(
        **vars(kernel_fit(problem, assemble(problem, parts), tuned, shares @ resid, converged)),
        terms=ensemble.terms,
        attribute_weights=ensemble.weights,
        drawn=(ensemble.turns < size).mean(axis=0),
        size=size,
        C_factor=factor,
        by_size=by_size,
        by_members=by_members,
        out_of_bag=None
        if ensemble.resampled is None
        else _out_of_bag(problem, resid, ensemble.resampled == 0),
    )


def _choose(
    ensemble: _Ensemble, validation: Validation, sizes: list[int]
) -> tuple[int, float, np.ndarray]:
    """The best size and factor of C for small trial ensembles, and each size's best RMSE."""
    trials: dict[tuple[int, float], np.ndarray] = {}
    for factor in ensemble.plan.C_factors:
        for size, resid in zip(sizes, ensemble.held_out(validation, sizes, factor, _TRIAL_MEMBERS)):
            trials[size, factor] = resid.mean(axis=0)
        ranked = sorted(trials, key=lambda key: validation.loss(trials[key]))
        # A higher C is slower, so only the leading sizes go on to it.
        sizes = [size for size, _ in ranked[:3]]
    rmse = {size: validation.rmse(trials[size, factor]) for size, factor in reversed(ranked)}
    return *ranked[0], np.array(sorted(rmse.items()) if len(rmse) > 1 else []).reshape(-1, 2)


def _out_of_bag(problem: SVRProblem, resid: np.ndarray, unseen: np.ndarray) -> float | None:
    """The RMSE of each row's mean over the members that did not draw it."""
    rows = unseen.any(axis=0)
    if not rows.any():
        return None
    mean = (resid * unseen).sum(axis=0)[rows] / unseen.sum(axis=0)[rows]
    return problem.coordinates.y_scale * float(
        np.sqrt(np.average(mean**2, weights=problem.w[rows]))
    )
