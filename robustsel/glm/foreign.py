"""Rows that are far out in x and contradict the others. A fit could bend to them at little cost."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..families.law import Law
from .pilot import Pilot

FOREIGN_SCORE = 2.0  # the normal score from which a far row is off the central rows' fit
# Contrary rows are a group from this share of the far rows, or of those with extreme predictions.
FAR_SHARE, EXTREME_SHARE = 0.15, 0.35
LEAST_HARM = 5.0  # in the central rows' log likelihood
EXTREME = 2.5  # in standard deviations of the central rows' predictions


@dataclass(frozen=True)
class Foreign:
    """Judges by a straight fit to the central rows, with no allowance for extrapolation.

    A genuine long tail misses that fit by much too, but on the side where the fit expects it.
    """

    pilot: Pilot
    law: Law
    predicted: float  # the mean prediction of the central rows
    reach: float  # how far from that a prediction is extreme
    observed: float  # their mean response, on the link's scale

    @classmethod
    def find(
        cls, part: Sample, pilot: Pilot, law: Law, trust: np.ndarray, far: np.ndarray
    ) -> "Foreign | None":
        """The rule, if it finds a group whose part in the fit would harm the central rows."""
        w, central = part.counts, trust * ~far
        pilot = pilot.refitted(part, central)
        u, (predicted, observed) = w * central / (w @ central), _sides(pilot, part)
        sd = np.sqrt(u @ (predicted - u @ predicted) ** 2)
        rule = cls(pilot, law, u @ predicted, EXTREME * sd, u @ observed)
        group, extreme = rule(part, far), np.abs(predicted - rule.predicted) > rule.reach
        far, central = far | extreme, central * ~group
        many = w @ group > FAR_SHARE * (w @ far)
        if not (many or w @ (group & extreme) > EXTREME_SHARE * (w @ extreme)):
            return None

        def loss(fit: Pilot) -> float:
            eta = part.predictor(0, fit.coef)
            return (central * part.w) @ pilot.likelihood(part).derivatives(part.y, eta)[0]

        without = pilot.refitted(part, trust * ~group)
        harm = loss(pilot.refitted(part, np.where(group, 1.0, trust))) - loss(without)
        return replace(rule, pilot=without) if harm > LEAST_HARM * pilot.dispersion else None

    def __call__(self, part: Sample, far: np.ndarray) -> np.ndarray:
        predicted, observed = _sides(self.pilot, part)
        off = far | (np.abs(predicted - self.predicted) > self.reach)
        rows = self.pilot.held_out(part.take(at := np.flatnonzero(off)), 0.0)
        off[at] = np.abs(self.law.scores(replace(rows, variance=0 * rows.variance))) > FOREIGN_SCORE
        return off & ((predicted > self.predicted) != (observed > self.observed))


def _sides(pilot: Pilot, part: Sample) -> tuple[np.ndarray, np.ndarray]:
    straight = pilot.family.straight(part.y, pilot.family.exposure(part))
    return part.X @ pilot.coef, straight - part.predictor(0, None)
