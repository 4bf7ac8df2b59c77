"""Sparse least trimmed squares."""

from dataclasses import dataclass
from typing import Any

from ..solvers.path import PathSolver
from ..solvers.sample import Sample
from ..solvers.scaled import scale_sample
from ..solvers.sparse_lts import TrimmedLasso
from ..tuning.lam import LinearFit
from ..tuning.work import Work
from .linear import LinearModel, LinearOptions


@dataclass(frozen=True)
class SparseLTSOptions(LinearOptions):
    method = "sparse_lts"
    title = "Sparse LTS"

    trim: float = 0.25
    reweight: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._number("trim", 0, 0.5)
        self._flag("reweight")

    def solver(self, sample: Sample, work: Work) -> PathSolver:
        data = scale_sample(sample, self.standardize, robust=True)
        return TrimmedLasso(
            data, self.penalty_factor, self.trim, self.reweight, self.seed, work.track
        )

    def facts(self, fit: LinearFit) -> dict[str, Any]:
        trimming = (
            f"{100 * self.trim:g}% of the rows, {'then reweighted' if self.reweight else 'raw fit'}"
        )
        return {"Trimming": trimming, **super().facts(fit)}


class SparseLTS(LinearModel):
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

    _Options = SparseLTSOptions
