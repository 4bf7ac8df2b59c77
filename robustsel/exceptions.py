"""The errors and warnings that robustsel raises."""

from collections.abc import Iterable
from difflib import get_close_matches

__all__ = ["ConvergenceWarning", "DataWarning", "InputError"]


class InputError(ValueError):
    """A formula, a column, an option or a file cannot be used. The message says why."""


class ConvergenceWarning(UserWarning):
    """A solver stopped at its iteration cap. The summary says so too."""


class DataWarning(UserWarning):
    """The data was used, but may not mean what was intended."""


def _unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not in `known`, with the nearest one that is."""
    names = [str(k) for k in known]
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 25 else ""
    return InputError(f"Unknown {what} {name!r}.{hint}{listing}")
