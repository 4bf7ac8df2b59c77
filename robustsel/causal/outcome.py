"""What an independence test returns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri


@dataclass(frozen=True)
class Outcome:
    statistic: float
    pvalue: float
    evidence: float  # the p-value as a normal deviate, which still ranks tests where it underflows


NO_EVIDENCE = Outcome(0.0, 1.0, -np.inf)


def by_moments(statistic: float, mean: float, variance: float, df: float | None = None) -> Outcome:
    """Refer `statistic` to the chi-squared with `df`, shifted and scaled to these moments.

    Without `df` there is no shift, which is the gamma approximation.
    """
    if not (mean > 0 and variance > 0):
        return NO_EVIDENCE
    df = df or 2 * mean**2 / variance
    value = max(df + (statistic - mean) * np.sqrt(2 * df / variance), 0)
    evidence = (np.cbrt(value / df) - 1 + 2 / (9 * df)) * np.sqrt(4.5 * df)
    return Outcome(float(statistic), float(chdtrc(df, value)), float(evidence))


def combined(first: Outcome, second: Outcome, share: float) -> Outcome:
    """Simes' (1986) test that neither shows dependence. `first` has that share of the level."""
    p, q = first.pvalue, second.pvalue
    pvalue = min(p / share, q / (1 - share), max(p, q))
    evidence = -ndtri(pvalue) if pvalue > 1e-12 else max(7.0, first.evidence, second.evidence)
    return Outcome(first.statistic + second.statistic, pvalue, float(evidence))
