import numpy as np
import pandas as pd
import patsy
import pytest
from designs import new_design
from numpy.testing import assert_allclose

import robustsel as rs


class Lowest:
    def memorize_chunk(self, x):
        self.low = x.min()

    def memorize_finish(self):
        pass

    def transform(self, x):
        return x - self.low


lowest, spline = patsy.stateful_transform(Lowest), patsy.bs


@pytest.mark.parametrize(
    "term",
    [
        "center(a)",
        "center(np.c_[a, b])",
        "standardize(a, ddof=1)",
        "standardize(a, center=False)",
        "standardize(np.c_[a, b], rescale=False)",
        "bs(a, df=6)",
        "bs(a, 3, degree=1, include_intercept=True, lower_bound=-9)",
        "bs(center(a), knots=[0.5, 0], upper_bound=9)",
        "cr(a, df=3)",
        "cr(np.round(a), df=3, constraints='center')",
        "cr(a, df=4, lower_bound=-1, upper_bound=1)",
        "cr(a, knots=[0, 0, 1], constraints=[1, 1, 1, 1])",
        "cc(a, df=4)",
        "cc(a, df=3, constraints='center')",
        "te(cr(a, df=3), cc(b, df=3), constraints='center')",
        "te(a, bs(b, df=3))",
        "lowest(a)",
        "spline(a, df=4)",
    ],
)
def test_new_rows_get_patsys_values(term):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("aby"))
    new = data[:3] / 2
    design, expected = rs.Lasso.from_formula(f"y ~ {term}", data)._design, patsy.dmatrix(term, data)
    assert_allclose(design.sample.X, expected[:, 1:], atol=1e-12)
    again = patsy.dmatrix(expected.design_info, new)[:, 1:]
    assert_allclose(new_design(design.spec, new), again, atol=1e-12)
