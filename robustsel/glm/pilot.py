"""A ridge fit by likelihood that predicts each row without that row, and its dispersion."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..families.family import Family
from ..families.law import Outcomes

FREE_SD = 3.0  # the prior sd of a chosen column's slope, which keeps separated classes finite
OVERDISPERSION_PRICE = 2.0  # in log likelihood, for alpha and for a factor beside it
DISAGREEMENT = 1.0  # in scaled deviance for each slope, which is what chance alone may cost
_ALPHAS = 10.0 ** np.arange(-1.5, 2.6, 0.25)  # as multiples of one over a typical information


@dataclass(frozen=True)
class Pilot:
    """The first `free` slopes have a light ridge. The others share the one with most evidence."""

    family: Family
    free: int
    coef: np.ndarray
    covariance: np.ndarray
    ridge: float = 10.0
    alpha: float = 0.0  # the overdispersion
    dispersion: float = 1.0  # what is left beside that, under the sample's own weights

    @classmethod
    def blank(cls, family: Family, free: int) -> "Pilot":
        return cls(family, free, np.zeros(0), np.zeros((0, 0)))

    def first(self, width: int) -> "Pilot":
        """A start for a fit to the leading columns alone."""
        return replace(self, coef=self.coef[:width], covariance=self.covariance[:width, :width])

    def started(self, part: Sample, trust: np.ndarray) -> "Pilot":
        """`part.X` has the pilot's columns, led by any intercept."""
        coef = np.zeros(part.X.shape[1])
        coef[: part.intercept] = self.family.null_intercept(part, trust * part.w)
        pilot = replace(self, coef=coef)
        for _ in range(2):
            pilot = pilot.with_dispersion(part, trust).stepped(part, trust).stepped(part, trust)
        return pilot

    def refitted(self, part: Sample, trust: np.ndarray) -> "Pilot":
        """The slopes at their optimum, under this ridge and dispersion."""
        pilot = self
        for _ in range(30):
            before, pilot = pilot.coef, replace(pilot.stepped(part, trust), ridge=self.ridge)
            if ((pilot.coef - before) ** 2 <= 1e-2 * pilot.covariance.diagonal()).all():
                break
        return pilot

    def agreeing(self, part: Sample, trust: np.ndarray) -> "Pilot":
        """With alpha lowered until the slopes suit the family's own likelihood too.

        Overdispersion discounts the largest means. That only pays if the model is right for them.
        """
        pilot = self.refitted(part, trust)
        if self.alpha:
            plain = replace(pilot, alpha=0.0).with_dispersion(part, trust).refitted(part, trust)
            plain, w = plain.with_dispersion(part, trust), trust * part.w

            def deviance(fit: Pilot) -> float:
                return float(w @ self.family.deviance(part.y, part.predictor(0, fit.coef)))

            most = deviance(plain) + DISAGREEMENT * plain.dispersion * (plain.df + 5)
            for _ in range(4):
                if deviance(pilot) <= most:
                    break
                pilot = replace(pilot, alpha=pilot.alpha / 4).with_dispersion(part, trust)
                pilot = pilot.refitted(part, trust)
            else:
                pilot = plain
        return pilot.with_dispersion(part, trust)

    @property
    def df(self) -> float:
        shrunk = self.ridge * self.covariance.diagonal()[self.free :].sum()
        return max(len(self.coef) - float(shrunk), self.free) if self.covariance.any() else 0.0

    def likelihood(self, sample: Sample) -> Family:
        return self.family.overdispersed(self.alpha, self.family.exposure(sample))

    def stepped(self, part: Sample, trust: np.ndarray) -> "Pilot":
        """One Newton step for the slopes, then MacKay's (1992) for the ridge."""
        A, w, family = part.X, trust * part.w / self.dispersion, self.likelihood(part)
        prior = np.where(np.arange(A.shape[1]) < self.free, FREE_SD**-2, self.ridge)
        prior[: part.intercept] = 1e-9
        eta = part.predictor(0, self.coef)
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

    def held_out(self, part: Sample, trust: np.ndarray | float) -> Outcomes:
        """The rows of `part`, each predicted as if it had not had its `trust` in the fit."""
        eta, A = part.predictor(0, self.coef), part.X
        _, score, curvature = self.likelihood(part).derivatives(part.y, eta)
        variance = np.abs(np.einsum("ij,ij->i", A @ self.covariance, A))
        own = trust * part.w / np.maximum(part.counts, 1) / self.dispersion
        variance /= np.maximum(1 - own * curvature * variance, 1e-3)
        eta = eta - np.clip(own * score * variance, -10, 10)
        if part.doubt is not None:
            variance += part.doubt**2 @ self.coef**2
        return Outcomes(part.y, eta, variance, self.family.exposure(part), part.counts)

    def with_dispersion(self, part: Sample, trust: np.ndarray, extra: bool = False) -> "Pilot":
        """The variance of the scores over their information. With `extra`, alpha is learned too."""
        eta, w = part.predictor(0, self.coef), trust * part.w
        pilot = replace(self, alpha=_alpha(self.family, part, eta, trust)) if extra else self
        family, rows = pilot.likelihood(part), float(trust @ part.counts)
        score = w * family.derivatives(part.y, eta)[1]
        spare = max(1 - self.df / rows, 0.2)
        dispersion = score @ (score / part.counts) / (w @ family.information(eta)) / spare
        return replace(pilot, dispersion=float(max(dispersion, family.least_dispersion(part))))


def _alpha(family: Family, part: Sample, eta: np.ndarray, trust: np.ndarray) -> float:
    """The overdispersion whose variances best match the squared scores, up to a factor."""
    exposure, w = family.exposure(part), trust * part.counts
    plain = family.information(eta)
    alphas = np.r_[0, _ALPHAS / np.average(exposure * np.minimum(plain, 1e50), weights=w)]
    if np.array_equal(family.overdispersed(alphas[-1], exposure).information(eta), plain):
        return 0.0
    deviances, costs = family.deviance(part.y, eta), []
    score = family.derivatives(part.y, eta)[1]
    squares = w * exposure * np.minimum(score**2 / plain, 30 * (1 + deviances) ** 2)
    for alpha in alphas:
        shares = family.overdispersed(alpha, exposure).information(eta) / plain
        factor = max(squares @ shares / w.sum(), 1)
        cost = squares @ shares / factor + w @ np.log(factor / shares)
        costs.append(cost / 2 + OVERDISPERSION_PRICE * (int(alpha > 0) + int(factor > 1.1)))
    return float(alphas[np.argmin(costs)])
