"""A data frame that exports as a table for a report: rounded, and with its labels as text."""

import html
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .summary import chance, latex

_DIGITS = 3
_OWN_FORMAT = {"float_format", "formatters", "escape", "na_rep", "decimal"}
_ESTIMATES, _RATIOS = ("coef", "lwr", "upr", "coef_all"), ("ratio", "ratio_lwr", "ratio_upr")


class ReportFrame(pd.DataFrame):
    """In HTML and LaTeX its numbers are rounded, unless you give a format of your own."""

    @property
    def _constructor(self) -> type["ReportFrame"]:
        return ReportFrame

    def to_html(self, *args: Any, **options: Any) -> Any:
        if _OWN_FORMAT & options.keys():
            return super().to_html(*args, **options)
        return self._as_text(html.escape, html.escape).to_html(*args, **options, escape=False)

    def to_latex(self, *args: Any, **options: Any) -> Any:
        if _OWN_FORMAT & options.keys():
            return super().to_latex(*args, **{"escape": True} | options)
        shown = options.get("columns") or self.columns
        layout = "l" * self.index.nlevels * options.get("index", True) + "r" * len(shown)
        options |= {"columns": [latex(str(name)) for name in shown], "escape": False}
        # As text, a less-than sign would print as an inverted exclamation mark.
        text = self._as_text(latex, lambda v: f"${v}$" if v.startswith(("<", ">", "-")) else v)
        return text.to_latex(*args, **{"column_format": layout} | options)

    def _repr_html_(self) -> str | None:
        return str(self.to_html(max_rows=pd.get_option("display.max_rows")))

    def _as_text(self, escape: Callable[[str], str], number: Callable[[str], str]) -> pd.DataFrame:
        def label(value: Any) -> Any:
            return None if value is None else escape(str(value))

        def text(name: Any, value: Any, row: dict[Any, Any]) -> str:
            if isinstance(value, float):
                return number(_rounded(name, value, row))
            return "" if pd.isna(value) is True else escape(str(value))

        rows = [[text(k, v, row) for k, v in row.items()] for row in self.to_dict("records")]
        found = pd.DataFrame(rows, self.index, self.columns).rename(index=label, columns=label)
        return found.rename_axis(index=[label(name) for name in found.index.names])


def _rounded(name: Any, value: float, row: dict[Any, Any]) -> str:
    """To three digits, or to as many as it takes to show two of the standard error's."""
    if not np.isfinite(value + row.get("coef", 0.0)):  # it has no estimate
        return ""
    if str(name).endswith("pvalue"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if name == "probability":
        return chance(value)
    digits, se = _DIGITS, row.get("se") or np.nan
    if np.isfinite(value + se) and value and name in (*_ESTIMATES, *_RATIOS):
        error = se * abs(value) if name in _RATIOS else se
        digits = int(np.clip(np.floor(np.log10(abs(value))) - np.floor(np.log10(error)) + 2, 3, 8))
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value + 0:.{digits}g}"
    decimals = digits - 1 - int(np.floor(np.log10(abs(value))))
    return f"{round(value, decimals):.{max(decimals, 0)}f}"
