"""The kinds of response. Each has its loss, link, noise and checks in one file."""

from .binomial import Binomial
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian
from .poisson import Poisson

FAMILIES: dict[str, Family] = {
    family.name: family for family in (Gaussian(), Binomial(), Poisson(), Gamma())
}
