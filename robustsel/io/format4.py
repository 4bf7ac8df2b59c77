"""The migration from format 4, whose cell model knew no causes, and kept the response apart."""

from typing import Any

import numpy as np

from .values import Arrays, decode, encode

_DF, _LIMIT = 6.0, 5.5  # a t whose tail gives way to errors at about so many scales
_MISTAKES, _RATE = 25, 1e-4


def to_format_5(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The same model as a format 5 document."""
    if repaired := ((model["rows"] or {}).get("inputs") or {}).get("repaired"):
        count = len(decode(repaired["rows"], arrays))
        repaired["cause"] = encode(np.zeros(count, int), arrays)
        repaired["corrected"] = encode(np.full(count, np.nan), arrays)
    if (checker := model.get("checker")) and checker["cells"]:
        place = [checker["roles"].count("number")] * ("response" in checker["roles"])
        checker["cells"] = _cell_model(checker["cells"], place, arrays)
    return model


def _cell_model(old: dict[str, Any], place: list[int], arrays: Arrays) -> dict[str, Any]:
    """The response becomes a column in that `place`, which is neither judged nor has any say."""

    def widened(value: Any, filler: Any) -> np.ndarray:
        return np.insert(decode(value, arrays), place, filler, axis=0)

    def stored(**values: np.ndarray) -> dict[str, Any]:
        return {name: encode(value, arrays) for name, value in values.items()}

    def noise(limits: Any) -> np.ndarray:
        scales = np.nan_to_num(widened(limits, _LIMIT), posinf=_LIMIT) / _LIMIT
        return np.array([[scales] * 2, np.full((2, len(scales)), _DF)])

    fillers = {"middle": 0, "width": 1, "skew": 1e-6, "common": np.nan, "varied": False}
    joint, sd = old["judge"]["joint"], widened(old["sd"], 1)
    loadings = widened(joint["loadings"], 0)
    if loadings.shape[1] == len(loadings) - len(place):  # it was square, and so stays
        loadings = np.insert(loadings, place, 0, axis=1)
    ends = {"low": widened(old["low"], 0), "high": widened(old["high"], 0)}
    return {
        "marginals": stored(**{k: widened(old["marginals"][k], v) for k, v in fillers.items()}),
        "habits": stored(step=0 * sd, floor=widened(old["floors"], -np.inf), **ends),
        "joint": {"noise": joint["noise"]}
        | stored(centre=widened(joint["centre"], 0), sd=widened(joint["sd"], 1), loadings=loadings),
        "swap_rate": _RATE,
        **stored(judged=widened(old["judged"], False), sd=sd),
        **stored(beside=noise(old["judge"]["beside"]), alone=noise(old["judge"]["alone"])),
        **stored(rates=np.outer([10 * _RATE, *[_RATE] * (_MISTAKES - 1)], np.ones(len(sd)))),
    }
