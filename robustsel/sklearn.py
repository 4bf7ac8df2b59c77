"""scikit-learn estimators. They need the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .api import _model, select
from .design.frames import SparseTable
from .design.rows import MIN_ROWS
from .exceptions import InputError
from .formula.columns import plain, quoted, unused_name
from .models.selection import SELECTORS

__all__ = ["RobustClassifier", "RobustRegressor", "RobustSelector"]


class _Adapter(BaseEstimator):
    result_: Any

    def __init__(
        self,
        method: str = "awlasso",
        *,
        lam: Any = None,
        penalty: str | None = None,
        l1_ratio: float | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ):
        self.method = method
        self.lam = lam
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.seed = seed
        self.options = options

    def _training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Any, np.ndarray, dict[str, Any]]:
        numeric = isinstance(self, RegressorMixin)
        X, y = validate_data(
            self, X, y, y_numeric=numeric, ensure_min_samples=MIN_ROWS, **self._checks()
        )
        given = {
            k: v
            for k, v in self.get_params().items()
            if k not in ("method", "options") and v is not None
        }
        if self.seed == 0 and "seed" in (self.options or {}):
            del given["seed"]  # the default must not hide the one in options
        if sample_weight is not None:
            weights = (
                np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
            )
            given["sample_weight"] = check_array(
                weights, ensure_2d=False, input_name="sample_weight"
            )
            # In scikit-learn, a weight of 2 is the row written twice.
            if not (given["sample_weight"] % 1).any() and "weight_type" not in (self.options or {}):
                given["weight_type"] = "frequency"
        if sparse.issparse(X):
            X = SparseTable(X, [*self._names()])
        else:
            X = pd.DataFrame(X, columns=self._names(), copy=False)
        return X, y, (self.options or {}) | given

    def _predict(self, X: Any, which: str) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **self._checks())
        return self.result_.predict(X, which=which).to_numpy(copy=True)

    def _checks(self) -> dict[str, Any]:
        blanks = self.__sklearn_tags__().input_tags.allow_nan
        kinds = ("csc", "csr") if self.__sklearn_tags__().input_tags.sparse else False
        return {
            "dtype": np.float64,
            "accept_sparse": kinds,
            "ensure_all_finite": "allow-nan" if blanks else True,
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given = self.options if isinstance(self.options, dict) else {}
        tags.input_tags.allow_nan = given.get("missing") == "impute"
        plain = not {"missing", "repair", "groups", "time", "schedule"} & given.keys()
        tags.input_tags.sparse = plain and self.method in ("awlasso", "lasso")
        return tags

    def _names(self) -> list[str]:
        default = [f"x{j}" for j in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", default))


class RobustRegressor(RegressorMixin, _Adapter):
    """Any of robustsel's methods as a scikit-learn regressor, on numeric columns.

    Parameters
    ----------
    method : str, default "awlasso"
    lam, penalty, l1_ratio, seed
        As for `robustsel.fit`. None is the method's default.
    options : dict, optional
        Any other options of the method, such as ``{"C": 10}``. With ``{"missing": "impute"}``,
        X may hold NaN.

    Attributes
    ----------
    result_ : Result
        The robustsel result, with its summary, diagnostics and plots.
    coef_, intercept_
        For the linear methods.

    Examples
    --------
    >>> import robustsel as rs
    >>> from robustsel.sklearn import RobustRegressor
    >>> data = rs.datasets.stackloss()
    >>> RobustRegressor().fit(data.iloc[:, 1:], data.stack_loss).coef_.round(1).tolist()
    [0.8, 0.5, 0.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the method.

        Parameters
        ----------
        X : array of shape (rows, columns)
        y, sample_weight : array of shape (rows,)

        Returns
        -------
        self
        """
        X, y, options = self._training(X, y, sample_weight)
        self.result_ = _model(self.method)(y, X, **options).fit()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the response.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows,)
        """
        return self._predict(X, "mean")

    @property
    def coef_(self) -> np.ndarray:
        """The slopes of a linear method."""
        return self.result_.params[self._names()].to_numpy(copy=True)

    @property
    def intercept_(self) -> float:
        """The intercept of a linear method."""
        return float(self.result_.params.iloc[0])


class RobustClassifier(ClassifierMixin, _Adapter):
    """Robust, sparse logistic regression for two or more classes, on numeric columns.

    Parameters
    ----------
    method : {"awlasso", "lasso"}
    lam, penalty, l1_ratio, seed, options
        As for `RobustRegressor`.

    Attributes
    ----------
    result_ : Result
        The robustsel result, in which the classes are numbered from 0.
    classes_, coef_, intercept_

    Examples
    --------
    >>> import robustsel as rs
    >>> from robustsel.sklearn import RobustClassifier
    >>> data = rs.datasets.contaminated(share=0).data
    >>> X, high = data[["x1", "x2"]], data.y > 0
    >>> RobustClassifier().fit(X, high).predict(X[:3]).tolist() == high[:3].tolist()
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the method.

        Parameters
        ----------
        X : array of shape (rows, columns)
        y, sample_weight : array of shape (rows,)

        Returns
        -------
        self
        """
        X, y, options = self._training(X, y, sample_weight)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("A classifier needs two classes or more, but y has only one class.")
        family = "binomial" if len(classes) == 2 else "multinomial"
        if options.setdefault("family", family) != family:
            raise InputError(f"For these classes the family is {family!r}, and needs no option.")
        self.result_ = _model(self.method)(codes * 1.0, X, **options).fit()
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the log odds against the first class.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows,) for two classes, and otherwise (rows, classes)
        """
        return self._predict(X, "linear")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows, classes)
        """
        odds = self.decision_function(X)
        return softmax(odds if odds.ndim == 2 else np.outer(odds, [0, 1]), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Give the likeliest class.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def coef_(self) -> np.ndarray:
        """The slopes: one row for two classes, and otherwise a row for each."""
        return self._by_class(self.result_.params.loc[self._names()])

    @property
    def intercept_(self) -> np.ndarray:
        """The intercept for each row of `coef_`."""
        return self._by_class(self.result_.params.iloc[:1])[:, 0]

    def _by_class(self, params: Any) -> np.ndarray:
        values = params.to_numpy(copy=True)
        return values[None] if values.ndim == 1 else np.pad(values.T, [(1, 0), (0, 0)])


class RobustSelector(SelectorMixin, _Adapter):
    """Keeps the columns that a linear method, or a method of `robustsel.select`, selects.

    Parameters
    ----------
    method : str, default "awlasso"
    lam, penalty, l1_ratio, seed, options
        As for `RobustRegressor`.

    Attributes
    ----------
    result_ : Result or SelectionResult

    Examples
    --------
    >>> import robustsel as rs
    >>> from robustsel.sklearn import RobustSelector
    >>> data = rs.datasets.stackloss()
    >>> RobustSelector().fit(data.iloc[:, 1:], data.stack_loss).get_feature_names_out().tolist()
    ['air_flow', 'water_temp']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Select columns.

        Parameters
        ----------
        X : array of shape (rows, columns)
        y, sample_weight : array of shape (rows,)

        Returns
        -------
        self
        """
        X, y, options = self._training(X, y, sample_weight)
        if (y := plain(pd.Series(y)).to_numpy()).dtype.kind not in "bf":
            classes, y = np.unique(y, return_inverse=True)
            if self.method not in SELECTORS and _model(self.method)._Options.takes_families:
                options.setdefault("family", "binomial" if len(classes) == 2 else "multinomial")
            elif len(classes) != 2:
                raise InputError(f"Text labels must be of two classes, but y has {len(classes)}.")
        if self.method in SELECTORS:
            response = unused_name("y", X.columns)
            self.result_ = select(
                f"{response} ~ .", X.assign(**{response: y}), self.method, **options
            )
        else:
            self.result_ = _model(self.method)(y, X, **options).fit()
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        used = set(self.result_.selected)
        return np.array([bool({name, f"is.na({quoted(name)})"} & used) for name in self._names()])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
