"""Lets the far rows into the fit, unless the central rows show that their x is wrong."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..core.scales import weighted_mean, weighted_sd
from .bad_leverage import Leverage, LeverageCluster, WrongCells, on_link_scale
from .far_groups import bystanders, populations
from .features import FeatureMap
from .idle_columns import idle_columns, without_idle_columns
from .levers import Levers
from .long_tails import with_long_tail
from .mistakes import Findings, Mistakes
from .reversal import Reversal
from .ridge import RidgePilot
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
    named: np.ndarray  # (rows,), those that only the cell model rejects


def admit_far_rows(
    central: Settled, screening: Screening, start: Start, features: FeatureMap, every_column: bool
) -> Admission:
    """A wrong cell counts only in a column that matters, unless `every_column` will be fitted.

    A spline or a power can predict anything beyond the central rows, while a line misses a true
    curve there. So with such terms both judge the far rows, and the milder verdict stands.
    """
    by_curve = _admitted(central, screening, start, features, every_column)
    sample, shown = screening.data.sample, screening.written.shown
    if shown.all() or (by_curve.in_x < 0).all():
        return by_curve
    straight = start.among(shown)
    features = straight.features(sample, central.allowed)
    line = settle(features(sample), straight.pilot, start.noise, central.trust, central.allowed)
    by_line = _admitted(line, screening, straight, features, every_column)
    if sample.counts @ (by_line.in_x < 0) <= sample.counts @ (by_curve.in_x < 0):
        return by_curve
    readmit = _with_tail if by_line.has_tail else _readmitted
    return replace(by_line, fit=readmit(central, start, by_line.fit.allowed))


def _admitted(
    central: Settled, screening: Screening, start: Start, features: FeatureMap, every_column: bool
) -> Admission:
    sample, untied = screening.data.sample, screening.untied
    leverage, in_x = _leverage(central, screening, start, features)
    if leverage.cluster:
        rejected = (in_x > 0) & screening.plain
        if (own := bystanders(sample.X, start.far_rows.far, central, start.pilot, rejected)).any():
            central = joined(central, own, start.pilot, start.noise, central.allowed | own)
            leverage, in_x = _leverage(central, screening, start, features)

    likely = screening.codes | screening.written.possible_slips()[:, :-1]
    suspects = likely | leverage.wrong_cells.extreme(sample.X)
    chosen = None if every_column else start.chosen
    by_cell_model = cache(partial(_mistakes, central, screening, features, suspects, chosen, in_x))
    mistakes, by_cells = None, np.full(len(in_x), -np.inf)
    is_large = len(in_x) > SETTINGS.rows / 2  # beside such a fit, the cell model costs little
    if _may_hold_mistakes(screening, suspects if is_large else likely, start.chosen, in_x < 0):
        mistakes, by_cells = by_cell_model()
    milder = with_long_tail(leverage, sample, central, start.pilot, (in_x > 0) & (by_cells < 0))
    if milder:
        mistakes, by_cells = by_cell_model()
        leverage, in_x = milder, np.minimum(in_x, milder.log_odds(sample, untied))
    if reversal := _reversal(central, screening, start):
        leverage = replace(leverage, reversal=reversal)
        in_x = np.where(untied, np.maximum(in_x, reversal.log_odds(sample)), in_x)
    named, in_x = (by_cells > 0) & (in_x < 0), np.maximum(in_x, by_cells)
    best = (_with_tail if milder else _readmitted)(central, start, untied & (in_x < 0))

    if not (leverage.cluster or every_column):
        leverage = without_idle_columns(leverage, screening, best, start.chosen)
        if (in_x >= 0).any():
            # Milder rules only clear rows, so the central ones that were spared stay so.
            in_x = leverage.log_odds(sample, untied).clip(by_cells, in_x)
            best = _readmitted(best, start, untied & (in_x < 0))
    if levers := Levers.find(best, features, central.allowed):
        leverage = replace(leverage, levers=levers)
        in_x = np.where(untied, np.maximum(in_x, levers.log_odds(best.block)), in_x)
        best = settle(best.block, start.pilot, best.noise, best.trust, best.allowed & (in_x < 0))
    return Admission(best, leverage, mistakes, in_x, milder is not None, named)


def _leverage(
    central: Settled, screening: Screening, start: Start, features: FeatureMap
) -> tuple[Leverage, np.ndarray]:
    """The rules for far rows under this fit, and each row's log odds under them."""
    sample, untied = screening.data.sample, screening.untied
    cells = WrongCells(screening.isolation, start.far_rows, features, central.pilot, central.noise)
    cells = replace(cells, bands=screening.bands)
    cluster = LeverageCluster.find(sample, untied, start.far_rows, central)
    leverage, in_x = Leverage.of(sample, untied, cells, cluster, central.allowed)
    total, patterns, limit = screening.total, screening.patterns, screening.exposure_limit
    if np.isnan(total) and patterns is None and limit == np.inf:
        return leverage, in_x
    leverage = replace(leverage, total=total, patterns=patterns, exposure_limit=limit)
    return leverage, leverage.log_odds(sample, untied)


