"""Finds bad leverage: rows that are far out in x because their x is wrong.

Any fit can bend towards such rows, so they are judged by a fit to the central rows alone.
"""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from ..core.matrix import take_columns
from ..core.sample import Sample
from ..core.scales import weighted_mean
from ..families import family_of
from ..families.law import Outcomes
from .bands import Band
from .exposures import is_beyond
from .far_rows import FarRows
from .features import FeatureMap
from .isolated import Isolation
from .levels import mostly_within
from .levers import Levers
from .parts import Block, Noise, Pilot
from .quantile_residuals import outcomes
from .reversal import Reversal
from .settings import SETTINGS
from .settle import Settled
from .suspects import has_known_code


@dataclass(frozen=True)
class WrongCells:
    """Tests whether an ordinary value, in place of a suspect one, fits the response better."""

    isolation: Isolation
    far_rows: FarRows
    features: FeatureMap
    pilot: Pilot  # fitted to the central rows
    noise: Noise
    codes_only: bool = False  # the columns have long tails, so nothing but a code is wrong
    bands: list[Band] = field(default_factory=list)

    def extreme(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), the cells that are isolated or remote."""
        return np.asarray(self.isolation.cells(X) | self.far_rows.remote_cells(X))

    def surprise(self, sample: Sample, informative: np.ndarray | bool = True) -> np.ndarray:
        """(rows,), the prior log odds of a wrong cell: beyond a gap, or outside a band."""
        found = self.isolation.surprise(sample.X)
        for band in self.bands:
            # Just outside a band, only its response can tell a wrong row from the end of a curve.
            distance = band.distance(sample) / np.where(informative, 1, SETTINGS.band_alone)
            rows = distance > 1
            found[rows] = np.maximum(found[rows], SETTINGS.band_surprise * np.log(distance[rows]))
        return found

    def log_odds(self, sample: Sample, informative: np.ndarray) -> np.ndarray:
        """(rows,), the log odds of a wrong cell. Only `informative` responses count as evidence."""
        odds, surprise = np.full(len(sample.y), -np.inf), self.surprise(sample, informative)
        least = SETTINGS.tail_surprise if self.codes_only else -np.inf
        if not len(rows := np.flatnonzero(surprise > least)):
            return odds
        part, ordinary = sample.take(rows), self.isolation.ordinary
        cells = self.extreme(part.X)
        versions = [part.X, *(np.where(cells, values, part.X) for values in ordinary)]
        for band, X in product(self.bands, versions[1:]):
            outside = band.distance(replace(part, X=X)) > 1
            X[outside, band.column] = band.predicted(X[outside])
        stacked = part.take(np.tile(np.arange(len(rows)), len(versions)))
        block = self.features(replace(stacked, X=np.vstack(versions)))
        held = self.pilot.held_out(block, self.noise.response(block.sample.y), 0.0)
        # The first line is for each row as it is. The others have ordinary values.
        loglik = self.noise.log_density(block, held).reshape(len(versions), -1)
        gain = np.logaddexp.reduce(loglik[1:]) - np.log(len(ordinary)) - loglik[0]
        prior = np.clip(surprise[rows], *SETTINGS.code_odds)
        # The response may be an error too. A vague prediction then explains it no better.
        both = self.noise.judge(block, held).loglik[: len(rows)] - loglik[0] - SETTINGS.clearly
        odds[rows] = np.where(informative[rows], np.fmax(gain + prior, both), prior)
        return odds


@dataclass(frozen=True)
class LeverageCluster:
    """A group of rows with extreme predictions, whose responses lie on the opposite side.

    A genuine long tail can also have large residuals, but its responses move in the direction that
    the fit predicts.
    """

    pilot: Pilot  # fitted to the central rows
    noise: Noise
    predicted: float  # the central rows' mean prediction
    observed: float  # their mean response, on the link's scale
    reach: float  # how far from their mean a prediction is extreme
    sides: tuple[float, ...] = (-1.0, 1.0)  # of the predictions that it is among: low, or high
    has_remote: bool = True  # it takes in any remote row whose response the fit does not explain

    @classmethod
    def find(
        cls, sample: Sample, informative: np.ndarray, far_rows: FarRows, central: Settled
    ) -> "LeverageCluster | None":
        """Return the cluster, or None.

        There is one if such rows make up much of the extreme predictions on one side, or most of
        the remote rows. Only `informative` responses count.
        """
        if not len(far_rows.far.columns):
            return None  # levels alone put no row far out, however extreme their effects are
        remote = far_rows.remote_rows(sample.X) & informative
        block, w = central.block, central.block.counts
        u = w * central.trust / (w @ central.trust + 1e-300)
        predicted, observed = on_link_scale(block, central.held)
        expected, moved = predicted - u @ predicted, observed - u @ observed
        reach = SETTINGS.extreme * np.sqrt(u @ expected**2)
        rule = cls(central.pilot, central.noise, u @ predicted, u @ observed, reach)
        off = rule._log_odds(block, central.held, remote, remote) > 0
        if not off.any():
            return None
        # Where a whole level is far out, the central rows do not know its effect.
        remote &= mostly_within(sample, central.allowed)
        off &= rule._suspects(block, central.held, remote, remote)[0]
        contrary = off & (expected * moved < 0)

        usual = weighted_mean(central.trust < 0.5, w * central.allowed + 1e-300)

        def share(rows: np.ndarray, among: np.ndarray) -> float:
            """Beyond the share that the fit misses among the central rows too."""
            found = float(w @ (rows & among) / (w @ among + SETTINGS.prior_rows))
            return (found - usual) / max(1 - usual, 0.5)

        least = SETTINGS.cluster_share
        sides = [s for s in rule.sides if share(contrary, s * expected > reach) > least]
        has_remote = share(off, remote) > SETTINGS.remote_share
        if sides or has_remote:
            return replace(rule, sides=tuple(sides), has_remote=has_remote)
        return None

    def log_odds(self, block: Block, far: np.ndarray, remote: np.ndarray) -> np.ndarray:
        """(rows,), the log odds that each row belongs to the cluster."""
        sample, odds = block.sample, np.full(len(far), -np.inf)
        rough = outcomes(sample, sample.predictor(0, self.pilot.coef))
        if len(rows := np.flatnonzero(self._suspects(block, rough, far, remote)[0])):
            block = block.take(rows)  # a prediction's variance costs far more than itself
            held = self.pilot.held_out(block, block.sample.y, 0.0)
            odds[rows] = self._log_odds(block, held, far[rows], remote[rows])
        return odds

    def _log_odds(
        self, block: Block, held: Outcomes, far: np.ndarray, remote: np.ndarray
    ) -> np.ndarray:
        suspects, contrary = self._suspects(block, held, far, remote)
        odds, rows = np.full(len(far), -np.inf), np.flatnonzero(suspects)
        if not len(rows):
            return odds
        scores = self.noise.normal_scores(block.take(rows), held.take(rows), contrary[rows])
        odds[rows] = (scores**2 - SETTINGS.cluster_score**2) / 2
        return odds

    def _suspects(
        self, block: Block, held: Outcomes, far: np.ndarray, remote: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that may belong to it, and those whose response goes against the prediction."""
        predicted, observed = on_link_scale(block, held)
        expected, moved = predicted - self.predicted, observed - self.observed
        on_side = (expected < 0) & (-1 in self.sides) | (expected > 0) & (1 in self.sides)
        placed = (far | (np.abs(expected) > self.reach)) & on_side
        suspects = placed & (expected * moved < SETTINGS.followed * expected**2)
        if self.has_remote:
            suspects |= remote & (np.abs(moved - expected) > SETTINGS.unexplained * np.abs(moved))
        return suspects, expected * moved < 0


