"""Robust variable selection for regression: which columns matter, and which rows not to trust.

The names in ``__all__`` are the public interface. Other modules are private, and may change.
"""

from . import datasets
from .api import compare, fit, load, select
from .exceptions import ConvergenceWarning, DataWarning, InputError
from .models.audit import audit
from .models.awlasso import AWLasso
from .models.bagged_svr import BaggedSVR
from .models.causal import CausalSVR
from .models.gam import GAM
from .models.kci import kci_test
from .models.lad_lasso import LADLasso
from .models.lasso import Lasso
from .models.sparse_lts import SparseLTS
from .models.svr import SVR
from .models.wlad_lasso import WLADLasso

__version__ = "0.1.0"

__all__ = [
    "GAM",
    "SVR",
    "AWLasso",
    "BaggedSVR",
    "CausalSVR",
    "ConvergenceWarning",
    "DataWarning",
    "InputError",
    "LADLasso",
    "Lasso",
    "SparseLTS",
    "WLADLasso",
    "audit",
    "compare",
    "datasets",
    "fit",
    "kci_test",
    "load",
    "select",
]
