"""The self-paced weight rule of AWLASSO, and its falling sequence of k."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, log
from typing import Any

import numpy as np


def self_paced(resid: np.ndarray, k: float | np.ndarray, gamma: float) -> np.ndarray:
    """1 up to ``|r| = 1 / (k + 1 / gamma)``, and 0 from ``|r| = 1 / k``."""
    ramp = gamma * (1 / np.maximum(np.abs(resid), 1e-150) - k)
    return np.minimum(np.maximum(ramp, 0.0), 1.0)


@cache
def normal_variance(k: float, gamma: float) -> float:
    """The weighted variance that the rule leaves of standard normal residuals."""
    z = np.linspace(0, min(1 / k, 9), 2_000)[1:]
    mass = self_paced(z, k, gamma) * np.exp(-(z**2) / 2)
    return float(mass @ z**2 / mass.sum())


@dataclass(frozen=True)
class Schedule:
    gamma: float
    mu: float
    k0: float
    k_end: float
    fixed_limit: float | None = None  # 1 / k_end, if the user set it; otherwise it is learned
    fixed_ramp: bool = False  # the user set gamma or k_end, so the rule holds for any noise
    fits_every_column: bool = False  # lambda is 0, so a wrong cell matters wherever it is

    def as_given(self, options: Mapping[str, Any]) -> "Schedule":
        """With those of gamma, mu, k0 and k_end that the user's `options` set."""
        given = {name: options[name] for name in ("gamma", "mu", "k0", "k_end") if options[name]}
        if not given:
            return self
        limit = 1 / given["k_end"] if "k_end" in given else None
        return replace(self, **given, fixed_limit=limit, fixed_ramp=bool(limit or "gamma" in given))

    def above_end(self) -> list[float]:
        """k0, k0 / mu, ... for as long as k is above k_end."""
        count = ceil(log(self.k0 / self.k_end) / log(self.mu))
        return [self.k0 / self.mu**i for i in range(count)]


def sensitivity(weights: Callable[[float], np.ndarray], w: np.ndarray) -> float:
    """The mean slope of weight times residual, over the mean weight.

    `weights` gives each row's weight when its residual is multiplied by a number.
    """
    slopes = (1.2 * weights(1.2) - 0.8 * weights(0.8)) / 0.4
    return float(min(max(w @ slopes / max(w @ weights(1.0), 1e-300), 0.1), 1))


PAPER = Schedule(gamma=0.4, mu=1.2, k0=2.5, k_end=1e-4)
SCALED = Schedule(gamma=10.0, mu=1.2, k0=0.4, k_end=1 / 3.5)
