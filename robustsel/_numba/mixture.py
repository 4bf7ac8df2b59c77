"""The likelihood of the noise model in robust/noise.py, which names the entries of `theta`.

`rows` holds each row's residual, position, log weight, log error density and count. `limits`
holds each parameter's lower bound, upper bound and prior precision.
"""

import math

import numpy as np

from .compile import kernel

Array = np.ndarray

MAX_STEPS = 40


@kernel
def mixture(
    theta: Array, rows: Array, unit: float, floor: float, fit: Array, slopes: Array
) -> float:
    """Give the log likelihood, and store each row's gradient of it in a column of `slopes`.

    `fit` gets each row's score z, and its noise's log density at the centre. At the row, that
    density is lower by ``z^2 / 2``. If `slopes` is empty, nothing else is computed.
    """
    odds, skew, eta = theta[6], theta[7], theta[8]
    errors, lean = 1 / (1 + math.exp(-odds)), math.tanh(skew)
    log_unit, log_share, a = math.log(unit), math.log(errors), 0.5 / eta
    log_floor = math.log(floor) - log_unit
    # The unit t's log density at zero, and its slope in eta: digammas, by recurrence and series.
    height = math.lgamma(a + 0.5) - math.lgamma(a) + math.log(eta / math.pi) / 2
    height, rise = height - math.log(math.cosh(skew)), 0.0
    while a < 30:
        rise += 1 / a - 1 / (a + 0.5)
        a += 1
    b = 1 / (a * a)
    rise += 0.5 / a + b / 8 - b * b / 64 + b * b * b / 128
    height_slope, total = (eta - rise) / (2 * eta * eta), 0.0
    for i in range(rows.shape[1]):
        t, log_weight, log_error = rows[1, i], rows[2, i], rows[3, i] + log_unit
        bend = t * t - 1
        gap = rows[0, i] / unit - theta[0] - theta[1] * t - theta[2] * bend
        side = 1.0 if gap > 0 else -1.0
        spread = max(theta[3] + theta[4] * t + theta[5] * bend + theta[9] * log_weight, log_floor)
        narrowness = math.exp(-spread - skew * side)
        u = side * min(abs(gap) * narrowness, 1e50)
        drop = math.log1p(eta * u * u) * (1 + eta) / (2 * eta)
        fit[0, i], fit[1, i] = math.sqrt(2 * drop), height - spread - log_unit
        if slopes.shape[1] == 0:
            continue
        evidence = height - spread - drop - log_error - odds
        lesser = math.exp(-abs(evidence))
        good = (1.0 if evidence > 0 else lesser) / (1 + lesser)
        total += rows[4, i] * (max(evidence, 0.0) + math.log(1 + lesser) + log_error + log_share)

        pull = u * (1 + eta) / (1 + eta * u * u)
        shift, stretch = good * pull * narrowness, good * (pull * u - 1)
        slopes[0, i], slopes[1, i], slopes[2, i] = shift, shift * t, shift * bend
        slopes[3, i], slopes[4, i], slopes[5, i] = stretch, stretch * t, stretch * bend
        slopes[6, i] = 1 - good - errors
        slopes[7, i] = good * (pull * u * side - lean)
        slopes[8, i] = good * (height_slope + (drop / (1 + eta) - pull * u / 2) / eta)
        slopes[9, i] = stretch * log_weight
    return total


@kernel
def scoring_step(theta: Array, free: Array, limits: Array, system: Array, step: Array) -> float:
    """Solve for the `free` parameters that no bound holds, and give the gain that it promises.

    `system` is the information matrix, with the gradient as one more column.
    """
    k = len(theta)
    work = np.empty((k, k + 1))
    for a in range(k):
        held = theta[a] <= limits[0, a] if system[a, k] < 0 else theta[a] >= limits[1, a]
        for b in range(k + 1):
            work[a, b] = system[a, b] if free[a] and not held else 1.0 if a == b else 0.0
    for a in range(k):
        for other in range(k):
            ratio = work[other, a] / work[a, a] if other != a else 0.0
            for b in range(k + 1):
                work[other, b] -= ratio * work[a, b]
    gain = 0.0
    for a in range(k):
        step[a] = work[a, k] / work[a, a]
        gain += step[a] * system[a, k] / 2
    return gain


@kernel
def maximise(
    theta: Array, free: Array, limits: Array, rows: Array, unit: float, floor: float, system: Array
) -> float:
    """Climb the penalised log likelihood in place, give it, and leave its `system` there."""
    k, n = len(theta), rows.shape[1]
    trial, step, fit, slopes = np.empty(k), np.empty(k), np.empty((2, n)), np.empty((k, n))
    best, length, halvings, steps = -np.inf, 0.0, 0, 0
    for a in range(k):
        step[a] = 0.0
    while halvings < 8:
        prior = 0.0
        for a in range(k):
            trial[a] = min(max(theta[a] + length * step[a], limits[0, a]), limits[1, a])
            prior += limits[2, a] * trial[a] * trial[a] / 2
        value = mixture(trial, rows, unit, floor, fit, slopes) - prior
        if steps and not value > best:
            length, halvings = length / 2, halvings + 1
            continue
        best, halvings, steps = value, 0, steps + 1
        for a in range(k):
            theta[a], total = trial[a], 0.0
            for i in range(n):
                total += rows[4, i] * slopes[a, i]
            system[a, k] = total - limits[2, a] * theta[a]
            for b in range(a + 1):
                total = limits[2, a] + 0.5 if a == b else 0.0
                for i in range(n):
                    total += rows[4, i] * slopes[a, i] * slopes[b, i]
                system[a, b] = system[b, a] = total
        if steps > MAX_STEPS or scoring_step(theta, free, limits, system, step) < 0.05:
            break
        length = 1.0
        for a in range(k):
            length = min(length, 1 / abs(step[a]))
    return best
