"""Tests whether the rows that were rejected for their x are a genuine long tail.

A line that is fitted to the central rows often fails far from them, so a miss alone does not show
that x is wrong. The direction of their responses decides, and what they cost the central rows.
"""

from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import mid_median, quantile, r_squared, weighted_mean, weighted_sd
from .bad_leverage import Leverage, on_link_scale
from .exposures import is_beyond
from .parts import Pilot
from .settings import SETTINGS
from .settle import Settled, harm, joined, settle
from .way_out import VALLEY, is_apart, way_out


def with_long_tail(
    leverage: Leverage, sample: Sample, central: Settled, pilot: Pilot, rejected: np.ndarray
) -> Leverage | None:
    """Return rules that only reject wrong cells, if the `rejected` rows are a tail, or else None.

    `pilot` must be unfitted.
    """
    block, w, X = central.block, central.block.counts, sample.X
    rows = rejected & (leverage.wrong_cells.surprise(sample) <= SETTINGS.tail_surprise)
    rows &= ~is_beyond(sample, leverage.exposure_limit)
    kept = (central.trust > 0.5) & ~rejected
    if not (rows.any() and kept.any()):
        return None
    predicted, observed = on_link_scale(block, central.held)
    moved, cluster = move_along_the_fit(predicted, observed, w, kept, rows), leverage.cluster

    def cost() -> float:
        line, fit = leverage.wrong_cells.features.without_curves(block), central
        if line.sample.X.shape != block.sample.X.shape:
            fit = settle(line, pilot, central.noise, central.trust, central.allowed)
        return cost_of_fitting(fit, pilot, rows, rejected)

    # No class lies far from the middle, so classes must move to the predicted side.
    has_size = central.noise.misses(block, central.held) is not None
    way = way_out(X, w, ~rejected, rows)
    apart = is_apart(way, w)
    cells = replace(leverage.wrong_cells, codes_only=True)
    as_tail = replace(leverage, cluster=None, wrong_cells=cells)
    on_the_way = w * (~rejected & (way > VALLEY) & (way < 1))
    if not apart and _turns(observed - predicted, w * kept, on_the_way, w * rows):
        return as_tail
    if moved <= -SETTINGS.contrary_move * has_size and (apart or not cluster):
        # Only the far rows may show a slope. The central rows then have nothing against it.
        harmless = cluster and not cluster.sides and cost() < SETTINGS.harmless
        return replace(leverage, cluster=None) if harmless else None
    # Usual responses suit a genuine tail and a wrong x alike, but only the latter bends a fit.
    bearable = (SETTINGS.harm_by_row if apart else SETTINGS.harm_in_tail) * (w @ rows)
    if way[~rejected].max() < SETTINGS.vast_gap:
        # A large group could otherwise erase a weak slope, at little cost for each of its rows.
        bearable = min(bearable, SETTINGS.harm_beyond_a_gap)
    # Beyond a precise fit, a genuine response is at least as extreme as those at its edge.
    is_precise = r_squared(observed, observed - predicted, w * kept, True) > SETTINGS.precise_fit
    following = SETTINGS.contrary_move if is_precise else following_move(w @ rows)
    return None if moved < following and cost() >= bearable else as_tail


def _turns(misses: np.ndarray, kept: np.ndarray, on_the_way: np.ndarray, far: np.ndarray) -> bool:
    """Whether the rows on the way out already miss on the same side as the far ones.

    The effect then levels off or turns. The last three arguments are weights of the rows.
    """
    scores = (misses / (weighted_sd(misses, kept) + 1e-12)).clip(-3, 3)
    lean = on_the_way @ scores * np.sign(quantile(misses, far))
    return bool(lean > SETTINGS.turn_score * on_the_way.sum() ** 0.5)


def cost_of_fitting(
    central: Settled, pilot: Pilot, rows: np.ndarray, rejected: np.ndarray
) -> float:
    """The central rows' loss of log likelihood if these `rows` of the `rejected` are fitted too."""
    whole = joined(central, rows, pilot, central.noise, central.allowed | rows)
    is_fitted = (whole.trust - 0.5) @ rows > 0
    return harm(central, whole, central.allowed & ~rejected) if is_fitted else np.inf


def following_move(rows: float) -> float:
    """The move along the fit from which so many rows are genuine. Wrong x would show none."""
    most = SETTINGS.following_move
    return min(max(SETTINGS.following_errors / rows**0.5, most / 2), most)


def move_along_the_fit(
    predicted: np.ndarray, observed: np.ndarray, w: np.ndarray, kept: np.ndarray, rows: np.ndarray
) -> float:
    """How far the responses of these `rows` lie from the middle, on the side that is predicted.

    It is their mean distance in sds of the `kept` responses, and no row counts for more than three.
    """
    if not kept.any():
        return 0.0
    sd = weighted_sd(observed[kept], w[kept]) + 1e-12
    expected, moved = ((v[rows] - mid_median(v[kept], w[kept])) / sd for v in (predicted, observed))
    # Where the fit predicts no move, any move beyond the usual size goes against it.
    usual = SETTINGS.usual_move
    along = np.where(np.abs(expected) > usual, moved * np.sign(expected), usual - np.abs(moved))
    move = weighted_mean(along.clip(-3, 3), w[rows])
    # A tail lies on one side. Rows whose x was inflated lie on both, and also follow a little.
    above = weighted_mean(expected > 0, w[rows])
    return move if max(above, 1 - above) > SETTINGS.one_sided else min(move, 0)
