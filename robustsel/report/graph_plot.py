"""The response, its neighbours, and what they screen off."""

from typing import Any

import numpy as np

from .canvas import BLUE, GREY, Axes, literal, panels, short

_MOST = 20


def plot_neighbours(
    response: Any, roles: dict[Any, str], dropped: dict[Any, list[Any]], ax: Axes
) -> Axes:
    """Three columns of nodes. A dashed line joins a dropped term to each term that separated it."""
    kept, screened = list(roles), [term for term, given in dropped.items() if given]
    columns = [[response], kept[:_MOST], screened[:_MOST]]
    (ax,) = panels(ax, 1, (7, 1.6 + 0.4 * max(4, *map(len, columns))))
    place = {
        term: (x, y)
        for x, column in enumerate(columns)
        for term, y in zip(column, np.linspace(1, 0, len(column) + 2)[1:-1])
    }
    for term in columns[1]:
        ends = np.array([place[response], place[term]])
        ax.plot(*ends.T, color=BLUE, linewidth=1.8)
        if roles[term] != "undecided":  # the head is midway, where no label can cover it
            tail, head = ends[:: 1 if roles[term] == "effect" else -1]
            arrow = {"arrowstyle": "-|>", "color": BLUE, "mutation_scale": 22}
            ax.annotate("", 0.45 * tail + 0.55 * head, 0.55 * tail + 0.45 * head, arrowprops=arrow)
    for term in columns[2]:
        for other in set(dropped[term]) & set(place):
            # A separator that was itself dropped later sits in the same column, so the line bends.
            style = {
                "connectionstyle": f"arc3,rad={0.4 * (place[other][0] == 2)}",
                "arrowstyle": "-",
            }
            ax.annotate(
                "",
                place[term],
                place[other],
                arrowprops={"color": GREY, "linestyle": "--", **style},
            )
    for term, (x, y) in place.items():
        face, text = [("#222222", "w"), (BLUE, "w"), ("#EEEEEE", "k")][x]
        box = {"boxstyle": "round,pad=0.4", "facecolor": face, "edgecolor": "none"}
        ax.text(
            x,
            y,
            short(term),
            color=text,
            ha="center",
            va="center",
            fontsize=9,
            bbox=box,
            zorder=5,
            **literal(),
        )
    for x, (title, terms) in enumerate(
        [("Response", []), ("Kept", kept), ("Screened off", screened)]
    ):
        more = f" ({_MOST} of {len(terms)})" if len(terms) > _MOST else ""
        ax.text(x, 1, title + more, ha="center", fontweight="bold")
    if len(dropped) > len(screened):
        note = f"Not shown: {len(dropped) - len(screened):,} with no dependence on the response"
        ax.text(1, -0.02, note, ha="center", fontsize=9, color="#555555")
    ax.set(xlim=(-0.45, 2.5), ylim=(-0.06, 1.08))
    ax.set_axis_off()
    return ax
