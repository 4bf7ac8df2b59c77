"""The kinds of response. Each has its loss, link, noise and checks in one file."""

from typing import Protocol

from .binomial import Binomial
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian
from .poisson import Poisson

FAMILIES: dict[str, Family] = {
    family.name: family for family in (Gaussian(), Binomial(), Poisson(), Gamma())
}


class _OfFamily(Protocol):
    @property
    def family(self) -> str: ...


def family_of(owner: _OfFamily) -> Family:
    """The family that a sample, a design or some options name."""
    return FAMILIES[owner.family]
