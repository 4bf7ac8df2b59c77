"""Attribute weights for bagging (Meng 2017), and the subsets drawn by them."""

from dataclasses import replace

import numpy as np

from .problem import SVRParams, SVRProblem


def principal_components(problem: SVRProblem) -> SVRProblem:
    """The same problem, with the inputs rotated to their principal components, largest first."""
    u = problem.w / problem.w.sum()
    centred = (problem.Z - u @ problem.Z) * np.sqrt(u)[:, None]
    _, values, vectors = np.linalg.svd(centred, full_matrices=False)
    rotation = vectors[values > 1e-9 * values.max(initial=0)].T
    return replace(
        problem, Z=problem.Z @ rotation, coordinates=replace(problem.coordinates, rotation=rotation)
    )


def attribute_weights(
    problem: SVRProblem, weighting: str, params: SVRParams, attribute: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Weights that sum to one, for the attributes that the inputs are numbered by.

    Also gives whether the SVR behind them converged.
    """
    count, converged = attribute.max(initial=-1) + 1, True
    weights = problem.variances if weighting == "pca" else np.ones(count)
    if weighting in ("svr", "linear_svr"):
        if weighting == "linear_svr" and params.kernel.kind != "linear":
            # A C that was tuned for another kernel would only slow a linear fit down.
            natural = problem.y_size / np.mean(problem.variances) if count else 1
            C = min(params.C, natural / problem.weight_unit)
            params = replace(params, kernel=replace(params.kernel, kind="linear"), C=C)
        dual = problem.solve(problem.source(params.kernel), params, problem.w)
        weights = np.sqrt(np.bincount(attribute, (dual.beta @ problem.Z) ** 2, count))
        converged = dual.converged
    weights = weights if weights.any() else np.ones(count)
    return weights / weights.sum(), converged


def draw_orders(weights: np.ndarray, members: int, rng: np.random.Generator) -> np.ndarray:
    """For each member, the turn at which each attribute comes up, drawing without replacement.

    A subset of any size is the first turns. Attributes of weight zero come last, in random order.
    """
    keys = np.log(np.maximum(weights, 1e-300)) + rng.gumbel(size=(members, len(weights)))
    return np.argsort(np.argsort(-keys, axis=1), axis=1)
