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
    theta: Array, limits: Array, rows: Array, unit: float, floor: float, peak: float,
    peak_slope: float, work: Array, system: Array,
) -> float:  # fmt: skip
    """Give the penalised log likelihood, and store its information and gradient in `system`.

    `peak` is the log density at zero of the noise with a width of 1, and `peak_slope` is its slope
    in the tails' parameter. `work` has a row for each parameter. With an empty `system`, its first
    two rows get each row's squared score z and its noise's log density at the centre. At the row,
    that density is lower by ``z^2 / 2``.
    """
    odds, skew, eta = theta[6], theta[7], theta[8]
    errors, lean = 1 / (1 + math.exp(-odds)), math.tanh(skew)
    log_unit, power = math.log(unit), (1 + eta) / eta
    log_floor, k, n = math.log(floor) - log_unit, len(system), len(rows[0])
    # One exponential or logarithm in each loop is much faster than all of them in one.
    last, inverse, tilt = 0.0, 1.0, math.exp(-skew)
    for i in range(n):
        t = rows[1, i]
        bend = t * t - 1
        gap = rows[0, i] / unit - theta[0] - theta[1] * t - theta[2] * bend
        wanted = theta[3] + theta[4] * t + theta[5] * bend + theta[9] * rows[2, i]
        spread = max(wanted, log_floor)
        if spread != last:  # without a trend in it, one exponential serves every row
            last, inverse = spread, math.exp(-spread)
        narrowness = inverse * (tilt if gap > 0 else 1 / tilt)
        work[1, i], work[2, i], work[3, i] = peak - spread - log_unit, narrowness, wanted
        work[4, i] = min(max(gap * narrowness, -1e50), 1e50)
    for i in range(n):
        work[0, i] = power * math.log(1 + eta * work[4, i] * work[4, i])
    for i in range(n if k else 0):
        work[5, i] = evidence = work[1, i] - work[0, i] / 2 - rows[3, i] - odds
        work[6, i] = math.exp(-abs(evidence))
    total, product, log_share = 0.0, 1.0, math.log(errors) + log_unit
    for i in range(n if k else 0):
        t, narrowness, u = rows[1, i], work[2, i], work[4, i]
        evidence, lesser = work[5, i], work[6, i]
        good = (1.0 if evidence > 0 else lesser) / (1 + lesser)
        total += rows[4, i] * (max(evidence, 0.0) + rows[3, i] + log_share)
        if rows[4, i] == 1 and product < 1e300:
            product *= 1 + lesser  # one logarithm then serves many rows
        else:
            total += rows[4, i] * math.log(1 + lesser)

        bend, pull = t * t - 1, u * (1 + eta) / (1 + eta * u * u)
        shift, stretch = good * pull * narrowness, good * (pull * u - 1) * (work[3, i] >= log_floor)
        work[8, i] = good * (peak_slope + (work[0, i] / (1 + eta) - pull * u) / (2 * eta))
        work[0, i], work[1, i], work[2, i] = shift, shift * t, shift * bend
        work[3, i], work[4, i], work[5, i] = stretch, stretch * t, stretch * bend
        work[6, i] = 1 - good - errors
        work[7, i] = good * (pull * abs(u) - lean)
        work[9, i] = stretch * rows[2, i]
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
