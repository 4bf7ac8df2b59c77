"""The one-line entry points."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Unpack, overload

from .design.build import build_design
from .design.design import Design
from .exceptions import InputError, _unknown
from .formula.functions import caller_namespace
from .io import archive
from .io.relearning import completion
from .models.awlasso import AWLasso
from .models.bagged_svr import BaggedSVR
from .models.base import Model
from .models.causal import CausalSVR
from .models.compare import CompareOptions, compare_on
from .models.gam import GAM
from .models.keywords import (
    AnyKeywords,
    AWLassoKeywords,
    BaggedSVRKeywords,
    BoundedKeywords,
    CausalKeywords,
    Keywords,
    LADLassoKeywords,
    LinearKeywords,
    SelectKeywords,
    SparseLTSKeywords,
    SVRKeywords,
)
from .models.lad_lasso import LADLasso
from .models.lasso import Lasso
from .models.options import refuse_data_options
from .models.selection import SelectOptions, select_terms
from .models.sparse_lts import SparseLTS
from .models.svr import SVR
from .models.wlad_lasso import WLADLasso
from .results.absorbed import in_memory
from .results.additive import AdditiveResult
from .results.bagged_svr import BaggedSVRResult
from .results.causal import CausalResult
from .results.comparison import Comparison
from .results.linear import LinearResult
from .results.selection import SelectionResult
from .results.state import ResultState
from .results.svr import SVRResult
from .results.training import Digest, NoRows

_MODELS: list[type[Model]] = [
    AWLasso,
    Lasso,
    LADLasso,
    WLADLasso,
    SparseLTS,
    SVR,
    BaggedSVR,
    CausalSVR,
    GAM,
]
METHODS = {model._Options.method: model for model in _MODELS}
_COMPARED = ("awlasso", "sparse_lts", "lad_lasso", "lasso", "gam", "bagged_svr")


def _model(method: str) -> type[Model]:
    if not isinstance(method, str) or method not in METHODS:
        raise _unknown("method", method, METHODS)
    return METHODS[method]


# fmt: off
@overload
def fit(formula: str, data: Any, method: Literal["awlasso"] = ...,
        **options: Unpack[AWLassoKeywords]) -> LinearResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["lasso"],
        **options: Unpack[BoundedKeywords]) -> LinearResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["wlad_lasso"],
        **options: Unpack[LinearKeywords]) -> LinearResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["lad_lasso"],
        **options: Unpack[LADLassoKeywords]) -> LinearResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["sparse_lts"],
        **options: Unpack[SparseLTSKeywords]) -> LinearResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["svr"],
        **options: Unpack[SVRKeywords]) -> SVRResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["bagged_svr"],
        **options: Unpack[BaggedSVRKeywords]) -> BaggedSVRResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["causal"],
        **options: Unpack[CausalKeywords]) -> CausalResult: ...
@overload
def fit(formula: str, data: Any, method: Literal["gam"],
        **options: Unpack[Keywords]) -> AdditiveResult: ...
@overload
def fit(formula: str, data: Any, method: str,
        **options: Unpack[AnyKeywords]) -> Any: ...
# fmt: on
def fit(formula: str, data: Any, method: str = "awlasso", **options: Any) -> Any:
    """Fit a regression, choosing its columns and finding its outliers.

    Parameters
    ----------
    formula : str
        An R-style formula, such as ``"y ~ ."``. A formula is code: do not take one from an
        untrusted source.
    data : DataFrame or dict
        A pandas, polars or Arrow frame, or a dict of columns. It is never changed. "awlasso" and
        "lasso" also take a Dask frame, sparse columns, and factors to absorb, as in ``y ~ x | g``.
    method : str
        "awlasso", "lasso", "lad_lasso", "wlad_lasso", "sparse_lts", "gam", "svr", "bagged_svr" or
        "causal". Each model's class lists its own options.
    **options
        Those below, and the method's own.

    Other Parameters
    ----------------
    sample_weight : array or column name, optional
        A weight of 0 drops the row.
    weight_type : {"frequency", "precision", "sampling"}, optional
        Counts of repeats, inverse variances, or survey weights. Left out, the weights have no
        unit, and the data shows how the spread depends on them.
    groups : array, column name or two column names, optional
        Rows that are not independent, such as one subject's. Folds and splits keep each group
        whole, tuning counts the information in groups, and standard errors are clustered: both
        ways, if you name two columns.
    time : array or column name, optional
        When each row was seen; a date or period index serves without it. Selection and standard
        errors then allow for noise that carries over, folds go forward, and ``lag`` follows it.
    missing : {"drop", "raise", "impute"}, optional
        What to do with rows that lack a value which the formula needs. Left out, they are dropped,
        unless that costs over half the rows. "impute" fills blank numbers from the rest of their
        row, in new rows too, and makes a factor's blank a level. A blank response drops its row.
    repair : bool, default False
        Fit with the wrong cells that ``result.cells`` lists at their corrected or expected values.
    max_cells : float, default 5e8
        The most rows times columns that the design may have.
    family : str, default "gaussian"
        The kind of response, for "awlasso", "lasso" and "gam". "binomial" is for two classes, or
        proportions with their trials as `sample_weight`. "poisson" is for counts, "gamma" for
        amounts above 0, and "tweedie" for amounts with zeros. "ordinal" is for ratings, and
        "multinomial" for several classes. ``Surv(time, event)`` on the left implies "cox".
    power : float, optional
        "tweedie": the power of the mean in the variance, between 1 and 2. It is estimated if
        left out.
    standardize : bool, default True
        Whether the fit is made on scaled columns. Results are always in the data's units.
    seed : int, default 0
        Fixes every random choice, such as the folds. AWLASSO's default fit does not depend on it.
    n_jobs : int, optional
        Jobs for folds and resamples, as in joblib. The result does not depend on it.
    progress : bool, optional
        By default a bar appears after two seconds, in a terminal or a notebook.
    cv : int, "loo", float, splitter or list of (train, test) positions
        The folds of any cross-validation: their number, leave-one-out, a share of the rows to
        hold out, or your own.
    lam : float or sequence, optional
        Linear methods: the penalty's strength, or candidates for it. By default it is tuned.
    criterion : {"auto", "bic", "cv"}
        Linear methods: what chooses `lam`. "auto", AWLASSO's default, follows the evidence for
        each term. The others default to "bic".
    rule : {"min", "1se"}
        With "cv": the lowest loss, or the largest `lam` within a standard error of it.
    penalty : {"lasso", "adaptive", "scad", "mcp", "group"}
        Linear methods: "lasso" by default. AWLASSO lets the evidence set each term's penalty,
        or takes "mcp" with `lam` or another criterion.
    l1_ratio : float, default 1
        Linear methods: the share of `lam` for `penalty`; the rest is ridge.
    penalty_factor : dict, optional
        Linear methods: a multiple of `lam` for each named term. 0 forces the term in.
    bounds : (low, high) or dict, optional
        "awlasso" and "lasso": the range of every slope, or of each named term's. None is no bound.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        A ValueError that names the column or option at fault.

    Examples
    --------
    >>> import robustsel as rs
    >>> rs.fit("stack_loss ~ .", data=rs.datasets.stackloss(), method="awlasso")
    <AWLASSO 'stack_loss ~ .': 2 of 3 columns, 4 of 21 rows flagged>
    """
    return _model(method)._from_formula(formula, data, caller_namespace(), options).fit()


def select(
    formula: str, data: Any, method: str = "causal", **options: Unpack[SelectKeywords]
) -> SelectionResult:
    """Select the terms that are tied to the response, linearly or not, without fitting a model.

    Parameters
    ----------
    formula, data
        As for `fit`. A factor is one variable.
    method : {"causal", "blanket", "mrmr", "migs"}
        "causal" keeps the response's direct causes and effects, by tests of conditional
        independence. "blanket" only drops terms, each given all the other survivors. "mrmr" and
        "migs" rank by mutual information.
    **options
        Those below, and ``sample_weight``, ``weight_type``, ``missing``, ``repair``,
        ``max_cells``, ``seed``, ``n_jobs``, ``progress`` and ``cv`` as for `fit`.

    Other Parameters
    ----------------
    search : {"regrow", "paper"}
        "causal": "regrow" drops the terms that are weak given all the others, and then tests each
        dropped term again. "paper" drops a term for good once any subset separates it.
    alpha : float, optional
        The level of each test: 0.01, or 0.05 with ``search="paper"``.
    approximation : {"auto", "exact", "low_rank"}
        As for `kci_test`.
    max_sets : int, default 64
        With ``search="paper"``: the most conditioning sets to try on a term in each pass.
    n_features : int, optional
        "mrmr" and "migs": how many terms to keep. Left out, up to 20 are compared by `cv`.

    Returns
    -------
    SelectionResult
        With ``selected``, ``roles``, ``dropped``, ``summary()`` and ``plot()``.

    Examples
    --------
    >>> import robustsel as rs
    >>> rs.select("y ~ .", rs.datasets.causal_network()).selected
    ['x2', 'x3', 'x4']
    """
    if "selector" in options:
        raise InputError("select() takes the selector as its method, as in method='blanket'.")
    of_data, settings = SelectOptions.split({**options, "selector": method})
    design = build_design(formula, data, caller_namespace(), of_data)
    settings = settings.resolve(design)
    found = select_terms(design.sample, settings)
    return SelectionResult(design.spec, found, design.overview(0), settings.approximation)


def compare(
    formula: str,
    data: Any,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] = _COMPARED,
    **options: Unpack[Keywords],
) -> Comparison:
    """Cross-validate several methods on the same folds, tuning each afresh in every fold.

    Parameters
    ----------
    formula, data
        As for `fit`.
    methods : list or dict
        Method names, or labels with their options, as in ``{"ridge": {"method": "lasso",
        "l1_ratio": 0}}``. A label without ``"method"`` is the method's name. The default is those
        of "awlasso", "sparse_lts", "lad_lasso", "lasso", "gam" and "bagged_svr" that apply.
    **options
        Those that every method has; see `fit`. `cv` defaults to 5.

    Returns
    -------
    Comparison
        With ``table``, ``selection``, ``results``, ``summary()`` and ``plot()``.

    Examples
    --------
    >>> import robustsel as rs
    >>> found = rs.compare("y ~ .", rs.datasets.contaminated().data, ["lasso", "awlasso"])
    >>> found.table["robust_error"].idxmin()
    'awlasso'
    """
    if isinstance(methods, str) or not len(methods):
        raise InputError("methods must be a list of method names, such as ['awlasso', 'lasso'].")
    of_data, shared = CompareOptions.split(options)
    design = build_design(formula, data, caller_namespace(), of_data)
    if methods is _COMPARED:
        methods = [name for name in _COMPARED if _applies(name, design, shared.standardize)]
    common = {name: getattr(shared, name) for name in ("standardize", "seed", "n_jobs", "progress")}
    entries = {}
    for label in methods:
        own = dict(methods[label]) if isinstance(methods, Mapping) else {}
        refuse_data_options(own, "to compare(), for all methods at once")
        entries[label] = _model(own.pop("method", label)), common | own
    return compare_on(design, entries, shared.resolve(design))


def _applies(method: str, design: Design, standardize: bool) -> bool:
    try:
        METHODS[method]._Options(standardize=standardize).resolve(design)
    except InputError:
        return False
    return True


def load(path: str | PathLike, trusted: bool = False) -> Any:
    """Open a model that ``result.save`` wrote, in this or any earlier release.

    The file holds no pickle, and its formula may only compute columns: by arithmetic, R's
    functions, numpy's and scipy's elementwise ones, and plain Series methods.

    Parameters
    ----------
    path : str or path
    trusted : bool, default False
        Also open a file whose formula calls anything else. That code runs when you predict.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the file is damaged, is no robustsel model, has a newer format, or needs `trusted`.
    """
    if not isinstance(trusted, bool):
        raise InputError(f"trusted must be True or False, not {trusted!r}.")
    saved = archive.read(path, trusted)
    try:
        model = _model(saved.method)
        options = model._Options(**saved.options)
    except (InputError, TypeError) as error:
        raise InputError(
            f"{str(path)!r} has a newer format ({error}). Upgrade robustsel."
        ) from None
    state = ResultState(model, saved.spec, options, saved.fit, saved.overview, saved.learned)
    if saved.rows:
        return model._Result(in_memory(state, saved.rows, saved.calibration), completion(saved))
    ranges = saved.checker.ranges if saved.checker else None
    digest = Digest(ranges, tuple(saved.aliased), saved.checker, saved.calibration)
    return model._Result(NoRows(state, digest))
