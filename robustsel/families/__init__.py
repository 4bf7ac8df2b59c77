"""The kinds of response. Each has its loss, link, noise and checks in one file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..core.sample import Sample
from .binomial import Binomial
from .cox import Cox
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian
from .multinomial import Multinomial
from .ordinal import Ordinal
from .poisson import Poisson
from .tweedie import Tweedie

FAMILIES: dict[str, Family] = {
    kind.name: kind()
    for kind in (Gaussian, Binomial, Poisson, Gamma, Tweedie, Ordinal, Multinomial, Cox)
}


class _OfFamily(Protocol):
    @property
    def family(self) -> str: ...

    @property
    def learned(self) -> Mapping[str, np.ndarray]: ...


def family_of(owner: _OfFamily) -> Family:
    """Return the family of a sample or a design, with what it has learned from the responses."""
    family = FAMILIES[owner.family]
    return replace(family, learned=owner.learned) if owner.learned else family


def loss_of(sample: Sample, v: np.ndarray, alpha: float = 0.0) -> Family:
    """The family for just these rows, under the weights `v` and the overdispersion `alpha`."""
    return family_of(sample).for_rows(sample, v, alpha)


def linear_response(sample: Sample) -> np.ndarray:
    """The response on the link's scale, less any offset."""
    family = family_of(sample)
    return family.to_link_scale(sample.y, family.exposure(sample)) - sample.predictor(0, None)
