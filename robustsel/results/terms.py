"""A linear fit's terms as tables: their evidence, and their lines in the summary."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..design.spec import DesignSpec
from ..evidence.signals import Evidence
from ..families import family_of
from ..families.law import bounded_exp
from ..formula.columns import Label
from ..linear.evidence_path import LEAST_ODDS
from ..linear.fit import LinearFit
from ..report.frames import ReportFrame
from ..report.summary import Table, cell, chance, listing

SUMMARY_LEVEL = 0.9
_NAMED_LEVELS = 12


def as_reported(intercept: Any, coef: np.ndarray) -> np.ndarray:
    """(1 + columns, predictors), led by the intercept. Classes are set against the first."""
    values = np.vstack([intercept, np.atleast_2d(coef).T])
    return values[:, 1:] - values[:, :1] if coef.ndim == 2 else values


def evidence_table(
    spec: DesignSpec, selected: np.ndarray, evidence: Evidence, level: float
) -> pd.DataFrame:
    # The last terms may have no column, as a factor of one level has none.
    padding = 0, len(spec.terms) - len(evidence.probability)
    signals = np.pad(evidence.signals(level), padding)
    columns = {
        "probability": np.pad(evidence.stated, padding),
        "selected": np.isin(np.arange(len(spec.terms)), spec.term_of[selected]),
        "signal": pd.arrays.IntegerArray(signals.astype(np.int64), signals == 0),
    }
    return ReportFrame(columns, pd.Index(spec.terms, name="term"))


def term_table(
    spec: DesignSpec, fit: LinearFit, options: Any, unshrunk: np.ndarray | None, most: int | None
) -> Table:
    """A line for each selected term, the largest first, and one for each of a factor's levels.

    `unshrunk` is the refitted intercept and selected slopes. With no `most`, all columns are shown.
    """
    reported, unit = as_reported(fit.intercept, fit.coef), np.zeros(len(spec.labels))
    unit[fit.path.columns] = fit.path.unit
    sizes = np.bincount(spec.term_of, np.atleast_2d((fit.coef * unit) ** 2).sum(axis=0))
    terms = np.unique(spec.term_of[fit.selected])
    terms = terms[np.argsort(-sizes[terms], kind="stable")]
    evidence = fit.evidence.drawn if fit.evidence else None
    signals = evidence.signals(SUMMARY_LEVEL) if evidence else np.empty(0)
    # Each is (1 + columns, predictors), led by the intercept.
    slopes = {"slope" if options.is_fixed else "penalised": reported}
    if unshrunk is not None and not options.is_fixed:
        slopes["unshrunk"] = np.zeros(reported.shape)
        slopes["unshrunk"][np.r_[0, 1 + fit.selected]] = unshrunk.reshape(-1, reported.shape[1])
    shown = list(slopes)
    if fit.deviance and shown[-1] != "penalised":
        slopes[family_of(spec).ratio] = bounded_exp(slopes[shown[-1]])
    by_class = family_of(spec).by_class
    suffixes = [f" ({own})" for own in (spec.classes or [])[1:]] if by_class else [""]

    def line(label: Label, columns: np.ndarray, among: Any = slice(None)) -> dict[str, Any]:
        found = {name: _span(values[1 + columns, among].ravel()) for name, values in slopes.items()}
        if options.standardize:
            each = (reported[1 + columns] * unit[columns, None])[:, among].ravel()
            found["per sd"] = cell(each[0]) if len(each) == 1 else ""
        return {"term": label, **found}

    lines = []
    for t in terms[:most]:
        own = np.flatnonzero(spec.term_of == t)
        used = np.intersect1d(own, fit.selected)
        few = len(used) * len(suffixes) <= _NAMED_LEVELS
        named = len(own) * len(suffixes) > 1 and (
            most is None or few and (len(own) == 1 or _has_levels(spec, t))
        )
        lines.append(
            line(spec.labels[own[0]] if len(own) == 1 else spec.terms[t], own[:0] if named else own)
        )
        if evidence:
            lines[-1]["probability"] = chance(evidence.stated[t])
            forced = not options.factor[own].all()
            lines[-1][""] = "forced in" if forced else _remark(spec, evidence, signals, t)
        for j, (k, suffix) in product(used if named else (), enumerate(suffixes)):
            lines.append(line(f"{spec.labels[j]}{suffix}", np.array([j]), k))
    for k, suffix in enumerate(suffixes if spec.shows_intercept else ()):
        values = {name: slopes[name][0, k] for name in shown}
        lines.append({"term": spec.intercept_label + suffix} | values)

    title, shortened = "Terms, largest first", most is not None and len(terms) > most
    if shortened:
        title += f" (first {most} of {len(terms):,})"
    header = list(lines[0]) if lines else ["term"]
    rows = [[cell(found.get(name, "")) for name in header] for found in lines]
    return Table(title, header, rows, [name not in ("term", "") for name in header], shortened)


def _has_levels(spec: DesignSpec, term: int) -> bool:
    products = (p for p in spec.products if spec.term_of[p.start] == term)
    return any(contrast is not None for p in products for contrast in p.contrasts)


def _span(values: np.ndarray) -> str:
    """One value, or the range over a factor's levels or a spline's columns."""
    if len(values) < 2:
        return cell(values[0]) if len(values) else ""
    return f"{cell(float(f'{values.min():.3g}'))} to {cell(float(f'{values.max():.3g}'))}"


def _remark(spec: DesignSpec, evidence: Evidence, signals: np.ndarray, term: int) -> str:
    if not signals[term]:
        likely = evidence.stated[term] > LEAST_ODDS / (1 + LEAST_ODDS)
        return "" if likely else "for prediction"
    others = np.setdiff1d(np.flatnonzero(signals == signals[term]), term)
    if not len(others):
        return ""
    others = others[np.argsort(-evidence.stated[others], kind="stable")]
    return "or " + listing([spec.terms[t] for t in others], 2)