@dataclass(frozen=True)
class Leverage:
    """The rules by which rows that are far out in x are judged."""

    wrong_cells: WrongCells
    cluster: LeverageCluster | None
    # (columns,), the square of an isolated cell from which its group would outweigh all the rest.
    information: np.ndarray
    total: float = np.nan  # the response from which a row holds totals of the others
    levers: Levers | None = None
    patterns: np.ndarray | None = None  # (codes, columns), of the codes that curves hide
    exposure_limit: float = np.inf  # beyond which an exposure is wrong
    reversal: Reversal | None = None

    @classmethod
    def of(
        cls,
        sample: Sample,
        informative: np.ndarray,
        wrong_cells: WrongCells,
        cluster: LeverageCluster | None,
        central: np.ndarray,
    ) -> tuple["Leverage", np.ndarray]:
        """Complete the rules. Also returns the `log_odds` of the rows of `sample`."""
        leverage, isolation = cls(wrong_cells, cluster, np.zeros(0)), wrong_cells.isolation
        odds = leverage.log_odds(sample, informative)
        # Errors are never most of the rows, nor all of the central ones.
        if (odds[central] >= 0).all() or weighted_mean(odds >= 0, sample.counts) > 0.5:
            leverage = replace(leverage, cluster=None)
            odds = np.where(central, -np.inf, odds)
        # In a wide table, only the columns that seem to matter are watched.
        watched, w = wrong_cells.far_rows.far.columns, sample.counts * (odds < 0)
        cells = take_columns(isolation.cells(sample.X), watched)
        information = np.full(sample.X.shape[1], np.inf)
        gaps = take_columns(sample.X, watched) - isolation.middle[watched]
        gaps[cells] = 0
        information[watched] = w @ np.square(gaps, out=gaps) / np.maximum(w @ cells, 1)
        return replace(leverage, information=information), odds

    def log_odds(self, sample: Sample, informative: np.ndarray) -> np.ndarray:
        """(rows,), the log odds of an error in x. Only `informative` responses count."""
        odds = self.wrong_cells.log_odds(sample, informative)
        is_sure = has_known_code(sample, self.patterns) | is_beyond(sample, self.exposure_limit)
        odds[is_sure | self.is_total(sample)] = SETTINGS.code_odds[1]
        if self.reversal:
            odds = np.where(informative, np.maximum(odds, self.reversal.log_odds(sample)), odds)
        if self.cluster is None and self.levers is None:
            return odds
        block, far_rows = self.wrong_cells.features(sample), self.wrong_cells.far_rows
        found = np.full(len(odds), -np.inf)
        if self.cluster:
            remote = far_rows.remote_rows(sample.X)
            far = far_rows(sample.X) if self.cluster.sides else remote
            found = self.cluster.log_odds(block, far, remote)
        if self.levers:
            found = np.maximum(found, self.levers.log_odds(block))
        return np.where(informative, np.maximum(odds, found), odds)

    def is_total(self, sample: Sample) -> np.ndarray:
        return np.asarray((sample.y - self.total) * np.sign(self.total) >= -1e-9 * abs(self.total))

    def caps(self, X: np.ndarray) -> np.ndarray:
        """(rows,), Mallows weights that keep isolated rows from deciding a slope alone."""
        isolation, caps = self.wrong_cells.isolation, np.ones(len(X))
        rows, columns = isolation.places(X)
        squares = (X[rows, columns] - isolation.middle[columns]) ** 2
        np.minimum.at(caps, rows, self.information[columns] / squares)
        return caps


def on_link_scale(block: Block, held: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """The predictions and the responses, both less any offset."""
    offset = block.sample.predictor(0, None)
    observed = family_of(block.sample).to_link_scale(held.y, held.exposure)
    return held.eta - offset, observed - offset
