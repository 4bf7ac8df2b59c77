"""The causal selection paper's simulation: a small nonlinear network."""

import numpy as np
import pandas as pd

_LINKS = (np.sin, np.cos, np.exp, np.square, lambda x: x * x * x)


def causal_network(
    n: int = 500,
    irrelevant: int = 15,
    *,
    noise: float = 0.2,
    feature_noise: float = 0.5,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate a network in which y's parents are x2, x3 and x4, and x1 and x5 are proxies.

    x1 causes x2, x3 and x4, which together cause both y and x5. Each edge is ``w f(x)``, with w
    uniform on (0.3, 0.7) and f one of sin, cos, exp, square and cube. f takes x standardised and
    clipped to (-2, 2), and is itself standardised, so that no edge swamps the others.

    Parameters
    ----------
    n : int
        Rows.
    irrelevant : int
        Further columns of pure noise, from x6 on.
    noise, feature_noise : float
        The sd of the normal noise on y, and on x2 to x5.
    seed : int
        Draws the edges as well as the rows.

    Returns
    -------
    DataFrame
    """
    rng = np.random.default_rng(seed)
    edges = iter(zip(rng.uniform(0.3, 0.7, 9), rng.integers(len(_LINKS), size=9)))

    def standardised(values: np.ndarray) -> np.ndarray:
        return (values - values.mean()) / values.std()

    def effect(causes: list[np.ndarray], sd: float) -> np.ndarray:
        total = sd * rng.normal(size=n)
        for cause, (weight, link) in zip(causes, edges):
            total += weight * standardised(_LINKS[link](standardised(cause).clip(-2, 2)))
        return total

    x1 = rng.normal(size=n)
    parents = [effect([x1], feature_noise) for _ in range(3)]
    y, x5 = effect(parents, noise), effect(parents, feature_noise)
    columns = [x1, *parents, x5, *rng.normal(size=(irrelevant, n))]
    return pd.DataFrame({f"x{j}": x for j, x in enumerate(columns, 1)} | {"y": y})
