"""Example data, and the papers' simulators."""

from ._contaminated import contaminated
from ._examples import stackloss

__all__ = ["contaminated", "stackloss"]
