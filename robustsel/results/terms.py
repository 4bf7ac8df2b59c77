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
from ..report.summary import Table, cell, listing

SUMMARY_LEVEL = 0.9


def evidence_table(
    spec: DesignSpec, selected: np.ndarray, evidence: Evidence, level: float
) -> pd.DataFrame:
    # The last terms may have no column, as a factor of one level has none.
    padding = 0, len(spec.terms) - len(evidence.probability)
    signals = np.pad(evidence.signals(level), padding)
    columns = {
        "probability": np.pad(evidence.probability, padding),
        "selected": np.isin(np.arange(len(spec.terms)), spec.term_of[selected]),
        "signal": pd.arrays.IntegerArray(signals.astype(np.int64), signals == 0),
    }
    return pd.DataFrame(columns, pd.Index(spec.terms, name="term"))


def term_table(
    spec: DesignSpec, fit: LinearFit, forced: np.ndarray, standardised: bool, most: int | None
) -> Table:
    """A line for each selected term, the largest first. With no `most`, each column has one too."""
    sizes = np.zeros(len(fit.coef))
    sizes[fit.path.columns] = fit.coef[fit.path.columns] * fit.path.unit
    terms = np.unique(spec.term_of[fit.selected])
    terms = terms[np.argsort(-np.bincount(spec.term_of, sizes**2)[terms], kind="stable")]
    signals = fit.evidence.signals(SUMMARY_LEVEL) if fit.evidence else np.empty(0)
    family = family_of(spec)

    def line(label: Label, columns: np.ndarray) -> dict[str, Any]:
        found: dict[str, Any] = {"term": label, "slope": _span(fit.coef[columns])}
        if fit.deviance:
            found[family.ratio] = _span(bounded_exp(fit.coef[columns]))
        if standardised:
            found["per sd"] = sizes[columns[0]] if len(columns) == 1 else ""
        return found

    lines = []
    for t in terms[:most]:
        own = np.flatnonzero(spec.term_of == t)
        lines.append(line(spec.labels[own[0]] if len(own) == 1 else spec.terms[t], own))
        if fit.evidence:
            chance = fit.evidence.probability[t]
            lines[-1]["probability"] = ">0.99" if chance > 0.995 else f"{chance:.2f}"
            lines[-1][""] = (
                "forced in" if forced[own].any() else _remark(spec, fit.evidence, signals, t)
            )
        if most is None and len(own) > 1:
            lines += [line(spec.labels[j], np.array([j])) for j in own if fit.coef[j]]
    if spec.intercept:
        lines.append({"term": spec.intercept_label, "slope": fit.intercept})

    title, shortened = "Terms, largest first", most is not None and len(terms) > most
    if shortened:
        title += f" (first {most} of {len(terms):,})"
    header = list(lines[0]) if lines else ["term"]
    rows = [[cell(found.get(name, "")) for name in header] for found in lines]
    return Table(title, header, rows, [name not in ("term", "") for name in header], shortened)


def _span(values: np.ndarray) -> str:
    """One value, or the range over a factor's levels or a spline's columns."""
    if len(values) == 1:
        return cell(values[0])
    return f"{cell(float(f'{values.min():.3g}'))} to {cell(float(f'{values.max():.3g}'))}"


def _remark(spec: DesignSpec, evidence: Evidence, signals: np.ndarray, term: int) -> str:
    if not signals[term]:
        likely = evidence.probability[term] > LEAST_ODDS / (1 + LEAST_ODDS)
        return "" if likely else "only helps prediction"
    others = np.setdiff1d(np.flatnonzero(signals == signals[term]), term)
    if not len(others):
        return ""
    others = others[np.argsort(-evidence.probability[others], kind="stable")]
    return "or " + listing([spec.terms[t] for t in others], 2)
