"""The outlier model once more, with a curved pilot in place of the line."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import weighted_mean
from .learn import Learned
from .parts import Block, Features, Noise, Pilot
from .residual_noise import ResidualNoise
from .settings import SETTINGS
from .settle import Settled, settle
from .sound_case import reconsidered, with_known_mistakes
from .subsets import merged_repeats, spread_rows

# Gives a blank pilot and a blank noise for the rows that will teach them, from their first trust.
Parts = Callable[[Block, np.ndarray], tuple[Pilot, Noise]]


def with_curves(
    line: Learned,
    sample: Sample,
    features: Features,
    parts: Parts,
    trust: np.ndarray,
    most_rows: int,
    progress: Progress,
) -> Learned:
    """The rows of `sample` start from their `trust`, and come back if the curves predict them.

    No curve may explain an error in x, so the `line` goes on judging those.
    """
    # A curve is flat beyond its rows, so far rows cannot tilt it, and need no cap on their pull.
    leverage = line.model.leverage
    leverage = replace(
        leverage, information=np.full_like(leverage.information, np.inf), levers=None
    )
    line = replace(line, model=replace(line.model, leverage=leverage))
    sample, rows = line.model.with_effects(sample), spread_rows(sample, most_rows)
    given, places = sample.take(rows), np.arange(len(rows))
    if given.weight_type == "frequency":  # copies of a row must not vouch for each other
        given, places = merged_repeats(given)
    given = replace(given, worth=line.settled.block.sample.worth)
    recoded, trust = line.model.recoded(given), trust[rows[np.unique(places, True)[1]]]
    block, untied = features.block(given, recoded), ~line.model.is_tied(recoded.y)
    by_leverage, by_cells = line.model.errors_in_x(recoded, untied)
    in_x, named = np.maximum(by_leverage, by_cells), (by_cells > 0) & (by_leverage < 0)
    central, (pilot, blank) = ~leverage.wrong_cells.far_rows(recoded.X), parts(block, trust)
    allowed, scale_up = untied & (in_x < 0), len(sample.y) / len(rows)
    best = with_known_mistakes(settle(block, pilot, blank, trust, allowed), named & central)
    allowed, (best, gross) = best.allowed, _without_heap(best, pilot, blank)
    best = reconsidered(best, central, scale_up, np.flatnonzero(allowed & ~best.allowed))
    rejects = (best.trust[allowed] < 0.5).any()
    if rejects and (noise := _as_tolerant(best, line.settled)):
        other, its_gross = _without_heap(settle(block, pilot, noise, trust, allowed), pilot, noise)
        if block.counts @ other.trust > block.counts @ best.trust:
            best, gross = other, its_gross

    model = replace(line.model, features=features, pilot=best.pilot, noise=best.noise, gross=gross)
    taught = model.weigh_given(recoded, block, best.held, best.scores, in_x)
    weights = model.weigh_rest(sample, rows, taught.take(places), progress)
    return replace(line, model=model, weights=weights, settled=best, taught=taught)


def _as_tolerant(curve: Settled, line: Settled) -> Noise | None:
    """The curve's noise, blank again, and sure of any misses whose case the line has made."""
    rejected = weighted_mean(line.allowed & (line.trust < 0.5), line.block.counts)
    # Where errors are common, the curve's closer fit is needed to find the rest of them.
    if (verdicts := line.noise.verdicts) is None or rejected > SETTINGS.common_errors:
        return None
    own, other = (fit.noise.misses(fit.block, fit.held) for fit in (curve, line))
    if not (own and other and own.is_logarithmic == other.is_logarithmic):
        return None
    return replace(curve.noise.restarted(0), verdicts=np.array([verdicts[0], [np.inf, np.inf]]))


def _without_heap(best: Settled, pilot: Pilot, blank: Noise) -> tuple[Settled, float]:
    """Return a refit, and the miss beyond which a row is an error whatever the noise's tails."""
    block, allowed = best.block, best.allowed
    rejected, noise = allowed & (best.trust < 0.5), best.noise
    common = weighted_mean(rejected, block.counts) > SETTINGS.common_errors
    if not common or not isinstance(noise, ResidualNoise):
        return best, np.inf
    # Common errors claim the noise's own tail too, so that is learned again without their heap.
    gross, miss = np.exp(noise.error_size[0] - 2 * noise.error_size[1]), best.held.y - best.held.eta
    allowed = allowed & ~(rejected & (np.abs(miss) > gross))
    gross = max(gross, np.abs(miss[allowed]).max(initial=0) * 1.001)
    return settle(block, pilot, blank, allowed * 1.0, allowed), float(gross)
