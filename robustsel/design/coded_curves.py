"""Finds the codes that a spline or a polynomial hides, such as an age of 999 in ``bs(age)``.

A basis can bend to a far value at no cost, so neither its columns nor the residuals show the code.
"""

import numpy as np

from ..cells.causes import CODE
from ..cells.codes import ends_in_a_code
from ..cells.learning import learn_cells
from ..core.sample import Sample
from ..outliers.settings import SETTINGS
from .inputs import Inputs
from .spec import DesignSpec


def coded_curves(spec: DesignSpec, sample: Sample, inputs: Inputs) -> dict[int, np.ndarray]:
    """Compute `Sample.coded_curves`."""
    found = {}
    for term, factor, source in () if inputs.repaired else inputs.behind_terms(spec):
        if factor.width == 1 or factor.reads_other_rows:
            continue
        coded = np.isin(source, _codes(source, sample.counts))
        # A value that most rows share is a level of its column, whatever it stands for.
        if 0 < sample.counts @ coded < sample.counts.sum() / 2:
            block = sample.columns(np.flatnonzero(sample.term_of == term)).dense().X
            own = block[coded][np.unique(source[coded], return_index=True)[1]]
            # A term such as bs(pmin(x, 80)) gives a code the same columns as sound values.
            found[term] = own[[not (block[~coded] == row).all(axis=1).any() for row in own]]
    return found


def _codes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Those that recur. With no fit to weigh it against, a lone 9 or any 0 may well be sound."""
    if not ends_in_a_code(values):
        return []
    cells = learn_cells(values[:, None], np.ones(1, bool), quick=range(1, 2))[1]
    found = np.unique(cells.values[(cells.cause == CODE) & (cells.values != 0)])
    return [code for code in found if counts @ (values == code) >= SETTINGS.sharing_rows]
