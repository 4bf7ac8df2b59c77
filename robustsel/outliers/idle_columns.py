"""Finds the columns that do not matter, in which a wrong cell is no reason to reject a row."""

from dataclasses import replace

import numpy as np

from ..core.scales import weighted_mean
from ..families import family_of
from ..solvers.quadratic import damped_solve
from .bad_leverage import Leverage, on_link_scale
from .screening import Screening
from .settings import SETTINGS
from .settle import Settled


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
    """(columns,), whether each passes three score tests beside the `chosen` columns.

    Two test for a line and for a curve among the kept rows. The third tests the slope that the
    column's `extreme` cells would bring with them.
    """
    # Rows with a tied response taught the pilot nothing, but the final fit will use them.
    sample, tied = screening.data.sample, ~screening.untied & screening.plain
    p, u = sample.X.shape[1], central.block.counts * np.where(tied, 1, central.trust)
    if u.sum() - len(chosen) <= SETTINGS.idle_rows:
        return np.zeros(p, bool)
    A = central.block.sample.X[:, : sample.leading + len(chosen)]
    held, (predicted, observed) = central.held, on_link_scale(central.block, central.held)
    information, step = family_of(central.block.sample).working(held.y, held.eta, u > 0)
    spare, u = u.sum() - A.shape[1], u * information / weighted_mean(information, u)
    weighted = A.T * u
    gram = weighted @ A
    # A far row has no sound working response, so it is judged by its own on the link's scale.
    responses = np.column_stack([np.where(u > 0, predicted + step, 0), observed])
    resid = responses - A @ damped_solve(gram, weighted @ responses)
    z, own = (resid / np.sqrt(u @ resid**2 / spare + 1e-100)).T

    def scores(Z: np.ndarray) -> np.ndarray:
        cross = weighted @ Z
        explained = np.sum(cross * damped_solve(gram, cross), axis=0)
        left = np.maximum(np.einsum("i,ij,ij->j", u, Z, Z) - explained, 0)
        return np.asarray(np.abs((u * z) @ Z) / np.sqrt(left + 1e-6))

    Z = np.where(u[:, None] > 0, sample.X, 0)
    Z -= u @ Z / u.sum()
    line, curve = scores(Z), scores(np.square(Z, out=Z))

    # A row with another extreme cell, in a chosen column, says nothing of this one.
    rows, columns = np.nonzero(extreme & ~extreme[:, chosen].any(axis=1, keepdims=True))
    pull = np.bincount(columns, own[rows] * np.sign(sample.X[rows, columns]), p)
    pull = np.abs(pull) / np.sqrt(np.bincount(columns, minlength=p).clip(1))
    idle = (line < SETTINGS.idle_score) & (np.maximum(curve, pull) < SETTINGS.least_score)
    idle[chosen] = False
    return np.asarray(idle)
