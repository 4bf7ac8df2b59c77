"""The result of stability selection."""

from dataclasses import dataclass

import pandas as pd

from ..formula.columns import Label
from ..report.canvas import Axes
from ..report.kernel_plots import plot_bars
from ..report.summary import listing


@dataclass(frozen=True, eq=False, repr=False)
class StabilityResult:
    """How often each column was selected on half of the rows.

    Attributes
    ----------
    frequencies : Series
    threshold : float
    bound : float
        The expected number of `selected` columns that a half-sample picks no more often than it
        would at random is at most this.
    """

    frequencies: pd.Series
    threshold: float
    bound: float

    @property
    def selected(self) -> list[Label]:
        """The columns whose frequency reaches the threshold."""
        return self.frequencies.index[self.frequencies >= self.threshold].tolist()

    def plot(self, ax: Axes = None) -> Axes:
        """Draw the highest frequencies, and the threshold.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_bars(self.frequencies, "Share of half-samples", ax, self.threshold)

    def __repr__(self) -> str:
        stable = listing(self.selected) or "nothing"
        return (
            f"<Stable at {self.threshold:g}: {stable}; at most {self.bound:.2g} false on average>"
        )
