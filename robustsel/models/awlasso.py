"""The adaptive-weight lasso."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy as np

from ..core.parallel import Progress
from ..design.design import Design
from ..exceptions import InputError
from ..families import family_of
from ..linear.awlasso import robust_solver
from ..linear.awlasso_paper import PaperSchedule
from ..linear.fit import LinearFit
from ..outliers.self_paced import PAPER, SCALED, Schedule
from ..report.summary import noise_in_words
from ..results.linear import LinearResult
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample
from .bounded import AnyStorageModel, BoundedOptions
from .keywords import AWLassoKeywords
from .options import Criterion, PenaltyName

_MAX_THRESHOLDS = 1_000


@dataclass(frozen=True)
class AWLassoOptions(BoundedOptions):
    method = "awlasso"

    criterion: Criterion | None = None
    penalty: PenaltyName | None = None
    schedule: Literal["scaled", "paper"] = "scaled"
    gamma: float | None = None
    mu: float | None = None
    k0: float | None = None
    k_end: float | None = None

    @property
    def least_squares(self) -> bool:
        return self.schedule == "scaled"

    def __post_init__(self) -> None:
        paper = self.schedule == "paper"
        if self.criterion is None:
            # These penalties ask for a sparse fit, and a lambda means something only with its own.
            sparse = paper or self.penalty in ("mcp", "scad", "adaptive") or self.lam is not None
            self._set("criterion", "bic" if sparse else "auto")
        if self.penalty is None and (self.criterion != "auto" or self.lam is not None):
            self._set("penalty", "lasso" if paper else "mcp")
        if self.penalty is None and self.l1_ratio != 1:  # that asks for an elastic net
            self._set("penalty", "lasso")
        super().__post_init__()
        for name in ("gamma", "mu", "k0", "k_end"):
            self._number(name, 1 if name == "mu" else 0, ends="()")
        steps = self.thresholds
        if steps.k0 <= steps.k_end:
            raise InputError(f"k0 ({steps.k0:g}) must be above k_end ({steps.k_end:g}).")
        if np.log(steps.k0 / steps.k_end) > _MAX_THRESHOLDS * np.log(steps.mu):
            raise InputError(f"mu takes over {_MAX_THRESHOLDS} steps from k0 to k_end; raise it.")

    def resolve(self, design: Design) -> Self:
        given = [name for name in ("gamma", "mu", "k0", "k_end") if getattr(self, name)]
        if self.schedule == "paper":
            given.append("schedule='paper'")
        if given and not family_of(design.spec).least_squares:
            raise InputError(f"{given[0]} is a rule for residuals, so it needs family='gaussian'.")
        if self.schedule == "paper" and (design.spec.absorbed or design.spec.sparse):
            raise InputError("schedule='paper' needs dense columns, and no factors after '|'.")
        return super().resolve(design)

    @property
    def thresholds(self) -> Schedule:
        steps = (PAPER if self.schedule == "paper" else SCALED).as_given(vars(self))
        return replace(steps, fits_every_column=isinstance(self.lam, float) and self.lam == 0)


class AWLasso(AnyStorageModel[AWLassoOptions]):
    """The adaptive-weight lasso (Guo, Wang and Su 2019): selects columns and weights rows.

    Learns a weight v for each row, and minimises ``sum(v r^2) / (2 sum(v)) + penalty``. The
    weights follow ``v = clip(gamma (1 / z - k), 0, 1)``, where z is the size of a residual.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors; the intercept is added.
    schedule : {"scaled", "paper"}
        "scaled" starts from a high-breakdown fit, learns the shape of the noise, and rejects the
        rows that are more likely errors. "paper" is the published algorithm: a random half to
        start, raw residuals, the loss over 2n and the L1 penalty. It does not resist leverage.
    gamma, mu, k0, k_end : float, optional
        k falls from `k0` to `k_end`, divided by `mu` at each step. The defaults are 0.4, 1.2, 2.5
        and 0.0001 for "paper". For "scaled" they are 10, 1.2, 0.4 and a learned end; a given
        `k_end` rejects the rows beyond ``1 / k_end`` scales.
    **options
        Those of all linear methods; see `robustsel.fit`.

    Examples
    --------
    >>> import robustsel as rs
    >>> result = rs.AWLasso.from_formula("stack_loss ~ .", rs.datasets.stackloss()).fit()
    >>> result.selected, list(result.outliers)
    (['air_flow', 'water_temp'], [1, 3, 4, 21])
    """

    _title = "AWLASSO"
    _Options = AWLassoOptions

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[AWLassoKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[AWLassoKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[AWLassoKeywords]) -> LinearResult: ...

    @classmethod
    def _solver(
        cls, data: StandardizedSample, options: AWLassoOptions, progress: Progress
    ) -> PathSolver:
        if options.schedule == "paper":
            return PaperSchedule(data, options.thresholds, options.seed)
        return robust_solver(data, options.factor, options.thresholds, progress)

    @classmethod
    def _schedule(cls, options: AWLassoOptions) -> Schedule:
        return options.thresholds

    @classmethod
    def _scales_robustly(cls, options: AWLassoOptions) -> bool:
        return options.schedule == "scaled"

    @classmethod
    def _facts(cls, options: AWLassoOptions, fit: LinearFit) -> dict[str, Any]:
        steps, facts = options.thresholds, {}
        gamma, k_end = steps.gamma, steps.k_end
        if options.schedule == "paper":
            rule = (
                f"the paper's (gamma {gamma:g}, mu {steps.mu:g}, k from {steps.k0:g} to {k_end:g})"
            )
        elif steps.fixed_limit:
            rule = f"1 within {1 / (k_end + 1 / gamma):.2g} scales, and 0 beyond {1 / k_end:.2g}"
        else:
            rule = "0 where an error is more likely than noise"
        if fit.noise or fit.noise is not None and not fit.deviance:
            facts["Noise"] = noise_in_words(fit.noise)
        return {"Row weights": rule, **facts, **super()._facts(options, fit)}
