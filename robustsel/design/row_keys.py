"""The columns that say what a row is: its weight, its group and its time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..formula.columns import Label, plain
from .frames import Table
from .weights import by_row

_REGULAR = 2 / 3  # of the steps within groups, that go to the next time of any group
_SLACK = 1.5  # months, and weekends, are not all alike


@dataclass(frozen=True)
class RowKeys:
    """Where new rows have what the training rows had."""

    columns: dict[str, Label | None]  # by option; None if it came as an array
    dated: bool  # the index was the time
    longest: float  # the gap in time beyond which the row before is no lag
    step: float | None = None  # the usual gap in time

    def column(self, option: str, frame: Table, purpose: str) -> pd.Series | None:
        if option not in self.columns:
            return None
        if (label := self.columns[option]) is None:
            raise InputError(
                f"{purpose} needs each new row's {option}, but the fit had that as an array. Put "
                f"it in the data, and fit with {option}='its column'."
            )
        if label not in frame.positions:
            raise InputError(f"{purpose} needs the column {label!r}, which was the fit's {option}.")
        return frame.column(frame.positions[label])

    def timeline(self, frame: Table) -> tuple[np.ndarray | None, np.ndarray | None]:
        """New rows' groups and their times in steps, if they have all of those."""
        labels = [self.columns[option] for option in ("groups", "time") if option in self.columns]
        if not len(frame) or any(label not in frame.positions for label in labels):
            return None, None
        codes, times = self._groups_and_times(frame)
        if times is None or np.isnan(times).any():
            return None, None
        return codes, steps(times, codes, self.step)

    def places(self, frame: Table) -> pd.Series:
        """Those of new rows. See `places`."""
        return places(len(frame), *self._groups_and_times(frame), self.longest)

    def _groups_and_times(self, frame: Table) -> tuple[np.ndarray | None, np.ndarray | None]:
        groups, time = (self.column(option, frame, "A lag") for option in ("groups", "time"))
        codes = None if groups is None else pd.factorize(groups)[0]
        if time is not None:
            time = time.set_axis(frame.index)
        times = read_times(time, frame.index) if time is not None or self.dated else None
        return codes, times


def read_times(given: Any, index: pd.Index) -> np.ndarray | None:
    """Read each row's time as a date or a number, which may be blank.

    If no times are `given`, an index of dates supplies them.
    """
    if given is None:
        if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.hasnans:
            return None
        given = index
    times = plain(pd.Series(by_row("time", given, index)))
    if isinstance(times.dtype, pd.CategoricalDtype):
        if times.dtype.ordered:
            return np.where(times.isna(), np.nan, times.cat.codes)
        times = plain(times.astype(object))
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.to_timestamp()
    if times.dtype.kind == "m":
        times = times.dt.total_seconds()
    if times.dtype.kind in "iuf":
        if np.isinf(numbers := times.to_numpy(float, na_value=np.nan)).any():
            raise InputError("time must be finite.")
        return numbers
    try:
        return pd.to_datetime(times, format="ISO8601", utc=True).dt.tz_localize(None).to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(
            "time must hold numbers, dates, periods or an ordered category. Convert it, as with "
            f"pandas.to_datetime. ({str(error).splitlines()[0]})"
        ) from error


def _numbers(times: np.ndarray) -> np.ndarray:
    if times.dtype.kind != "M":
        return times
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def usual_step(times: np.ndarray, groups: np.ndarray | None) -> float | None:
    """The usual gap within a group, or None if there is only one time."""
    gaps = _sorted(groups, _numbers(times), len(times))[1]
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else None


def steps(times: np.ndarray, groups: np.ndarray | None, step: float | None) -> np.ndarray | None:
    """The times in whole steps. Without a `step`, they set their own."""
    if (step := step or usual_step(times, groups)) is None:
        return None
    distinct, which = np.unique(_numbers(times), return_inverse=True)
    counts = np.diff(distinct, prepend=distinct[0]) / step
    # Rounding each gap keeps months whole. Times closer than half a step must add up first.
    regular = (counts[1:] > 0.5).all()
    counts = counts.round().cumsum() if regular else counts.cumsum().round()
    return counts.clip(max=2**52).astype(np.int64)[which]


def longest_gap(groups: np.ndarray | None, times: np.ndarray | None) -> float:
    """Where groups share one calendar, a row that skips one of its dates has no lag."""
    if times is None:
        return np.inf
    times = _numbers(times)
    calendar = np.unique(times[~np.isnan(times)])
    ranks = np.where(np.isnan(times), np.nan, np.searchsorted(calendar, times))
    skips = _sorted(groups, ranks, len(times))[1]
    if not len(skips := skips[skips > 0]) or np.mean(skips == 1) < _REGULAR:
        return np.inf
    return float(_SLACK * np.diff(calendar).max())


def places(
    rows: int, groups: np.ndarray | None, times: np.ndarray | None, longest: float
) -> pd.Series:
    """Whole numbers, such that a row's lag n is the row whose place is n lower."""
    order, gaps = _sorted(groups, None if times is None else _numbers(times), rows)
    if times is not None and (gaps == 0).any():
        raise InputError(
            f"A lag needs one row at each time, but {times[order[(gaps == 0).argmax()]]} is "
            "repeated. Pass groups, to say which series each row belongs to."
        )
    found = np.empty(rows, np.int64)
    found[order] = np.cumsum(np.where(gaps <= longest, 1, rows + 1))
    return pd.Series(found)


def _sorted(
    groups: np.ndarray | None, times: np.ndarray | None, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows by group and time, and each one's gap after the one before: NaN if it has none."""
    times = np.arange(rows, dtype=float) if times is None else times
    groups = np.zeros(rows, int) if groups is None else groups
    order = np.lexsort([times, groups])
    follows = (np.diff(groups[order], prepend=-1) == 0) & (groups[order] >= 0)
    return order, np.where(follows, np.diff(times[order], prepend=np.nan), np.nan)
