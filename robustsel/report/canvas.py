"""What all plots share: axes, colours, and labels that stay text."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

Axes = Any
Figure = Any

BLUE, ORANGE, RED, GREEN, GREY = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#999999"
PALETTE = [BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#332288", "#882255", "#666633", "k"]
GUIDE: dict[str, Any] = {"color": "#555555", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_CJK_FONTS = ("Noto Sans CJK SC", "Microsoft YaHei", "PingFang SC", "WenQuanYi Zen Hei")


def panels(ax: Any, count: int, size: tuple[float, float] = (6.0, 4.0)) -> list[Axes]:
    """The `count` axes that the user gave, or new ones side by side."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(1, count, figsize=size, layout="constrained")[1]
    axes = list(np.ravel(ax))
    if len(axes) != count:
        raise ValueError(f"This plot has {count} panels, so ax must hold {count} Axes.")
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def literal() -> dict[str, Any]:
    """Text properties for users' labels: no mathematics, and a fallback font for Chinese."""
    from matplotlib import rcParams

    return {
        "parse_math": False,
        "usetex": False,
        "family": [*rcParams["font.family"], *_fallback_fonts()],
    }


@cache
def _fallback_fonts() -> list[str]:
    from matplotlib.font_manager import get_font_names

    return sorted(set(_CJK_FONTS) & set(get_font_names()))


def short(label: Any) -> str:
    text = str(label)
    return text if len(text) <= 26 else f"{text[:14]}…{text[-11:]}"


def label_points(ax: Axes, x: np.ndarray, y: np.ndarray, labels: Sequence[Any]) -> None:
    """Label points towards the middle of the axes, stacked so that no two labels collide."""
    ax.autoscale_view()
    spots = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))
    placed: list[tuple[float, float]] = [(across, up) for across, up in spots]
    for (across, up), point, label in zip(spots, zip(x, y), labels):
        left = across > 0.6
        across += -0.05 if left else 0.05
        offsets = sorted(np.arange(-20, 21) * 0.048, key=abs)
        heights = (up + offset for offset in offsets if 0.02 < up + offset < 0.99)
        width = 0.02 + 0.014 * len(short(label))
        free = (
            h
            for h in heights
            if all(abs(h - b) > 0.044 or abs(across - a) > width for a, b in placed)
        )
        placed.append((across, next(free, up)))
        ax.annotate(
            short(label), point, placed[-1], textcoords="axes fraction", fontsize=8,
            ha="right" if left else "left", va="center",
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0},
            **literal(),
        )  # fmt: skip
