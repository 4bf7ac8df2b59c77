"""The pilot for a family: a ridge fit by likelihood, with its dispersion."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.sample import Sample
from ..families import family_of
from ..families.family import Family
from ..families.law import Outcomes
from ..solvers.criteria import first_lowest
from .parts import Block, Pilot

_FREE_SD = 3.0  # the prior sd of a chosen column's slope, which keeps separated classes finite
_ALPHAS = 10.0 ** np.arange(-1.5, 2.6, 0.25)  # as multiples of one over a typical information


@dataclass(frozen=True)
class GLMPilot(Pilot):
    """The first `free` slopes have a light ridge. The others share the one with most evidence."""

    family: Family
    free: int
    coef: np.ndarray = field(default_factory=lambda: np.zeros(0))
    covariance: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    ridge: float = 10.0
    alpha: float = 0.0  # the overdispersion
    dispersion: float = 1.0  # what is left beside that, under the sample's own weights
    steps: int = 0

    @property
    def df(self) -> float:
        if not self.covariance.any():
            return 0.0
        shrunk = self.ridge * self.covariance.diagonal()[self.free :].sum()
        return max(len(self.coef) - float(shrunk), self.free)

    def likelihood(self, sample: Sample) -> Family:
        family = family_of(sample)
        return family.overdispersed(self.alpha, family.exposure(sample))

    def stepped(self, block: Block, y: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> Self:
        pilot, part, v = replace(self, steps=self.steps + 1), block.sample, trust * weights
        if not self.steps:
            coef = np.zeros(part.X.shape[1])
            coef[: part.intercept] = self.family.null_intercept(part, v * part.w)
            pilot = replace(pilot, coef=coef)
            for _ in range(2):
                pilot = pilot.with_dispersion(part, v)._newton(part, v)._newton(part, v)
        if self.steps % 2 == 0:  # the overdispersion costs more than a step, and moves less
            pilot = replace(pilot, alpha=_alpha(self.family, part, pilot._eta(part), v))
        return pilot.with_dispersion(part, v)._newton(part, v)

    def restarted(self) -> Self:
        return type(self)(self.family, self.free)

    def held_out(self, block: Block, y: np.ndarray, own: np.ndarray | float) -> Outcomes:
        part, eta = block.sample, self._eta(block.sample)
        _, score, curvature = self.likelihood(part).derivatives(y, eta)
        variance = np.abs(np.einsum("ij,ij->i", part.X @ self.covariance, part.X))
        own = own * part.w / self.dispersion
        if self.family.repeats_by_chance():  # the other rows that are equal to it stay
            own = own / np.maximum(block.counts, 1)
        variance /= np.maximum(1 - own * curvature * variance, 1e-3)
        eta = eta - np.clip(own * score * variance, -10, 10)
        if part.doubt is not None:
            variance += part.doubt**2 @ self.coef**2
        if part.effect_variance is not None:
            variance += part.effect_variance
        return Outcomes(y, eta, variance, family_of(part).exposure(part), block.counts)

    def optimum(self, block: Block, v: np.ndarray) -> Self:
        """Under this ridge, with its dispersion. The block may lack the last features."""
        width = block.sample.X.shape[1]
        pilot = replace(self, coef=self.coef[:width], covariance=self.covariance[:width, :width])
        for _ in range(30):
            before, pilot = pilot.coef, replace(pilot._newton(block.sample, v), ridge=self.ridge)
            if ((pilot.coef - before) ** 2 <= 1e-2 * pilot.covariance.diagonal()).all():
                break
        return pilot.with_dispersion(block.sample, v)

    def with_dispersion(self, part: Sample, v: np.ndarray) -> Self:
        dispersion = self.likelihood(part).dispersion(part, self._eta(part), v, self.df)
        return replace(self, dispersion=dispersion)

    def _eta(self, part: Sample) -> np.ndarray:
        return part.predictor(0, self.coef)

    def _newton(self, part: Sample, v: np.ndarray) -> Self:
        """One Newton step for the slopes, then MacKay's (1992) for the ridge."""
        A, w, family = part.X, v * part.w / self.dispersion, self.likelihood(part)
        prior = np.where(np.arange(A.shape[1]) < self.free, _FREE_SD**-2, self.ridge)
        prior[: part.intercept] = 1e-9
        eta = self._eta(part)
        loss, score, curvature = family.derivatives(part.y, eta)
        hessian = (A.T * (w * curvature)) @ A
        covariance = np.linalg.inv(hessian + np.diag(prior + 1e-11 * hessian.diagonal()))
        step = covariance @ ((w * score) @ A - prior * self.coef)
        move, coef = A @ step, self.coef
        for share in 0.3 ** np.arange(30):
            rise = w @ (family.derivatives(part.y, eta + share * move)[0] - loss)
            if rise + share * (prior * step) @ (coef + share * step / 2) <= 1e-6:
                coef = coef + share * step
                break
        shrunk = coef[self.free :]
        df = len(shrunk) - self.ridge * covariance.diagonal()[self.free :].sum()
        ridge = (max(df, 0) + 1e-3) / (shrunk @ shrunk + 1e-15)
        return replace(self, coef=coef, covariance=covariance, ridge=min(ridge, 30 * self.ridge))


def _alpha(family: Family, part: Sample, eta: np.ndarray, trust: np.ndarray) -> float:
    """The overdispersion whose variances best match the squared scores, up to a factor."""
    exposure, w = family.exposure(part), trust * part.counts
    plain = family.information(part.y, eta)
    alphas = np.r_[0, _ALPHAS / np.average(exposure * np.minimum(plain, 1e50), weights=w)]
    if np.array_equal(family.overdispersed(alphas[-1], exposure).information(part.y, eta), plain):
        return 0.0
    squares, costs = w * exposure * family.pearson_squares(part.y, eta), []
    for alpha in alphas:
        shares = family.overdispersed(alpha, exposure).information(part.y, eta) / plain
        factor = max(squares @ shares / w.sum(), 1)
        costs.append(squares @ shares / factor + w @ np.log(factor / shares))
    return float(alphas[first_lowest(np.array(costs))])
