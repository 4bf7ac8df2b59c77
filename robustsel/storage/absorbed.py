"""Absorbed factors. A few levels are dummies; among many, each row is left out of its level."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..families import linear_response
from ..outliers.isolated import Isolation
from ..outliers.storage import HeldOutFit, Storage
from ..outliers.view import SmallEffects, UsualValues
from ..solvers.standardize import StandardizedSample
from .huber import HUBER, huber_weights, scale_of, variance_unit
from .usual import some_levels, usual_values
from .within import ROUGH, Absorber

FEW_LEVELS = 32, 100  # that are dummies: in any table, and in one of at most `_SHORT` rows
_SHORT = 20_000
MANY_ROWS = 100_000  # from twice so many, the rows of some levels give the first slopes
_HUBER_STEPS = 3


class AbsorbedStorage(Storage):
    def __init__(self, absorber: Absorber, factor: np.ndarray):
        sample, p = absorber.sample, len(factor)
        super().__init__(StandardizedSample(sample, np.zeros(p), np.ones(p), 0, True, 0), factor)
        self.absorber, self.is_long = absorber, len(sample.y) > 2 * MANY_ROWS
        self.has_few_levels = absorber.levels.size <= FEW_LEVELS[len(sample.y) <= _SHORT]

    @cached_property
    def usual(self) -> UsualValues | None:
        return usual_values(self.absorber.sample)

    def first_fit(self, weigh: Callable[[Storage], np.ndarray]) -> HeldOutFit:
        sample, levels = self.absorber.sample, self.absorber.levels
        if self.has_few_levels:
            return HeldOutFit(dummies=np.diff(levels.starts, append=levels.size).tolist())
        if self.is_long:
            part = Absorber(some_levels(sample, MANY_ROWS))
            coef = part.within(weigh(AbsorbedStorage(part, self.factor)), ROUGH).coef
        else:
            ordinary = ~Isolation.of(sample.X, 1.0).cells(sample.X).any(axis=1)
            line = replace(sample, y=linear_response(sample), family="gaussian", offset=None)
            coef = Absorber(line).within(np.where(ordinary, 1, 1e-12), ROUGH).coef

        target, w, effects = linear_response(sample) - sample.X @ coef, sample.counts, None
        resid = target = target - np.median(target[:: len(w) // 20_000 + 1])
        for step in range(_HUBER_STEPS + 1):
            trust = huber_weights(resid, w)
            # At last, a row that is twice as far off as Huber's corner has no pull at all.
            u = w * (trust if step < _HUBER_STEPS else trust * (trust > 1 / HUBER) + 1e-9 * trust)
            resid = target[:, None].copy()
            effects = levels.remove(u, resid, effects, ROUGH)[0]
            resid = resid[:, 0]
        assert effects is not None
        return self._held_out(effects[:, 0], resid, u)

    def second_fit(self, v: np.ndarray) -> HeldOutFit | None:
        absorber = self.absorber
        if self.has_few_levels or self.is_long and absorber.family.least_squares:
            return None
        fit = absorber.within(v, ROUGH)
        return self._held_out(fit.effects, fit.sample.y - fit.sample.X @ fit.coef, fit.u)

    def _held_out(self, effects: np.ndarray, resid: np.ndarray, u: np.ndarray) -> HeldOutFit:
        """From the levels' `effects` in a fit with the weights `u`.

        The levels of the largest factor are shrunk to their mean where few other rows settle them.
        """
        sample, levels, live = self.absorber.sample, self.absorber.levels, u > 0
        largest = int(np.diff(levels.starts, append=levels.size).argmax())
        places, usual, step = levels.places[:, largest], u[live].mean(), len(u) // 20_000 + 1
        own = effects[places]
        mean = np.median(own[live][::step])
        noise = usual * scale_of((resid * np.sqrt(u / usual))[live], sample.counts[live]) ** 2
        spread = np.quantile(np.abs(own - mean)[live][::step], 0.9) / 1.645
        prior, totals = noise / max(spread**2, 1e-9 * noise / usual), levels.sums(u)
        others = np.maximum(totals[places] - u, 0)
        held = (others * (own - mean) - u * resid.clip(-1e6, 1e6)) / (others + prior)
        held += levels.of_rows(effects).sum(axis=0) - own
        unit = variance_unit(sample, noise)

        tables = levels.by_factor(np.column_stack([effects, unit / (totals + prior)]))
        shares = levels.by_factor(totals / (totals + prior))[largest]
        tables[largest][:, 0] = (tables[largest][:, 0] - mean) * shares
        small = SmallEffects(0.0, levels=[table.T for table in tables])
        return HeldOutFit(
            effects=small, of_rows=(held, unit * self.absorber.leverage(u, prior)), usual=self.usual
        )
