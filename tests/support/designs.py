"""The design matrix of a formula, on its training rows and on new ones."""

import numpy as np
import pandas as pd

import robustsel as rs
from robustsel.design.new_rows import predict_rows


def design(formula, data, **options):
    model = rs.Lasso.from_formula(formula, data, **options)
    return pd.DataFrame(model._design.sample.X, model._design.index, model._design.spec.labels)


def new_design(spec, new):
    every = np.arange(len(spec.labels))
    columns = [predict_rows(spec, new, every, lambda X, j=j: X[:, j], "raise", True) for j in every]
    return np.column_stack(columns)
