"""The additive model."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..additive.fit import fit_additive
from ..additive.model import AdditiveFit
from ..core.sample import Sample
from ..design.design import Design
from ..exceptions import InputError
from ..families import family_of
from ..results.additive import AdditiveResult
from .base import Model
from .options import INTERNAL, Options


@dataclass(frozen=True)
class GAMOptions(Options):
    method = "gam"
    takes_families = takes_curves = True

    curved: Any = field(default=None, metadata=INTERNAL)  # the terms that are written s(x)
    hidden: Any = field(default=None, metadata=INTERNAL)  # the plain x beside such a term

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.standardize:
            raise InputError("gam puts every column on one scale, so it needs standardize=True.")

    def resolve(self, design: Design) -> Self:
        spec = design.spec
        if family_of(spec).by_class:
            raise InputError(
                "method='gam' has one linear predictor, and family='multinomial' needs several. "
                "Use 'awlasso', with ns(x, df=3) for a curve."
            )
        if not spec.intercept:
            raise InputError("Each part of a gam averages 0, so its formula needs the intercept.")
        asked = [factor for factor in spec.factors if factor.asks_for_curve]
        for factor in asked:
            if factor.label not in spec.terms:
                raise InputError(f"{factor.label} must be a term of its own; gam finds the pairs.")
        inner = {str(factor.label)[2:-1].strip().strip("`") for factor in asked}
        hidden = [t for t, term in enumerate(spec.terms) if str(term) in inner]
        curved = [spec.terms.index(factor.label) for factor in asked]
        return replace(super().resolve(design), curved=curved, hidden=hidden)


class GAM(Model[GAMOptions, AdditiveResult]):
    """An additive model that finds which terms are lines, which are curves, and which interact.

    On the link's scale the mean is ``a + sum(f_j(x_j)) + sum(f_jk(x_j, x_k))``. Each part is a few
    blocks of features under normal priors, and the blocks compete by marginal likelihood. With
    the row weights v of the outlier model, it minimises ``sum(v deviance) + sum(ridge theta^2)``.
    In the formula, ``s(x)`` asks for a curve in x.

    Parameters
    ----------
    y, X : array or frame
        The response and the predictors.
    **options
        Those of every method, and `family`; see `robustsel.fit`.

    Examples
    --------
    >>> import numpy as np, robustsel as rs
    >>> a, b, c, noise = np.random.default_rng(0).normal(size=(4, 300))
    >>> data = {"a": a, "b": b, "c": c, "y": 3 * np.cos(a) + b + noise / 2}
    >>> rs.GAM.from_formula("y ~ .", data).fit().terms["shape"].to_dict()
    {'a': 'curve', 'b': 'line'}
    """

    _title = "Additive model"
    _Options = GAMOptions
    _Result = AdditiveResult

    @classmethod
    def _fit(cls, sample: Sample, options: GAMOptions) -> AdditiveFit:
        return fit_additive(sample, options.curved, options.hidden, options.executor.track)

    @classmethod
    def _refit_tuned(cls, sample: Sample, options: GAMOptions, fit: Any) -> AdditiveFit:
        return cls._fit(sample, options)
