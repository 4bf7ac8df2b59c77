"""The likelihood of outliers/residual_shape.py's mixture, which names the entries of `theta`.

`rows` holds each row's residual, position, log weight, log error density and count. `limits`
holds each parameter's lower bound, upper bound and prior precision.
"""

import math

import numpy as np

from .compile import lean_kernel

Array = np.ndarray


@lean_kernel
def mixture(
    theta: Array, limits: Array, rows: Array, unit: float, floor: float, work: Array, system: Array
) -> float:
    """Give the penalised log likelihood, and store its information and gradient in `system`.

    `work` has a row for each parameter. With an empty `system`, it has two, and only gets each
    row's score z and its noise's log density at the centre. At the row, that density is lower by
    ``z^2 / 2``.
    """
    odds, skew, eta = theta[6], theta[7], theta[8]
    errors, lean = 1 / (1 + math.exp(-odds)), math.tanh(skew)
    log_unit, log_share, half = math.log(unit), math.log(errors), 0.5 / eta
    log_floor = math.log(floor) - log_unit
    # The unit t's log density at zero, and its slope in eta: digammas, by recurrence and series.
    height = math.lgamma(half + 0.5) - math.lgamma(half) + math.log(eta / math.pi) / 2
    height, rise = height - math.log(math.cosh(skew)), 0.0
    while half < 30:
        rise += 1 / half - 1 / (half + 0.5)
        half += 1
    x = 1 / (half * half)
    rise += 0.5 / half + x / 8 - x * x / 64 + x * x * x / 128
    height_slope, total = (eta - rise) / (2 * eta * eta), 0.0
    k, n, product = len(system), len(rows[0]), 1.0
    last, inverse, tilt = 0.0, 1.0, math.exp(-skew)
    for i in range(n):
        t, log_weight, log_error = rows[1, i], rows[2, i], rows[3, i] + log_unit
        bend = t * t - 1
        gap = rows[0, i] / unit - theta[0] - theta[1] * t - theta[2] * bend
        side = 1.0 if gap > 0 else -1.0
        wanted = theta[3] + theta[4] * t + theta[5] * bend + theta[9] * log_weight
        spread = max(wanted, log_floor)
        if spread != last:  # without a trend in it, one exponential serves every row
            last, inverse = spread, math.exp(-spread)
        narrowness = inverse * (tilt if gap > 0 else 1 / tilt)
        u = side * min(abs(gap) * narrowness, 1e50)
        drop = math.log(1 + eta * u * u) * (1 + eta) / (2 * eta)
        if k == 0:
            work[0, i], work[1, i] = math.sqrt(2 * drop), height - spread - log_unit
            continue
        evidence = height - spread - drop - log_error - odds
        lesser = math.exp(-abs(evidence))
        good = (1.0 if evidence > 0 else lesser) / (1 + lesser)
        total += rows[4, i] * (max(evidence, 0.0) + log_error + log_share)
        if rows[4, i] == 1 and product < 1e300:
            product *= 1 + lesser  # one logarithm then serves many rows
        else:
            total += rows[4, i] * math.log(1 + lesser)

        pull = u * (1 + eta) / (1 + eta * u * u)
        shift, stretch = good * pull * narrowness, good * (pull * u - 1) * (wanted >= log_floor)
        work[0, i], work[1, i], work[2, i] = shift, shift * t, shift * bend
        work[3, i], work[4, i], work[5, i] = stretch, stretch * t, stretch * bend
        work[6, i] = 1 - good - errors
        work[7, i] = good * (pull * u * side - lean)
        work[8, i] = good * (height_slope + (drop / (1 + eta) - pull * u / 2) / eta)
        work[9, i] = stretch * log_weight
    for a in range(k):
        total -= limits[2, a] * theta[a] * theta[a] / 2
        gradient = -limits[2, a] * theta[a]
        for i in range(n):
            gradient += rows[4, i] * work[a, i]
        system[a, k] = gradient
        for b in range(a + 1):
            information = limits[2, a] + 0.5 if a == b else 0.0
            for i in range(n):
                information += rows[4, i] * work[a, i] * work[b, i]
            system[a, b] = system[b, a] = information
    return total + math.log(product)


@lean_kernel
def scoring_step(
    theta: Array, free: Array, limits: Array, system: Array, work: Array, step: Array
) -> float:
    """Solve for the `free` parameters that no bound holds, and give the gain that it promises.

    `system` is the information matrix, with the gradient as one more column, and `work` has its
    shape. The step moves no parameter by more than 1.
    """
    k = len(theta)
    for a in range(k):
        held = theta[a] <= limits[0, a] if system[a, k] < 0 else theta[a] >= limits[1, a]
        for b in range(k + 1):
            work[a, b] = system[a, b] if free[a] and not held else 1.0 if a == b else 0.0
    for a in range(k):
        for other in range(k):
            ratio = work[other, a] / work[a, a] if other != a else 0.0
            for b in range(k + 1):
                work[other, b] -= ratio * work[a, b]
    gain, longest = 0.0, 1.0
    for a in range(k):
        step[a] = work[a, k] / work[a, a]
        gain, longest = gain + step[a] * system[a, k] / 2, max(longest, abs(step[a]))
    for a in range(k):
        step[a] /= longest
    return gain
