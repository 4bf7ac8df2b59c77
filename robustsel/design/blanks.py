"""Fills a design's blank numbers, and learns from the response what its blanks mean."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..cells.imputation import Imputer
from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..evidence.signals import Evidence
from ..evidence.weigh import TermPosterior
from ..families import family_of
from ..formula.columns import Label, quoted
from ..formula.factors import BLANK_LEVEL, Factor
from ..formula.reading import read_code
from ..formula.tokens import alias
from ..linear.awlasso import robust_solver
from ..linear.tuning import standings
from ..outliers.self_paced import SCALED
from ..outliers.subsets import spread_rows
from ..report.summary import listing
from ..solvers.standardize import standardize_sample
from .spec import DesignSpec, Product

_LEAST_ROWS = 5  # fewer blanks, or values, could be errors
_MOST_ROWS = 20_000  # that are asked
_SURE = 0.99  # the model's terms change, so this asks more than a selection does


def imputed(
    spec: DesignSpec, sample: Sample, holes: Mapping[Label, np.ndarray]
) -> tuple[DesignSpec, Sample, list[str]]:
    """`holes` has the blank rows of the data's numeric columns. Also gives notes."""
    sample = replace(sample, blank=np.isnan(sample.X))
    imputer, filled = _filled(sample)
    candidates, levels = _candidates(holes), _blank_levels(spec)
    if not candidates and not levels:
        return replace(spec, imputer=imputer), filled, []

    # The default's evidence is asked once, with a term for each candidate.
    term_of = np.r_[sample.term_of, len(spec.terms) + np.arange(len(candidates))]
    asked = _with_indicators(filled, [holes[c] for c in candidates], term_of)
    asked = replace(asked.take(spread_rows(asked, _MOST_ROWS)), time=None)
    data = standardize_sample(asked, True, robust=True)
    factor = np.ones(len(term_of))
    weighed = standings(robust_solver(data, factor, SCALED, SERIAL.track), factor)

    for term, level in levels.items() if family_of(sample).least_squares else ():
        if isinstance(weighed, TermPosterior) and _hides_other_levels(weighed, term, level):
            sample = _with_doubt(sample, term, level)
    effects = [candidates[k] for k in _signals_from(weighed.evidence.drawn, len(spec.terms))]
    if not effects:
        return replace(spec, imputer=imputer), imputer.applied_to(sample), []
    for column in effects:
        spec = _with_term(spec, column)
    imputer, filled = _filled(_with_indicators(sample, [holes[c] for c in effects], spec.term_of))
    added = listing(spec.terms[-len(effects) :])
    note = f"A blank has an effect of its own, so the fit adds {added}."
    return replace(spec, imputer=imputer), filled, [note]


def _filled(sample: Sample) -> tuple[Imputer, Sample]:
    imputer = Imputer.of(sample.X, np.isnan(sample.X))
    return imputer, imputer.applied_to(sample)


def _candidates(holes: Mapping[Label, np.ndarray]) -> list[Label]:
    """One column for each pattern of blanks that could show an effect."""
    patterns: dict[bytes, Label] = {}
    for column in sorted(holes, key=str):
        if _LEAST_ROWS <= holes[column].sum() <= len(holes[column]) - _LEAST_ROWS:
            patterns.setdefault(holes[column].tobytes(), column)
    return list(patterns.values())


def _blank_levels(spec: DesignSpec) -> dict[int, int]:
    """For each term that is one factor with a blank level, that level's number."""
    factors = {term: spec.factors[k] for term, (k, _) in spec.factor_terms().items()}
    return {t: (f.levels or []).index(BLANK_LEVEL) for t, f in factors.items() if f.blank_is_level}


def _signals_from(evidence: Evidence, first: int) -> list[int]:
    """The likeliest term of each signal that has none before `first`, counted from there."""
    signals, found = evidence.signals(_SURE), []
    for signal in np.unique(signals[signals > 0]):
        members = np.flatnonzero(signals == signal)
        if members.min() >= first:
            found.append(int(members[evidence.probability[members].argmax()]) - first)
    return sorted(found)


def _hides_other_levels(weighed: TermPosterior, term: int, level: int) -> bool:
    """Whether the blank rows scatter like a mixture of the levels: "unknown", and not "none"."""
    problem, sample = weighed.problem, weighed.problem.sample
    blank = sample.codes[term] == level
    if blank.all() or not blank.any():
        return False
    effects = problem.fitted(weighed.mean * (sample.term_of == term))[~blank]
    narrow, wide = weighed.variance, weighed.variance + effects.var()
    resid = (problem.response - problem.fitted(weighed.mean))[blank]
    resid = resid[np.abs(resid - np.median(resid)) < 4 * wide**0.5]
    if len(resid) < _LEAST_ROWS:
        return True
    return bool(resid.var() * (1 / narrow - 1 / wide) > np.log(wide / narrow))


def _with_doubt(sample: Sample, term: int, level: int) -> Sample:
    """So that no blank row is flagged for belonging to one of the levels."""
    blank, columns = sample.codes[term] == level, np.flatnonzero(sample.term_of == term)
    doubt = np.zeros(sample.X.shape, order="F") if sample.doubt is None else sample.doubt.copy("F")
    doubt[np.ix_(blank, columns)] = sample.X[np.ix_(~blank, columns)].std(axis=0)
    return replace(sample, doubt=doubt)


def _with_indicators(sample: Sample, blanks: list[np.ndarray], term_of: np.ndarray) -> Sample:
    def widened(cells: np.ndarray | None) -> np.ndarray | None:
        return None if cells is None else np.pad(cells, [(0, 0), (0, len(blanks))]).copy("F")

    X = np.column_stack([sample.X, *blanks]).copy("F")
    return replace(
        sample, X=X, term_of=term_of, doubt=widened(sample.doubt), blank=widened(sample.blank)
    )


def _with_term(spec: DesignSpec, column: Label) -> DesignSpec:
    label, code = f"is.na({quoted(column)})", f"_number_(_is_na_({alias(0)}))"
    factor = Factor(label, code, {alias(0): column}, {}, [], reading=read_code(code, ()))
    return replace(
        spec,
        labels=[*spec.labels, label],
        terms=[*spec.terms, label],
        term_of=np.r_[spec.term_of, len(spec.terms)],
        factors=[*spec.factors, factor],
        products=[*spec.products, Product(len(spec.labels), [len(spec.factors)], [None])],
    )