def _reversal(central: Settled, screening: Screening, start: Start) -> Reversal | None:
    sample, untied = screening.data.sample, screening.untied
    outside = untied & ~central.allowed
    if (
        not isinstance(central.pilot, RidgePilot)
        or sample.counts @ outside < SETTINGS.reversal_rows
    ):
        return None
    far = start.far_rows(sample.X)
    # Tied responses teach the pilot nothing, but they are part of the trend.
    kept = (central.trust > 0.5) | ~untied & screening.plain & ~far
    return Reversal.find(sample, start.far_rows.far.columns, kept, far & outside)


def _may_hold_mistakes(
    screening: Screening, cells: np.ndarray, chosen: np.ndarray, kept: np.ndarray
) -> bool:
    """Whether the cell model is worth asking, for these (rows, columns) `cells` or any others."""
    return bool(
        screening.findings
        # A code or a wrong sign may be the very reason why its column was not chosen.
        or screening.written.without_zeros(screening.codes)[kept].any()
        or (cells[:, chosen].any(axis=1) & kept).any()
        # Milder mistakes often come with the gross ones.
        or screening.isolation.cells(screening.data.sample.X[~kept]).any()
    )


def _mistakes(
    central: Settled,
    screening: Screening,
    features: FeatureMap,
    suspects: np.ndarray,
    chosen: np.ndarray | None,
    in_x: np.ndarray,
) -> tuple[Mistakes | None, np.ndarray]:
    """The cell model's rule, and each row's log odds under it.

    Columns that add nothing to the `chosen` ones are overlooked. Without those, all columns count.
    """
    sample = screening.data.sample
    found = screening.findings or Findings.of(sample, screening.written, suspects)
    counted = ~populations(found, screening, features, central)
    if found.wrong.any() and chosen is not None:
        # Rows that are rejected in any case would bring no slope with them.
        counted &= ~idle_columns(screening, central, chosen, found.wrong & (in_x < 0)[:, None])
    rule, odds = found.counting(counted)
    # Errors are never most of the rows. Only a repair of single cells suits such a table.
    is_most = weighted_mean((odds > 0) | (in_x > 0), sample.counts * screening.untied) > 0.5
    return (None, np.full(len(odds), -np.inf)) if is_most else (rule, odds)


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
    # The others may only be off by extrapolation. Each row is predicted without itself, so it takes
    # two to vouch for each other.
    if np.count_nonzero(far & (best.trust < 0.5)) < 2:
        return best
    whole = joined(best, far, start.pilot, start.noise, allowed)
    if whole.merit < best.merit + SETTINGS.clearly:
        return best
    if weighted_mean(best.trust[far], w[far]) > 0.5:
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
