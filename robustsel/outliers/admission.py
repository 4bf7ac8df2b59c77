"""Lets the far rows into the fit, unless the central rows show that their x is wrong."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..core.scales import weighted_sd
from .bad_leverage import Leverage, LeverageCluster, WrongCells, on_link_scale
from .features import FeatureMap
from .idle_columns import idle_columns, without_idle_columns
from .long_tails import populations, with_long_tail
from .mistakes import Findings, Mistakes
from .screening import Screening
from .settings import SETTINGS
from .settle import Settled, harm, joined, settle
from .starts import Start


@dataclass(frozen=True)
class Admission:
    fit: Settled
    leverage: Leverage
    mistakes: Mistakes | None
    in_x: np.ndarray  # (rows,), the log odds of an error in x
    has_tail: bool


def admit_far_rows(
    central: Settled, screening: Screening, start: Start, features: FeatureMap, every_column: bool
) -> Admission:
    """A wrong cell counts only in a column that matters, unless `every_column` will be fitted."""
    sample, untied = screening.data.sample, screening.untied
    cells = WrongCells(screening.isolation, start.far_rows, features, central.pilot, central.noise)
    cluster = LeverageCluster.find(sample, untied, start.far_rows, central)
    leverage, in_x = Leverage.of(sample, untied, cells, cluster, central.allowed)
    if not np.isnan(screening.total):
        leverage = replace(leverage, total=screening.total)
        in_x = leverage.log_odds(sample, untied)

    suspects = screening.codes | cells.extreme(sample.X)

    @cache
    def by_cell_model() -> tuple[Mistakes | None, np.ndarray]:
        found = screening.findings or Findings.of(screening.data, suspects.any(axis=0))
        counted = ~populations(found, sample, features, central)
        if found.wrong.any() and not every_column:
            counted &= ~idle_columns(sample, central, start.chosen, found.wrong)
        return found.counting(counted)

    mistakes, by_cells = None, np.full(len(in_x), -np.inf)
    # A table with one gross mistake is likely to have milder ones too.
    has_code = screening.isolation.cells(sample.X[in_x > 0]).any()
    kept_suspects = suspects & (in_x < 0)[:, None]
    if screening.findings or has_code or _could_matter(kept_suspects, screening, start, central):
        mistakes, by_cells = by_cell_model()
    milder = with_long_tail(leverage, sample.X, central, start.pilot, (in_x > 0) & (by_cells < 0))
    if milder:
        mistakes, by_cells = by_cell_model()
        leverage, in_x = milder, milder.log_odds(sample, untied)
    in_x = np.maximum(in_x, by_cells)
    best = (_with_tail if milder else _readmitted)(central, start, untied & (in_x < 0))

    if not (leverage.cluster or every_column):
        leverage = without_idle_columns(leverage, sample, best, start.chosen)
        if (in_x >= 0).any():
            in_x = np.maximum(leverage.log_odds(sample, untied), by_cells)
            best = _readmitted(best, start, untied & (in_x < 0))
    return Admission(best, leverage, mistakes, in_x, milder is not None)


def _could_matter(cells: np.ndarray, screening: Screening, start: Start, central: Settled) -> bool:
    """Whether one of these `cells` is worth asking the cell model about.

    It must be in a chosen column. It must also be a possible code, be in a row that the fit misses,
    or be able to decide its column's slope.
    """
    if not (cells := cells[:, start.chosen]).any():
        return False
    squares = screening.data.sample.X[:, start.chosen] ** 2
    missed = central.scores.inlier_log_odds < SETTINGS.missed_odds
    decisive = squares > SETTINGS.deciding_share * (central.block.counts * central.trust @ squares)
    return bool((cells & (screening.codes[:, start.chosen] | missed[:, None] | decisive)).any())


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
