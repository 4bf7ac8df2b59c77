"""AWLASSO's row weights for a family. `learn_weights` follows the steps in vignettes/methods.md."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ..cells.imputation import with_whole_levels
from ..core.parallel import Progress
from ..core.sample import Sample
from ..families import FAMILIES
from ..families.family import Family
from ..solvers.standardize import StandardizedSample
from .foreign import Foreign
from .judge import Judgement, from_start, settle
from .pilot import Pilot
from .starts import Columns, chosen_columns, judged_rows, search_plan, straightened

_BLOCK_CELLS = 1 << 19


@dataclass(frozen=True)
class Learned:
    v: np.ndarray
    outliers: np.ndarray
    pilot: Pilot
    traits: list[str]
    sensitivity: float


def learn_weights(data: StandardizedSample, factor: np.ndarray, progress: Progress) -> Learned:
    sample, family = with_whole_levels(data.sample, data.divisor), FAMILIES[data.sample.family]
    if sample.doubt is not None:
        sample = replace(sample, doubt=sample.doubt / data.divisor)
    (rows, raw), law = judged_rows(sample), family.law(sample.y)

    # 1. Choose the pilot's columns, and find the far rows.
    line = straightened(replace(data, sample=raw), family)
    columns, far_rows, starts = search_plan(line, factor, law.is_binary)
    far, part, first_columns = far_rows(raw.X)[0], columns(raw), columns
    blank = Pilot.blank(family, sample.intercept + len(columns.chosen))

    # 2. Learn the noise on the central rows, from each start.
    candidates = [from_start(part, blank, law, s * 1.0, ~far) for s in progress(starts, "noise")]
    central = max(candidates, key=lambda candidate: candidate.merit)

    # 3. Let the far rows in, but for a foreign group.
    straight, trust = columns.straight(part), central.trust
    pilot, law_found = central.pilot.first(straight.X.shape[1]), central.mixture.law
    foreign = Foreign.find(straight, pilot, law_found, trust, far)
    allowed = ~foreign(straight, far) if foreign else np.ones(len(rows), bool)
    best = settle(part, central.pilot, central.mixture, trust, allowed)
    if (far & allowed & (trust < 0.5)).any():  # they may only be off by extrapolation
        whole = from_start(part, blank, law, np.where(far, 1.0, trust) * allowed, allowed)
        best = max(best, whole, key=lambda found: found.merit)

    # Without room for all columns, those that only errors had called for would overfit.
    if len(columns.chosen) + len(columns.others) < len(factor):
        trust = best.trust * allowed
        columns = Columns.of(line, chosen_columns(line, factor, [trust]), line.sample.w * ~far)
        blank = Pilot.blank(family, sample.intercept + len(columns.chosen))
        best = from_start(part := columns(raw), blank, law, trust, allowed)

    # 4. Errors are common only if that earns its price.
    mixture = best.mixture.with_lone_errors()
    trust = expit(best.sound + best.mixture.odds - mixture.odds)
    best = max(settle(part, best.pilot, mixture, trust, allowed), best, key=lambda j: j.merit)

    (sound, v), rest = np.empty((2, len(sample.y))), np.delete(np.arange(len(sample.y)), rows)
    sound[rows] = np.where(allowed, best.sound, -np.inf)
    v[rows] = best.tail_weights
    height = max(_BLOCK_CELLS // max(len(factor), 1), 256)
    for start in range(0, len(rest), height):
        block = sample.take(at := rest[start : start + height])
        found = best.pilot.held_out(columns(block), 0.0)
        sound[at], v[at] = best.mixture.judge(found)[0], best.mixture.law.tail_weights(found)
        if foreign:
            sound[
                at[foreign(first_columns.straight(first_columns(block)), far_rows(block.X)[0])]
            ] = -np.inf

    outliers = sound < min(0, np.median(sound))
    v, traits = ~outliers * v, best.mixture.law.traits()
    if law.is_binary and not best.mixture.lone:
        v = expit(sound) / expit(sound.max())
        traits = [f"about {expit(best.mixture.odds) / 2:.1%} of labels flipped"]
    straight = columns.straight(part)
    pilot = best.pilot.first(straight.X.shape[1]).agreeing(straight, v[rows])
    sensitivity = _sensitivity(part, best, allowed)
    if len(columns.others):  # the weights followed every column, which then looks surer than it is
        pilot = replace(pilot, dispersion=pilot.dispersion / sensitivity)
    return Learned(v, outliers, pilot, traits, sensitivity)


def plain_pilot(data: StandardizedSample, factor: np.ndarray, family: Family) -> Pilot:
    """A fit that trusts every row, for the dispersion by which a plain lasso's path is scored."""
    part = judged_rows(data.sample)[1]
    line, trust = straightened(replace(data, sample=part), family), np.ones(len(part.y))
    columns = Columns.of(line, chosen_columns(line, factor, [trust]), part.counts)
    part = columns.straight(columns(replace(part, doubt=None)))
    pilot = Pilot.blank(family, part.intercept + len(columns.chosen))
    return pilot.started(part, trust).refitted(part, trust).with_dispersion(part, trust)


def _sensitivity(part: Sample, found: Judgement, allowed: np.ndarray) -> float:
    """The share of the information left by doubt about the errors (Louis 1982), and by caps."""
    pilot, trust = found.pilot, found.trust * allowed
    family, eta = pilot.likelihood(part), part.predictor(0, pilot.coef)
    score = family.derivatives(part.y, eta)[1] * (trust > 0)
    lost = (trust * (1 - trust) * part.w**2 / part.counts) @ score**2 / pilot.dispersion
    lost += (trust * part.w * (found.tail_weights < 1)) @ family.information(eta)
    return float(np.clip(1 - lost / ((trust * part.w) @ family.information(eta)), 0.3, 1))
