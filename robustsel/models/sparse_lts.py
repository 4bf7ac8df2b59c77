"""Sparse least trimmed squares."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack

from ..core.parallel import Progress
from ..linear.fit import LinearFit
from ..linear.sparse_lts import TrimmedLasso
from ..results.linear import LinearResult
from ..solvers.path import PathSolver
from ..solvers.standardize import StandardizedSample
from .keywords import SparseLTSKeywords
from .linear import LinearModel, LinearOptions


@dataclass(frozen=True)
class SparseLTSOptions(LinearOptions):
    method = "sparse_lts"

    trim: float = 0.25
    reweight: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._number("trim", 0, 0.5)


class SparseLTS(LinearModel[SparseLTSOptions]):
    """Sparse least trimmed squares (Alfons, Croux and Gelper 2013).

    Minimises ``sum(r^2) / (2 h) + lam |b|_1`` over the slopes and the ``h = ceil((1 - trim) n)``
    rows that fit best, on columns scaled by their MAD.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors; the intercept is added.
    trim : float, default 0.25
        The share of rows left out, up to 0.5. The fit resists that share of outliers.
    reweight : bool, default True
        Refit, at the same lambda, on all rows within 2.5 scales of the trimmed fit.
    **options
        Those of all linear methods; see `robustsel.fit`.

    Examples
    --------
    >>> import robustsel as rs
    >>> made = rs.datasets.contaminated(share=0.2)
    >>> result = rs.SparseLTS.from_formula("y ~ .", made.data).fit()
    >>> bool(made.outliers.isin(result.outliers).all())
    True
    """

    _title = "Sparse LTS"
    _Options = SparseLTSOptions
    _rejects_flagged_rows = True

    if TYPE_CHECKING:

        def __init__(self, y: Any, X: Any, **options: Unpack[SparseLTSKeywords]): ...
        @classmethod
        def from_formula(
            cls, formula: str, data: Any, **options: Unpack[SparseLTSKeywords]
        ) -> Self: ...
        def fit(self, **options: Unpack[SparseLTSKeywords]) -> LinearResult: ...

    @classmethod
    def _solver(
        cls, data: StandardizedSample, options: SparseLTSOptions, progress: Progress
    ) -> PathSolver:
        factor, trim = options.factor, options.trim
        return TrimmedLasso(data, factor, trim, options.reweight, options.seed, progress)

    @classmethod
    def _facts(cls, options: SparseLTSOptions, fit: LinearFit) -> dict[str, Any]:
        after = "then reweighted" if options.reweight else "raw fit"
        trimming = f"{100 * options.trim:g}% of the rows, {after}"
        return {"Trimming": trimming, **super()._facts(options, fit)}
