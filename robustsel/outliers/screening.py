"""The first look at the learning rows, which needs no fit: suspect cells and tied responses."""

from dataclasses import dataclass, replace

import numpy as np

from ..cells.causes import FEW
from ..core.scales import commonest
from ..families import family_of, linear_response
from ..solvers.standardize import StandardizedSample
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
    plain: np.ndarray  # (rows,), those without a wrong cell, a possible code or an isolated one
    few_values: FewValues
    # The range of a response so common that a fit through it alone would look exact.
    tied: tuple[float, float] | None
    untied: np.ndarray  # (rows,), those with another response
    total: float  # the response from which a row holds totals of the others, or NaN
    patterns: np.ndarray | None  # of the codes that curves hide

    @classmethod
    def of(
        cls, data: StandardizedSample, whole: StandardizedSample, scale_up: float
    ) -> "Screening":
        """Each row of `data` stands for `scale_up` rows of the table. Totals need the `whole`."""
        sample, w = data.sample, data.sample.counts
        y = linear_response(sample)
        responses = y if sample.effect is None else np.c_[y - sample.effect, sample.effect]
        isolation = Isolation.of(sample.X, scale_up, responses)
        isolated, written = isolation.cells(sample.X), Written.of(data)
        batches, coded = written.possible_batches(), written.possible_codes()
        # What many rows share may be a level, as -1 is in a factorial design. The cell model tells.
        is_common = np.count_nonzero(coded, axis=0) > FEW * len(w)
        codes = (coded & ~is_common)[:, :-1] & ~isolated
        odd, findings = isolated | codes, None
        if batches.any() or is_common.any() or coded[:, -1].any():
            findings = Findings.of(sample, written, (batches | is_common)[:-1] | odd, any(batches))
            odd |= findings.wrong
        value, share = commonest(sample.y, w)
        tied, untied = (value - data.resolution, value + data.resolution), sample.y != value
        is_tied = share > SETTINGS.tied_share and w @ untied >= 10
        if family_of(sample).repeats_by_chance() or not is_tied:
            untied = np.ones(len(w), bool)
        few, patterns = FewValues.of(sample.y, w / sample.worth), coded_patterns(data)
        return cls(
            replace(data, resolution=max(data.resolution, SETTINGS.rounding * few.step)),
            written,
            isolation,
            findings,
            codes,
            ~(odd.any(axis=1) | has_known_code(sample, patterns)),
            few,
            None if untied.all() else tied,
            untied,
            total_response(whole),
            patterns,
        )

    @property
    def ordinary(self) -> np.ndarray:
        """(rows,), those from which the first fits start."""
        w, rows = self.data.sample.counts, self.untied & self.plain
        return rows if w @ rows >= w @ self.untied / 2 else self.untied
