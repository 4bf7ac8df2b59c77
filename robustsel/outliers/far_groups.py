"""Finds the groups of rows that are far out in x, and yet are no errors."""

from dataclasses import replace

import numpy as np

from ..core.matrix import take_rows
from ..core.scales import quantile, weighted_mean, weighted_sd
from .bad_leverage import on_link_scale
from .bends import follow
from .far_rows import Box
from .features import FeatureMap
from .long_tails import cost_of_fitting, following_move, move_along_the_fit
from .mistakes import Findings
from .parts import Pilot
from .screening import Screening
from .settings import SETTINGS
from .settle import Settled

_ALIKE = 0.5  # the cosine from which two groups lie in one direction


def bystanders(
    X: np.ndarray, far: Box, central: Settled, pilot: Pilot, rejected: np.ndarray
) -> np.ndarray:
    """(rows,), those that were `rejected` with a cluster, but are a harmless group of their own.

    The rows are grouped by the direction in which they lie. A fit can bend to a large cluster at
    little cost, so a group whose responses go against the fit is wrong whatever it costs. If there
    is none, the group that costs the central rows most is taken for the cluster.
    """
    w, found = central.block.counts, np.zeros(len(X), bool)
    if not len(far.columns):
        return found
    among = _by_direction(take_rows(X, np.flatnonzero(rejected)), far, w[rejected])
    if len(among) < 2:
        return found
    groups = np.zeros((len(among), len(X)), bool)
    groups[:, rejected] = among
    fit, kept = on_link_scale(central.block, central.held), (central.trust > 0.5) & ~rejected
    moves = np.array([move_along_the_fit(*fit, w, kept, rows) for rows in groups])
    is_wrong, costs = moves <= -SETTINGS.contrary_move, np.full(len(groups), np.inf)
    for k in np.flatnonzero(~is_wrong):
        costs[k] = cost_of_fitting(central, pilot, groups[k], rejected) / (w @ groups[k])
    is_wrong[costs.argmax()] |= not is_wrong.any()
    found[groups[costs < SETTINGS.bystander_harm].any(axis=0)] = True
    found[groups[is_wrong].any(axis=0)] = False
    return found


def _by_direction(X: np.ndarray, far: Box, w: np.ndarray) -> list[np.ndarray]:
    """Return a mask for each group of these far rows, unless they all lie in one direction."""
    furthest = far.gaps(X).argmax(axis=0)
    columns = np.flatnonzero(np.bincount(furthest, w) >= SETTINGS.batch_rows)
    if len(columns) < 2:
        return []
    places = np.tanh((X[:, far.columns] - far.centre) / (far.reach + 1e-6))
    middles = np.array([quantile(places[furthest == k], w[furthest == k]) for k in columns])
    lengths = np.linalg.norm(middles, axis=1) + 1e-12
    if (are_alike := middles @ middles.T > _ALIKE * np.outer(lengths, lengths)).all():
        return []
    # A row that also lies halfway to another group may be one of its errors, and so has no group.
    is_near = places @ middles.T > lengths**2 / 2
    groups = (
        np.isin(furthest, columns[alike]) & ~is_near[:, ~alike].any(axis=1)
        for alike in np.unique(are_alike, axis=0)
    )
    return [rows for rows in groups if rows.any()]


def populations(
    found: Findings, screening: Screening, features: FeatureMap, central: Settled
) -> np.ndarray:
    """(columns,), those with many wrong cells, whose responses follow the values as they are.

    A group that is far out in x and in y alike is a population, such as the highest dose. The
    responses of a batch in another unit follow its corrected values.
    """
    w, kept = central.block.counts, central.block.counts * central.trust + 1e-300
    sample, is_many = screening.data.sample, w @ found.wrong >= SETTINGS.batch_rows
    predicted, observed = on_link_scale(central.block, central.held)
    sd = weighted_sd(observed, kept) + 1e-12
    for column in np.flatnonzero(is_many).tolist():
        rows = np.flatnonzero(found.wrong[:, column])
        follow(X := found.mended[rows], column, sample.X, screening.leaders)
        block = features(replace(sample.take(rows), X=X))
        held = central.pilot.held_out(block, central.noise.response(block.sample.y), 0.0)
        mended = on_link_scale(block, held)[0]
        shift, moved = ((values[rows] - mended) / sd for values in (predicted, observed))
        whole, move = np.average([np.abs(shift), (moved * np.sign(shift)).clip(-3, 3)], 1, w[rows])
        if not np.ptp(sample.X[rows, column]):  # a code has no corrected value to measure from
            apart = (observed[rows] - weighted_mean(observed, kept)) / sd * np.sign(shift)
            move = min(move, weighted_mean(apart, w[rows]))
        # A line through the other rows overshoots a curve, even at the corrected values.
        outward = move_along_the_fit(predicted, observed, w, central.trust > 0.5, rows)
        follows = move >= min(following_move(w[rows].sum()), whole / 2)
        is_many[column] = follows or outward >= SETTINGS.following_move
    return np.asarray(is_many)
