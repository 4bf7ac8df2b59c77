"""Lets the far rows into the fit, unless the central rows show that their x is wrong."""

from dataclasses import replace

import numpy as np

from ..cells.causes import OTHER
from ..core.scales import weighted_sd
from .bad_leverage import Leverage, LeverageCluster, WrongCells, on_link_scale
from .features import FeatureMap
from .idle_columns import without_idle_columns
from .long_tails import with_long_tail, without_populations
from .mistakes import Suspects
from .screening import Screening
from .settings import SETTINGS
from .settle import Settled, harm, joined, settle
from .starts import Start


def admit_far_rows(
    central: Settled, screening: Screening, start: Start, features: FeatureMap, every_column: bool
) -> tuple[Settled, Leverage, np.ndarray, bool]:
    """Return the new fit, the rules for x, each row's log odds under them, and if x has a tail.

    A wrong cell counts only in a column that matters, unless `every_column` will be fitted.
    """
    sample, untied = screening.data.sample, screening.untied
    cells = WrongCells(screening.isolation, start.far_rows, features, central.pilot, central.noise)
    cluster = LeverageCluster.find(sample, untied, start.far_rows, central)
    suspects = Suspects(screening.data, screening.codes | cells.extreme(sample.X))
    matters = np.bincount(start.chosen, minlength=sample.X.shape[1]) > 0

    def rules(wrong: np.ndarray) -> tuple[Leverage, np.ndarray]:
        isolation = cells.isolation.beyond(sample.X, without_populations(wrong, central))
        return Leverage.of(
            sample, untied, replace(cells, isolation=isolation), cluster, central.allowed
        )

    leverage, in_x = rules(batches := screening.batches & matters)
    listed = _wrong_cells(suspects, screening.codes, central, matters & (in_x < 0)[:, None])
    if listed.any():
        leverage, in_x = rules(batches | listed)
    if not np.isnan(screening.total):
        leverage = replace(leverage, total=screening.total)
        in_x = leverage.log_odds(sample, untied)

    if milder := with_long_tail(leverage, central, start.pilot, suspects, in_x > 0):
        leverage, in_x = milder, milder.log_odds(sample, untied)
        best = _with_tail(central, start, untied & (in_x < 0))
    else:
        best = _readmitted(central, start, untied & (in_x < 0))

    if not (leverage.cluster or every_column):
        leverage = without_idle_columns(leverage, sample, best, start.chosen)
        if (in_x >= 0).any():
            in_x = leverage.log_odds(sample, untied)
            best = _readmitted(best, start, untied & (in_x < 0))
    return best, leverage, in_x, milder is not None


def _wrong_cells(
    suspects: Suspects, codes: np.ndarray, central: Settled, among: np.ndarray
) -> np.ndarray:
    """(rows, columns), the suspect cells `among` these that the cell model finds wrong.

    It is only asked if one of them may be a code, is in a row that the fit misses, or could decide
    its column's slope. Where the response fits, the mistake must have a known cause.
    """
    if not (cells := suspects.cells & among).any():
        return cells
    squares = suspects.data.sample.X**2
    doubtful = codes | (central.scores.inlier_log_odds < SETTINGS.missed_odds)[:, None]
    decisive = squares > SETTINGS.deciding_share * (central.block.counts * central.trust @ squares)
    if not (cells & (doubtful | decisive)).any():
        return np.zeros_like(cells)
    return np.asarray(suspects.listed(cells) & (doubtful | (suspects.causes != OTHER)))


def _readmitted(central: Settled, start: Start, allowed: np.ndarray) -> Settled:
    """Refit with the far rows that are now `allowed`.

    A far row joins if the central fit predicts it. The others join too if the fit to all of them is
    clearly likelier, and costs the central rows little.
    """
    if np.array_equal(allowed, central.allowed):
        return central
    w, far = central.block.counts, allowed & ~central.allowed
    trust = np.where(far, central.scores.inlier_log_odds > 0, central.trust)
    best = settle(central.block, start.pilot, central.noise, trust, allowed)
    if not (far & (best.trust < 0.5)).any():
        return best
    # The others may only be off by extrapolation.
    whole = joined(best, far, start.pilot, start.noise, allowed)
    if whole.merit < best.merit + SETTINGS.clearly:
        return best
    if np.average(best.trust[far], weights=w[far]) > 0.5:
        return whole
    # A fit can always bend to a far group that agrees, so the central rows must not pay for it.
    rows = central.allowed & allowed
    bearable = SETTINGS.clearly + SETTINGS.far_harm * (w @ rows)
    return whole if harm(best, whole, rows) < bearable else best


def _with_tail(central: Settled, start: Start, allowed: np.ndarray) -> Settled:
    """Refit with a long tail in x. It is trusted at first, unless that would mask errors in y."""
    tail = allowed & ~central.allowed & ~_out_of_scale(central)
    whole = joined(central, tail, start.pilot, start.noise, allowed)
    errors = central.block.counts * (central.allowed & allowed & (central.trust < 0.5))
    if errors @ whole.trust <= max(errors.sum() / 2, 2):
        return whole
    careful = _readmitted(central, start, allowed)
    return careful if careful.merit > whole.merit + SETTINGS.clearly else whole


def _out_of_scale(fit: Settled) -> np.ndarray:
    """(rows,), those whose response is too extreme for a bend in the line to explain it."""
    w = fit.block.counts * fit.trust + 1e-300
    predicted, observed = on_link_scale(fit.block, fit.held)
    expected, moved = (values - w @ values / w.sum() for values in (predicted, observed))
    unit = np.maximum(weighted_sd(observed, w), expected * np.sign(moved))
    return np.asarray(np.abs(moved) > SETTINGS.gross_miss * unit)
