"""Finds the columns that do not matter, in which a wrong cell is no reason to reject a row."""

from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import weighted_mean, weighted_sd
from ..families import family_of
from ..solvers.quadratic import damped_solve
from .bad_leverage import Leverage, on_link_scale
from .features import free_features
from .screening import Screening
from .settings import SETTINGS
from .settle import Settled

_LARGEST_MISS = 4.0  # in sds of the kept rows' residuals, that a row counts for


def without_idle_columns(
    leverage: Leverage, screening: Screening, central: Settled, chosen: np.ndarray
) -> Leverage:
    """Return rules that overlook extreme cells in the columns that add nothing to the `chosen`."""
    cells, far_rows = leverage.wrong_cells, leverage.wrong_cells.far_rows
    idle = idle_columns(screening, central, chosen, cells.extreme(screening.data.sample.X))
    isolation = replace(cells.isolation, limit=np.where(idle, np.inf, cells.isolation.limit))
    reach = np.where(idle[far_rows.remote.columns], 0, far_rows.remote.reach)
    far_rows = replace(far_rows, remote=replace(far_rows.remote, reach=reach))
    return replace(leverage, wrong_cells=replace(cells, isolation=isolation, far_rows=far_rows))


def idle_columns(
    screening: Screening, central: Settled, chosen: np.ndarray, extreme: np.ndarray
) -> np.ndarray:
    """(columns,), those that `are_idle` among the rows that the `central` fit has kept."""
    # Rows with a tied response taught the pilot nothing, but the final fit will use them.
    sample, tied = screening.data.sample, ~screening.untied & screening.plain
    u = central.block.counts * np.where(tied, 1, central.trust)
    held, (predicted, observed) = central.held, on_link_scale(central.block, central.held)
    information, step = family_of(central.block.sample).working(held.y, held.eta, u > 0)
    # A far row has no sound working response, so it is judged by its own on the link's scale.
    responses = np.column_stack([np.where(u > 0, predicted + step, 0), observed])
    u = u * information / weighted_mean(information, u + 1e-300)
    return are_idle(sample, responses, u, chosen, extreme)


def are_idle(
    sample: Sample, responses: np.ndarray, u: np.ndarray, chosen: np.ndarray, extreme: np.ndarray
) -> np.ndarray:
    """(columns,), whether each passes three score tests beside the `chosen` columns.

    Two test for a line and for a curve in the first of the two `responses`, under the weights `u`.
    The third tests whether the second is unusual in the rows of the column's `extreme` cells.
    """
    idle = np.bincount(chosen, minlength=sample.X.shape[1]) == 0
    if not len(tested := np.flatnonzero(idle)):
        return idle
    # Among few rows, any column seems to add nothing. It must then be unrelated by itself.
    beside = chosen if u.sum() - len(chosen) > SETTINGS.idle_rows else chosen[:0]
    X, A = sample.X.T[tested].T, free_features(sample, beside)
    weighted, spare = A.T * u, max(u.sum() - A.shape[1], 1)
    gram = weighted @ A
    resid = responses - A @ damped_solve(gram, weighted @ responses)
    z, own = (resid / np.sqrt(u @ resid**2 / spare + 1e-100)).T

    def scores(Z: np.ndarray) -> np.ndarray:
        cross = weighted @ Z
        explained = np.sum(cross * damped_solve(gram, cross), axis=0)
        left = np.maximum(np.einsum("i,ij,ij->j", u, Z, Z) - explained, 0)
        return np.asarray(np.abs((u * z) @ Z) / np.sqrt(left + 1e-6))

    Z = np.where(u[:, None] > 0, X.clip(-SETTINGS.far, SETTINGS.far), 0)
    Z -= u @ Z / (u.sum() + 1e-300)
    line, curve = scores(Z), scores(np.square(Z, out=Z))

    # A row with another extreme cell, in a chosen column, says nothing of this one.
    among = np.asarray(~extreme[:, chosen].any(axis=1))
    # Wrong responses and a long tail occur among the other rows too, so those set the standard.
    own, w = own.clip(-_LARGEST_MISS, _LARGEST_MISS), sample.counts * among + 1e-300
    own = (own - weighted_mean(own, w)) / max(weighted_sd(own, w), 1)
    columns, rows = np.divmod(np.flatnonzero(extreme.T[tested] & among), len(X))
    pull = np.bincount(columns, own[rows] * np.sign(X[rows, columns]), X.shape[1])
    pull = np.abs(pull) / np.sqrt(np.bincount(columns, minlength=X.shape[1]).clip(1))
    idle[tested] = (line < SETTINGS.idle_score) & (np.maximum(curve, pull) < SETTINGS.least_score)
    return idle
