"""The migration from format 3, which kept an outlier model only in a file without rows."""

from typing import Any

import numpy as np

from .values import Arrays, encode


def to_format_4(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The same model as a format 4 document."""
    model["aliased"] = model.pop("tangles", [])
    if model["rows"]:
        sample = model["rows"]["sample"]
        sample["term_of"] = sample.pop("groups")
        if "clusters" in sample:
            sample["groups"] = sample.pop("clusters")
    if checker := _by_name(model.get("checker"), arrays):
        ((kind, judge),) = checker.pop("judge").items()
        (fit,) = model["fit"].values()
        if kind != "by_residual":
            fit["outlier_model"] = _outlier_model(judge.get("line", judge), judge["model"])
            _tail_as_verdicts(fit["outlier_model"], arrays)
        model["checker"] = checker
    return model


def _outlier_model(line: dict[str, Any], model: dict[str, Any]) -> dict[str, Any]:
    """An additive fit's `model` left the scaling and the errors in x to a `line`."""
    view = {name: line[name] for name in ("centre", "divisor", "offset")}
    return model | {name: line["model"][name] for name in ("recode", "leverage")} | {"view": view}


def _tail_as_verdicts(model: dict[str, Any], arrays: Arrays) -> None:
    """A long tail ended at a log ratio, or for plain residuals at the logarithm of one."""
    if tail := model.pop("tail"):
        ((kind, noise),) = model["noise"].items()
        plain = kind == "residual_noise" and not noise["straightener"]
        end = np.exp(tail["end"]) if plain else tail["end"]
        noise["verdicts"] = encode(np.array([[0, end], [np.inf, np.inf]]), arrays)


def _by_name(value: Any, arrays: Arrays) -> Any:
    """With each family and law as its name, where it was a record of its own."""
    if not isinstance(value, dict):
        return value
    found = {key: _by_name(part, arrays) for key, part in value.items()}
    if "least_odds" in found:  # a noise, which knew of no shared values
        found["few_values"] = {"values": encode(np.zeros(0), arrays), "step": 0.0, "origin": 0.0}
    if "family" in found:
        (found["family"],) = found["family"]
    if "law" in found:
        laws = [{"name": name, **law} for name, law in (found["law"] or {}).items()]
        found["law"] = laws[0] if laws else None
    return found
