"""The likelihood of the noise model in robust/noise.py, which names the entries of `theta`."""

import math

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def mixture(
    theta: Array,
    resid: Array,
    position: Array,
    log_weight: Array,
    log_error: Array,
    counts: Array,
    log_floor: float,
    height: float,
    height_slope: float,
    drop: Array,
    peak: Array,
    slopes: Array,
) -> float:
    """Give the log likelihood, and store each row's gradient of it in a column of `slopes`.

    A row's noise has the log density ``peak - drop``. `height` is that of the unit t at zero, and
    `height_slope` its derivative in the tail weight.
    """
    odds, skew, eta = theta[6], theta[7], theta[8]
    errors, lean = 1 / (1 + math.exp(-odds)), math.tanh(skew)
    height -= math.log(math.cosh(skew))
    total, log_share = 0.0, math.log(errors)
    for i in range(len(resid)):
        t = position[i]
        bend = t * t - 1
        gap = resid[i] - theta[0] - theta[1] * t - theta[2] * bend
        side = 1.0 if gap > 0 else -1.0
        spread = max(
            theta[3] + theta[4] * t + theta[5] * bend + theta[9] * log_weight[i], log_floor
        )
        narrowness = math.exp(-spread - skew * side)
        u = side * min(abs(gap) * narrowness, 1e50)
        drop[i], peak[i] = math.log1p(eta * u * u) * (1 + eta) / (2 * eta), height - spread
        evidence = peak[i] - drop[i] - log_error[i] - odds
        lesser = math.exp(-abs(evidence))
        good = (1.0 if evidence > 0 else lesser) / (1 + lesser)
        total += counts[i] * (max(evidence, 0.0) + math.log1p(lesser) + log_error[i] + log_share)

        pull = u * (1 + eta) / (1 + eta * u * u)
        shift, stretch = good * pull * narrowness, good * (pull * u - 1)
        slopes[0, i], slopes[1, i], slopes[2, i] = shift, shift * t, shift * bend
        slopes[3, i], slopes[4, i], slopes[5, i] = stretch, stretch * t, stretch * bend
        slopes[6, i] = 1 - good - errors
        slopes[7, i] = good * (pull * u * side - lean)
        slopes[8, i] = good * (height_slope + (drop[i] / (1 + eta) - pull * u / 2) / eta)
        slopes[9, i] = stretch * log_weight[i]
    return total
