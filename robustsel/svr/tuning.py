"""Fits an SVR, choosing C, gamma and epsilon by cross-validation."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np

from ..cells.imputation import refilled
from ..core.folds import Fold, Folds, folds_within, make_folds
from ..core.parallel import Executor
from ..core.sample import Sample
from ..core.scales import OUTLIER_CUTOFF, beyond_cutoff, m_scale, r_squared
from ..outliers.model import OutlierModel
from .kernel_matrix import FullMatrix, Kernel, Source
from .predictor import SVRPredictor, assemble
from .problem import SVRParams, SVRProblem
from .smo import solve_dual

MAX_TUNING_ROWS, MAX_LEARNING_ROWS = 2_000, 1_200
_GAMMAS_AT_ONCE = 4  # each holds a kernel matrix
# Powers of four around each natural value: where the search starts, and how far it may go.
_C_POWERS = {"rbf": (-1, 3, 5), "poly": (-2, 1, 3), "linear": (-3, 0, 2)}
_GAMMA_POWERS = {"rbf": (-2, 1, 3), "poly": (-1, 0, 1), "linear": (0, 0, 0)}


@dataclass(frozen=True)
class Validation:
    """The rows and folds on which settings are compared."""

    problem: SVRProblem
    rows: np.ndarray
    folds: list[Fold]
    own: list[SVRProblem] | None = None  # each fold's inputs, if it selects or fills them itself

    @property
    def w(self) -> np.ndarray:
        """The weight of each held-out residual, in the order of the folds."""
        return self.problem.w[np.concatenate([test for _, test in self.folds])]

    def training(self, fold: Fold) -> np.ndarray:
        """Row weights that are zero outside the training rows, so folds share one kernel."""
        return self.problem.w * np.bincount(fold[0], minlength=len(self.rows))

    def loss(self, resid: np.ndarray) -> float:
        """Squared error that turns linear at twice the spread of y, so outliers cannot choose."""
        # Without a cap, a missing-value code such as 1e30 would round all other rows away.
        size = np.minimum(np.abs(resid), 1e6 * self.problem.y_size)
        inner = np.minimum(size, 2 * self.problem.y_size)
        return float(np.average(inner * (2 * size - inner), weights=self.w))

    def rmse(self, resid: np.ndarray) -> float:
        return self.problem.coordinates.y_scale * float(
            np.sqrt(np.average(resid**2, weights=self.w))
        )

    def scale(self, resid: np.ndarray) -> float:
        return m_scale(resid, self.w)


def make_validation(
    problem: SVRProblem, sample: Sample, cv: Folds, seed: int, most: int = MAX_TUNING_ROWS
) -> Validation:
    """`problem` is made from `sample`, whose blanks each fold fills anew."""
    n = len(problem.y)
    rows = np.sort(np.random.default_rng(seed).permutation(n)[:most])
    part = sample.take(rows)
    folds = make_folds(folds_within(cv, rows, n), part, seed)
    problem, own = problem.take(rows), None
    if sample.blank is not None:
        inputs = (problem.coordinates.inputs(refilled(part, train).X) for train, _ in folds)
        own = [replace(problem, Z=Z) for Z in inputs]
    return Validation(problem, rows, folds, own)


@dataclass(frozen=True)
class Grid:
    """The user's candidates for each value, or None to search around a natural one."""

    kernel: Kernel
    C: np.ndarray | None
    gamma: np.ndarray | None
    epsilon: np.ndarray | None

    @property
    def searches(self) -> bool:
        """Whether there is anything to tune. epsilon is only searched along with another."""
        free = (self.C, self.gamma, np.ones(1) if self.epsilon is None else self.epsilon)
        return any(values is None or len(values) > 1 for values in free)


@dataclass(frozen=True)
class Tuned:
    params: SVRParams
    surface: np.ndarray  # a row of C, gamma, epsilon, loss and RMSE for each setting tried
    rmse: float | None = None
    scale: float | None = None  # of the held-out residuals, in the problem's units
    converged: bool = True


