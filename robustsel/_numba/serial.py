"""Recursions along time, for an autoregressive state that is observed with noise."""

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def whiten(decay: Array, spread: float, noise: Array, A: Array) -> float:
    """Turn each row of A into its standardised innovations, by the Kalman filter.

    The state has the variance `spread`, and keeps the share `decay` of its last value. Gives the
    log determinant of the covariance.
    """
    gain, unit = np.empty(len(decay)), np.empty(len(decay))
    doubt = log_determinant = 0.0
    for i in range(len(decay)):
        doubt = decay[i] ** 2 * doubt + spread * (1 - decay[i] ** 2)
        variance = doubt + noise[i]
        gain[i], unit[i] = doubt / variance, 1 / np.sqrt(variance)
        doubt = gain[i] * noise[i]
        log_determinant += np.log(variance)
    for j in range(A.shape[0]):
        state = 0.0
        for i in range(len(decay)):
            state *= decay[i]
            miss = A[j, i] - state
            state += gain[i] * miss
            A[j, i] = miss * unit[i]
    return log_determinant


@kernel
def carry(decay: Array, A: Array) -> None:
    """Turn each value in a row of A into the sum of the earlier ones, each as it has decayed."""
    for j in range(A.shape[0]):
        total = 0.0
        for i in range(len(decay)):
            total *= decay[i]
            own, A[j, i] = A[j, i], total
            total += own


@kernel
def smooth(decay: Array, spread: float, noise: Array, values: Array) -> Array:
    """The state's mean at each step given all the `values` (Rauch, Tung and Striebel 1965)."""
    state, before, after = np.empty(len(decay)), np.empty(len(decay)), np.empty(len(decay))
    mean = doubt = 0.0
    for i in range(len(decay)):
        before[i] = decay[i] ** 2 * doubt + spread * (1 - decay[i] ** 2)
        gain = before[i] / (before[i] + noise[i])
        mean = decay[i] * mean * (1 - gain) + gain * values[i]
        doubt = gain * noise[i]
        state[i], after[i] = mean, doubt
    for i in range(len(decay) - 1, 0, -1):
        gain = decay[i] * after[i - 1] / before[i]
        state[i - 1] += gain * (state[i] - decay[i] * state[i - 1])
    return state
