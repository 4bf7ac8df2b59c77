"""What all plots share: axes, colours, and labels that stay text."""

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


def short(label: Any, most: int = 26) -> str:
    text = str(label)
    return text if len(text) <= most else f"{text[: most // 2 + 1]}…{text[2 - most // 2 :]}"


def label_points(ax: Axes, x: np.ndarray, y: np.ndarray, labels: dict[int, Any]) -> None:
    """Label the points at the positions in `labels`, each at the nearest spot that is free."""
    ax.autoscale_view()
    spots = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))
    taken = np.unique(spots.round(2), axis=0)
    offsets = np.stack(np.meshgrid(*[np.linspace(-0.3, 0.3, 25)] * 2), -1).reshape(-1, 2)
    offsets = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")]
    for position, label in labels.items():
        half = np.array([0.012 + 0.012 * len(short(label)), 0.038])
        places = spots[position] + offsets
        inside = (np.abs(places - 0.5) < 0.5 - half).all(axis=1)
        free = (p for p in places[inside] if (np.abs(taken - p) > half).any(axis=1).all())
        place = next(free, spots[position])
        taken = np.vstack([taken, place + np.linspace(-1, 1, 5)[:, None] * [half[0], 0]])
        ax.annotate(
            short(label), (x[position], y[position]), tuple(place), textcoords="axes fraction",
            fontsize=8, ha="center", va="center",
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0},
            **literal(),
        )  # fmt: skip