def tune(validation: Validation, grid: Grid, executor: Executor) -> Tuned:
    """Search C and gamma, widening while the best is on an edge; then refine gamma and epsilon."""
    problem, kind = validation.problem, grid.kernel.kind
    total = float(problem.variances.sum()) or 1.0
    natural_C = (
        problem.y_size
        / problem.weight_unit
        * (len(problem.Z.T) / total if kind == "linear" and problem.Z.size else 1)
    )
    Cs, C_limits = _axis(grid.C, natural_C, _C_POWERS[kind])
    gammas, gamma_limits = _axis(grid.gamma, 1 / total, _GAMMA_POWERS[kind])
    epsilons = [0.1 * problem.y_size] if grid.epsilon is None else grid.epsilon.tolist()
    if not grid.searches:
        params = SVRParams(replace(grid.kernel, gamma=gammas[0]), Cs[0], epsilons[0])
        return Tuned(params, np.empty((0, 5)))

    products = None if validation.own else np.matmul(*grid.kernel.sides(problem.Z))
    found: dict[tuple[float, float, float], np.ndarray] = {}
    converged: list[bool] = []

    def with_matrix(gamma: float) -> tuple[Kernel, Source | None]:
        kernel = replace(grid.kernel, gamma=gamma)
        if products is None:
            return kernel, None
        return kernel, FullMatrix(kernel.apply(products, np.empty(products.shape, np.float32)))

    def search(gammas: list[float], Cs: list[float], epsilons: list[float]) -> tuple[float, ...]:
        along, count = partial(_along_C, validation, Cs, epsilons), len(validation.folds)
        # The folds of one gamma alone would leave cores idle at the end of each.
        for start in range(0, len(gammas), _GAMMAS_AT_ONCE):
            batch = gammas[start : start + _GAMMAS_AT_ONCE]
            jobs = list(product(map(with_matrix, batch), range(count)))
            held_out = iter(executor.map(along, jobs, "tuning"))
            del jobs  # frees this batch's matrices before the next are built
            for gamma in batch:
                resid, settled = zip(*islice(held_out, count))
                converged.extend(settled)
                keys = ((C, gamma, epsilon) for epsilon in epsilons for C in Cs)
                found.update(zip(keys, np.hstack(resid)))
        return min(found, key=lambda key: validation.loss(found[key]))

    C, gamma, epsilon = search(gammas, Cs, epsilons)
    while True:
        if wider := _beyond(gamma, gammas, gamma_limits):
            gammas = sorted(gammas + wider)
            C, gamma, epsilon = search(wider, Cs, epsilons)
        elif wider := _beyond(C, Cs, C_limits):
            Cs = sorted(Cs + wider)
            C, gamma, epsilon = search(
                [g for g in gammas if gamma / 5 < g <= gamma], wider, epsilons
            )
        else:
            break
    if grid.gamma is None and kind == "rbf":
        C, gamma, epsilon = search(
            [gamma / 2, gamma * 2], [c for c in Cs if C / 5 < c < 5 * C], epsilons
        )
    if grid.epsilon is None:
        C, gamma, epsilon = search(
            [gamma], [c for c in Cs if C / 5 < c <= C], [epsilon / 5, 3 * epsilon]
        )
    surface = np.array(
        [(*key, validation.loss(r), validation.rmse(r)) for key, r in sorted(found.items())]
    )
    best = found[C, gamma, epsilon]
    params = SVRParams(replace(grid.kernel, gamma=gamma), C, epsilon)
    return Tuned(params, surface, validation.rmse(best), validation.scale(best), all(converged))


def _axis(
    given: np.ndarray | None, natural: float, powers: tuple[int, int, int]
) -> tuple[list[float], tuple[float, float]]:
    if given is not None:
        return given.tolist(), (given[0], given[-1])
    first, last, limit = powers
    lowest = first - (limit - last)
    return [natural * 4.0**k for k in range(first, last + 1)], (
        natural * 4.0**lowest,
        natural * 4.0**limit,
    )


def _beyond(best: float, values: list[float], limits: tuple[float, float]) -> list[float]:
    if best == values[0] > limits[0]:
        return [best / 4]
    return [best * 4] if best == values[-1] < limits[1] else []


def _along_C(
    validation: Validation,
    Cs: list[float],
    epsilons: list[float],
    job: tuple[tuple[Kernel, Source | None], int],
) -> tuple[np.ndarray, bool]:
    """One kernel's held-out residuals in fold k, at each epsilon and rising C, with warm starts."""
    (kernel, K), k = job
    fold = validation.folds[k]
    problem, rows, converged = validation.problem, [], True
    w = problem.weight_unit * validation.training(fold)
    if K is None:
        assert validation.own
        ratio = (problem.variances.sum() or 1) / (validation.own[k].variances.sum() or 1)
        K = validation.own[k].source(replace(kernel, gamma=kernel.gamma * ratio))
    for epsilon in epsilons:
        dual = None
        for before, C in zip([Cs[0], *Cs], Cs):
            growth = 1.0
            # While most variables are at their bounds, they rise with C.
            if dual is not None and dual.beta.any():
                used = dual.beta != 0
                growth = (
                    C / before if np.mean(np.abs(dual.beta[used]) >= before * w[used]) > 0.5 else 1
                )
            dual = solve_dual(K, problem.y, C * w, epsilon, problem.tol, dual, growth)
            rows.append(dual.resid[fold[1]])
            converged &= dual.converged
    return np.array(rows), converged


@dataclass(frozen=True)
class KernelFit:
    predictor: SVRPredictor
    tuned: Tuned
    selected: np.ndarray
    scale: float
    r_squared: float
    converged: bool
    outliers: np.ndarray
    _: KW_ONLY
    row_weights: np.ndarray | None = None  # if they were learned, with these traits of the noise
    noise: list[str] | None = None
    cutoff: float = OUTLIER_CUTOFF
    scores: np.ndarray | None = None  # each row's log odds of being an error
    outlier_model: OutlierModel | None = None

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.outliers)) if self.row_weights is None else self.row_weights

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predictor.predict(X)


def kernel_fit(
    problem: SVRProblem, predictor: SVRPredictor, tuned: Tuned, resid: np.ndarray, converged: bool
) -> KernelFit:
    """Training residuals bunch at epsilon, so held-out ones give the scale where there are any."""
    rows = Sample(problem.Z, problem.y, problem.w, np.empty(0), True, problem.weight_type)
    outliers, scale = beyond_cutoff(resid, rows, 0, problem.tol, tuned.scale)
    columns = problem.coordinates.columns
    if problem.coordinates.rotation is None:
        columns = columns[np.unique(np.concatenate([m.inputs for m in predictor.members]))]
    explained = r_squared(problem.y, resid, problem.w * ~outliers, centred=True)
    scale *= problem.coordinates.y_scale
    return KernelFit(
        predictor, tuned, columns, scale, explained, bool(converged and tuned.converged), outliers
    )


def fit_svr(problem: SVRProblem, tuned: Tuned) -> KernelFit:
    kernel = tuned.params.kernel
    dual = problem.solve(problem.source(kernel), tuned.params, problem.w)
    predictor = assemble(problem, [(kernel, np.arange(problem.Z.shape[1]), dual, 1.0)])
    return kernel_fit(problem, predictor, tuned, dual.resid, dual.converged)
