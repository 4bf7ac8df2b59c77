"""A linear fit's terms as tables: their evidence, and their lines in the summary."""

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
    sizes, refit = np.zeros(len(fit.coef)), np.zeros(len(fit.coef))
    sizes[fit.path.columns] = fit.coef[fit.path.columns] * fit.path.unit
    terms = np.unique(spec.term_of[fit.selected])
    terms = terms[np.argsort(-np.bincount(spec.term_of, sizes**2)[terms], kind="stable")]
    evidence = fit.evidence.drawn if fit.evidence else None
    signals = evidence.signals(SUMMARY_LEVEL) if evidence else np.empty(0)
    slopes = {"slope" if options.is_fixed else "penalised": (fit.intercept, fit.coef)}
    if unshrunk is not None and not options.is_fixed:
        refit[fit.selected] = unshrunk[1:]
        slopes["unshrunk"] = unshrunk[0], refit
    if fit.deviance and (plain := slopes.get("slope", slopes.get("unshrunk"))):
        slopes[family_of(spec).ratio] = np.nan, bounded_exp(plain[1])

    def line(label: Label, columns: np.ndarray) -> dict[str, Any]:
        found: dict[str, Any] = {"term": label}
        found |= {name: _span(values[columns]) for name, (_, values) in slopes.items()}
        if options.standardize:
            found["per sd"] = sizes[columns[0]] if len(columns) == 1 else ""
        return found

    lines = []
    for t in terms[:most]:
        own = np.flatnonzero(spec.term_of == t)
        used = own[fit.coef[own] != 0]
        named = len(own) > 1 and (
            most is None or len(used) <= _NAMED_LEVELS and _has_levels(spec, t)
        )
        lines.append(
            line(spec.labels[own[0]] if len(own) == 1 else spec.terms[t], own[:0] if named else own)
        )
        if evidence:
            lines[-1]["probability"] = chance(evidence.stated[t])
            forced = not options.factor[own].all()
            lines[-1][""] = "forced in" if forced else _remark(spec, evidence, signals, t)
        if named:
            lines += [line(spec.labels[j], np.array([j])) for j in used]
    if spec.intercept:
        lines.append({"term": spec.intercept_label} | {k: v[0] for k, v in slopes.items()})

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
