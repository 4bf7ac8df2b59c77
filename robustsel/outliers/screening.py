"""The first look at the learning rows, which needs no fit: suspect cells and tied responses."""

from dataclasses import dataclass, replace

import numpy as np

from ..cells.causes import FEW
from ..core.sample import Sample
from ..core.scales import commonest, weighted_mean
from ..families import family_of, linear_response
from ..solvers.standardize import StandardizedSample
from .bands import Band, find_bands
from .bends import Bends
from .exposures import exposure_limit, is_beyond
from .few_values import FewValues
from .isolated import Isolation
from .mistakes import Findings
from .settings import SETTINGS
from .suspects import Written, coded_patterns, has_known_code, total_response


@dataclass(frozen=True)
class Screening:
    data: StandardizedSample  # the learning rows, with any rounding of y as their resolution
    written: Written
    isolation: Isolation
    findings: Findings | None  # of the cell model, if it was needed before any fit
    codes: np.ndarray  # (rows, columns), the possible codes that no wide gap isolates
    plain: np.ndarray  # (rows,), those without a cell that is wrong or suspect
    few_values: FewValues
    # The range of a response so common that a fit through it alone would look exact.
    tied: tuple[float, float] | None
    untied: np.ndarray  # (rows,), those with another response
    total: float  # the response from which a row holds totals of the others, or NaN
    patterns: np.ndarray | None  # of the codes that curves hide
    exposure_limit: float  # beyond which an exposure is wrong
    bands: list[Band]  # of columns that the others predict
    leaders: np.ndarray  # (columns,), as in `Bends`

    @classmethod
    def of(
        cls,
        data: StandardizedSample,
        whole: StandardizedSample,
        bends: Bends | None,
        scale_up: float,
    ) -> "Screening":
        """Each row of `data` stands for `scale_up` rows of the table. Totals need the `whole`."""
        sample, w = data.sample, data.sample.counts
        y = linear_response(sample)
        own = y if sample.effect is None else y - sample.effect
        responses = y if sample.effect is None else np.c_[own, sample.effect]
        leaders = bends.leaders if bends else np.arange(sample.X.shape[1])
        shown = leaders == np.arange(len(leaders))
        numbers = replace(sample, X=sample.X * shown) if bends else sample
        written = Written.of(replace(data, sample=numbers), shown)
        batches, coded = written.possible_batches(), written.possible_codes()
        isolation = Isolation.of(numbers.X, scale_up, responses)
        if (isolated := isolation.cells(sample.X)).any():
            # The rows with a code such as 999 may have responses of their own too.
            may_be_level = isolated & ~written.without_zeros(coded[:, :-1])
            isolation = isolation.holding_levels(sample.X, may_be_level, own)
            isolated = isolation.cells(sample.X)
        # What many rows share may be a level, as -1 is in a factorial design. The cell model tells.
        is_common = np.count_nonzero(coded, axis=0) > FEW * len(w)
        codes = (coded & ~is_common)[:, :-1] & ~isolated
        odd, findings = isolated | codes, None
        if batches.any() or is_common.any() or coded[:, -1].any():
            findings = Findings.of(sample, written, (batches | is_common)[:-1] | odd, any(batches))
            odd |= findings.wrong
        low, high = _heap(sample, data.offset)
        tied = low - data.resolution, high + data.resolution
        untied = (sample.y < low) | (sample.y > high)
        if w @ untied < 10:
            untied = np.ones(len(w), bool)
        few, patterns = FewValues.of(sample.y, w / sample.worth), coded_patterns(whole, bends)
        bands = find_bands(numbers, own)
        limit, apart = exposure_limit(sample), [band.distance(sample) > 1 for band in bands]
        apart += [has_known_code(sample, patterns), is_beyond(sample, limit)]
        return cls(
            replace(data, resolution=max(data.resolution, SETTINGS.rounding * few.step)),
            written,
            isolation,
            findings,
            codes,
            ~(odd.any(axis=1) | np.any(apart, axis=0)),
            few,
            None if untied.all() else tied,
            untied,
            total_response(whole),
            patterns,
            limit,
            bands,
            leaders,
        )

    @property
    def ordinary(self) -> np.ndarray:
        """(rows,), those from which the first fits start."""
        w, rows = self.data.sample.counts, self.untied & self.plain
        return rows if w @ rows >= w @ self.untied / 2 else self.untied


def _heap(sample: Sample, offset: float) -> tuple[float, float]:
    """The range in which many of the sorted responses are tied, or nearly so. It may be empty."""
    y, w, family = sample.y, sample.counts, family_of(sample)
    value, share = commonest(y, w)
    if share > SETTINGS.tied_share and not family.repeats_by_chance():
        return value, value
    if family.least_squares and w.sum() >= SETTINGS.shape_rows:
        (low, width), (_, bulk) = (_shortest(y, w, share) for share in SETTINGS.heap_shares)
        # Amounts that span many decades crowd about zero, and shares crowd up to 1 or 100. Neither
        # is a heap on a log or logit scale.
        ends = np.array([0, *(top for top in (1, 100) if y[-1] + offset < top * (1 + 1e-9))])
        if 0 < width < min(SETTINGS.tight_heap * bulk, *np.abs(low + width / 2 + offset - ends)):
            # A tight group with no other responses beside it may be errors, and must be judged.
            away = np.abs(y - low - width / 2)
            if weighted_mean((away > width) & (away < bulk / 3), w) > SETTINGS.beside_heap:
                return low - width / 2, low + 1.5 * width
    return np.inf, -np.inf


def _shortest(y: np.ndarray, w: np.ndarray, share: float) -> tuple[float, float]:
    """The start and width of the shortest range of the sorted `y` with over this `share` of `w`."""
    through = w.cumsum()
    ends = through.searchsorted(through - w + (share + 1e-9) * through[-1])
    ends = ends[ends < len(y)]
    widths = y[ends] - y[: len(ends)]
    first = np.argmax(widths <= widths.min() * (1 + 1e-6))  # rounding must not break a tie
    return float(y[first]), float(widths[first])
