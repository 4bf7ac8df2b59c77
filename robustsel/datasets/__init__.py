"""Example data, and the papers' simulators."""

from ._contaminated import contaminated
from ._examples import stackloss
from ._network import causal_network

__all__ = ["causal_network", "contaminated", "stackloss"]
